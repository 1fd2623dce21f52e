"""A command line, taken apart into the simple commands that it may run."""

from typing import NamedTuple

Argv = tuple[str, ...]

TOO_LONG = (
    "it is too long to check. The limits are 100,000 characters, 10,000 words, 1,000 commands, "
    "2,000 paths, 500 words after a program such as sudo, 20 levels of nesting and 3 nested shells"
)


class Word(NamedTuple):
    text: str  # without its quotes. A leading `~` means the home folder
    glob: str | None = None  # the pattern, if the shell replaces the word with file names
    unknown: str | None = None  # why its value can't be known before the line runs
    is_private: bool = False  # it may hold a value from the environment, such as a token
    is_loop_item: bool = False  # it is one of the glob's files at a time
    must_be_folder: bool = False  # or else the command reaches more than it names


Variables = tuple[tuple[str, Word], ...]


class Command(NamedTuple):
    """One simple command. It has no words if it only sets variables or redirects."""

    words: tuple[Word, ...]
    text: str = ""  # as it was written
    assigned: Variables = ()  # by this command, as in `CI=1 make` or `export CI=1`
    exported: Variables = ()  # by the commands before it
    inputs: tuple[Word, ...] = ()  # files, after `<`
    outputs: tuple[Word, ...] = ()  # files, after `>`
    routes: tuple[Argv, ...] = ((),)  # each series of `cd`s that may have led to its folder
    is_fed: bool = False  # a pipe or a here-document gives it input
    follows_pipe: bool = False  # its input is the output of the command before it, and no other
    doubt: str | None = None  # why it is not plain, so that no `command` pattern allows it
    # In PowerShell: the POSIX command that reaches the same files, and this one's other names.
    equivalent: tuple[Word, ...] = ()
    aliases: Argv = ()

    @property
    def argv(self) -> Argv:
        return tuple(word.text for word in self.words)

    @property
    def redirected(self) -> tuple[Word, ...]:
        return self.inputs + self.outputs

    @property
    def with_variables(self) -> Argv:
        return (*(f"{name}={value.text}" for name, value in self.assigned), *self.argv)


class Script(NamedTuple):
    """With `unread`, the commands are a best effort: enough to deny it, and never to allow it."""

    commands: tuple[Command, ...]
    unread: str | None = None  # why it may run something other than these commands
    remarks: tuple[str, ...] = ()  # the lines of its comments and here-documents
    # In GBK and Shift JIS, `\` and `|` can be the second byte of the character before them.
    has_wide_separator: bool = False

    @property
    def doubt(self) -> str | None:
        """Why it is more than fixed words joined by `&&`, `||`, `;` and `|`."""
        return worse_doubt(self.unread, *(command.doubt for command in self.commands))


def worse_doubt(*doubts: str | None) -> str | None:
    return TOO_LONG if TOO_LONG in doubts else next(filter(None, doubts), None)
