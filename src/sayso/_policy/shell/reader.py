"""Reading a line's structure: chains, pipelines, groups, loops, conditions and redirections."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .script import TOO_LONG, Command, Script, Variables, Word
from .state import FROM_OUTPUT, MOST_ROUTES, Exit, State
from .words import MOST_WORDS, TooMuch, WordReader

_LONGEST = 100_000
_MOST_COMMANDS = 1000
_MOST_READ_COMMANDS = 100
_DEEPEST = 20

_SPACE = re.compile(r"(?:[ \t]|\\\n(?!\Z))*")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|for|while|until|do|done|time|[{}!]|\[\[|case|esac|select|coproc"
    r"|function +[^\s(]+|repeat|foreach|noglob|nocorrect)(?![^ \t\n;&|<>()])"
)
_REDIRECTION = re.compile(r"([0-9]*)(<<<|<<-?|&>>?|>>|>\||[<>]&|<>|[<>](?!\())")
_ASSIGNMENT = re.compile(r"(?a)([A-Za-z_]\w*)=")
_NOT_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")
# After one of these builtins, the same words can run another program or name another file.
# fmt: off
_ALTERING = frozenset({
    ".", "alias", "autoload", "builtin", "chdir", "command", "declare", "enable", "eval", "exec",
    "export", "getopts", "hash", "let", "local", "mapfile", "popd", "pushd", "read", "readarray",
    "readonly", "set", "setopt", "shopt", "source", "trap", "typeset", "unalias", "unset",
})
# fmt: on
# These uses of them change nothing that matters here.
_HARMLESS_USE = (
    r"set( [-+][eux]+| [-+][eux]*o pipefail)+|command -[vV] .*|export|read( -r)?( \w+)+"
    r"|(source|\.) (\S*/bin/activate|~/\.cargo/env|~/\.nvm/nvm\.sh)"
)


def read_script(command: object) -> Script:
    """A text is a shell's input, and a list is one program's argv."""
    if isinstance(command, str):
        return _Reader(command).read()
    if isinstance(command, list) and command and all(isinstance(each, str) for each in command):
        is_odd = any(word.startswith("~") or "\0" in word for word in command)
        unread = "a word has a ~ or a NUL" if is_odd else None
        words = tuple(map(Word, command[:MOST_WORDS]))
        only = Command(words, " ".join(command[:MOST_WORDS]))
        return Script((only,), TOO_LONG if len(words) < len(command) else unread)
    return Script((), "it is not text")


class _Draft:
    """A simple command while it is being read."""

    def __init__(self, *, is_fed: bool) -> None:
        self.words: list[Word] = []
        self.assigned: list[tuple[str, Word]] = []
        self.inputs: list[Word] = []
        self.outputs: list[Word] = []
        self.is_fed = is_fed
        self.has_own_input = False
        self.doubt: str | None = None


class _Reader(WordReader):
    """Each `_read…` method takes the state before its part of the line, and returns it after."""

    def __init__(self, text: str) -> None:
        super().__init__(text[:_LONGEST])
        self.unread = TOO_LONG if len(text) > _LONGEST else None
        self._commands: list[Command] = []
        self._doubt: str | None = None  # why no command of this line is plain
        self._altered_by: str | None = None
        self._here_documents: list[tuple[str, bool, bool]] = []  # end, is quoted, strips tabs
        self._depth = 0
        self._is_fed = False

    def read(self) -> Script:
        is_wide = re.search(r"[^\0-\x7f][\\|]", self.text) is not None
        if is_wide:
            self._doubt = "its meaning depends on the shell's encoding"
        if not re.sub("[\n\t]", "", self.text).isprintable():
            self.give_up("it has an invisible character")
        try:
            self._read_list(State())
        except TooMuch:
            self.give_up(TOO_LONG)
        if self._here_documents or not self._commands:
            self.give_up("it is incomplete")
        if len(self._commands) > _MOST_READ_COMMANDS:
            self.give_up("it has too many commands")
        commands = (each._replace(doubt=each.doubt or self._doubt) for each in self._commands)
        return Script(tuple(commands), self.unread, tuple(self.remarks), is_wide)

    def read_nested(self, state: State, closing: str) -> None:
        self._doubt = self._doubt or "it nests commands"
        waiting, self._here_documents = self._here_documents, []
        self._read_list(state, closing)
        if self._here_documents or not self.take(closing):
            self.give_up("it is incomplete")
        self._here_documents = waiting

    def _read_list(self, state: State, *ends: str) -> Exit:
        """Commands up to one of `ends`, which is left for the caller to take."""
        last = Exit(state, state)
        with self._nesting():
            while self._skip_blank_lines() and self._next_token() not in ends:
                before = last.either()
                last = self._read_chain(before)
                if self.take("&"):
                    self._doubt = self._doubt or "it runs in the background"
                    last = Exit(before, before)
                elif not (self.take(";") or self.sees("\n", "#", ")") or self.at == len(self.text)):
                    self.give_up("it has syntax that Sayso does not read")
        return last

    def _read_chain(self, state: State) -> Exit:
        last = self._read_pipeline(state)
        while self.sees("&&", "||"):
            is_and = self.sees("&&")
            self.at += 2
            self._skip_blank_lines()
            if is_and:
                then = self._read_pipeline(last.success)
                last = Exit(then.success, then.failure.either(last.failure))
            else:
                then = self._read_pipeline(last.failure)
                last = Exit(then.success.either(last.success), then.failure)
        return last

    def _read_pipeline(self, state: State) -> Exit:
        is_negated = False
        while (keyword := self._next_token()) in ("!", "time"):
            self._take_keyword(keyword)
            is_negated ^= keyword == "!"
        count, was_fed = len(self._commands), self._is_fed
        last = self._read_command(state)
        while self.sees("|") and not self.sees("||"):
            self.at += 1
            if self.take("&"):
                self._doubt = self._doubt or "it redirects input or output"
            self._skip_blank_lines()
            is_after_one, count = len(self._commands) == count + 1, len(self._commands)
            self._is_fed = True
            # zsh runs a pipeline's last command in the shell itself, and bash in a copy.
            after = state.either(self._read_command(state, is_after_one=is_after_one).either())
            last = Exit(after, after)
        self._is_fed = was_fed
        return Exit(last.failure, last.success) if is_negated else last

    def _read_command(self, state: State, *, is_after_one: bool = False) -> Exit:
        keyword = self._next_token()
        if keyword is None:
            return self._read_simple(state, is_after_one=is_after_one)
        self._take_keyword(keyword)
        first = len(self._commands)
        if keyword == "(":
            if self.sees("("):
                self.give_up("it has arithmetic, which can run commands")
            self._read_block(state, ")")
            after = state
        elif keyword == "{":
            after = self._read_block(state, "}").either()
        elif keyword == "if":
            after = self._read_if(state)
        elif keyword == "for":
            after = self._read_for(state)
        elif keyword == "[[" and self._read_conditions(state):
            after = state
        elif keyword in ("while", "until"):
            after = self._repeat(state, self._read_while)
        else:
            self.give_up(f"it has a `{keyword.split()[0]}` that Sayso does not read")
            return Exit(state, state)
        self._read_redirections_of_block(state, first)
        return Exit(after, after)

    def _read_block(self, state: State, end: str) -> Exit:
        last = self._read_list(state, end)
        self._expect(end)
        return last

    def _read_if(self, state: State) -> State:
        ends = []
        while True:
            condition = self._read_block(state, "then")
            ends.append(self._read_list(condition.success, "elif", "else", "fi").either())
            state = condition.failure
            if not self.take("elif"):
                break
        if self.take("else"):
            state = self._read_list(state, "fi").either()
        self._expect("fi")
        for end in ends:
            state = state.either(end)
        return state

    def _read_for(self, state: State) -> State:
        """The body is read once for each item, so each command has the words that it will get."""
        head = re.compile(r"(?a)[ \t]+([A-Za-z_]\w*)[ \t]+in(?=[ \t])").match(self.text, self.at)
        if not head:
            self.give_up("it has a `for` that Sayso does not read")
            return state
        self.at, items = head.end(), []
        while self._skip_space() and not self.sees("#") and (more := self.read_words(state)):
            items += more
        draft = _Draft(is_fed=False)
        draft.assigned = [(head[1], item) for item in items]
        self._add(draft, state, head.start() - len("for"))
        self.take(";")
        self._skip_blank_lines()
        self._expect("do")
        body = self.at
        for item in items or [FROM_OUTPUT]:

            def read_body(before: State, item: Word = item) -> State:
                return self._read_block(before.with_values(((head[1], item),)), "done").either()

            self.at = body
            # A `break` can end the loop in any round, so what earlier rounds left still counts.
            state = self._repeat(state, read_body)
        return state

    def _read_conditions(self, state: State) -> bool:
        """The tests in `[[ … ]]`, each as a command. Returns whether it could read them all.

        Comparing numbers can run commands, so only tests of files and texts are read. A test of a
        text counts as `echo`, since it opens no file and can show no more than its words.
        """
        is_first = True
        while is_first or self._take_match(r"[ \t]+(&&|\|\|)"):
            start, draft = self.at, _Draft(is_fed=False)
            if test := self._take_match(r"[ \t]+(?:! +)?(-[defhnrswxzL])[ \t]+"):
                words = [Word("echo")] if test in ("-n", "-z") else [Word("test"), Word(test)]
            # dash has no `[[`, and would run the word after `||` as a program.
            elif is_first and self._skip_space() and (left := self.read_word(state)):
                if not (test := self._take_match(r"[ \t]+(==?|!=)[ \t]+")):
                    return False
                words = [Word("echo"), left]
            else:
                return False
            if self.sees("#") or not (last := self.read_word(state)):
                return False
            # The shell lists no files for a glob here, but a loop's variable is still each file.
            draft.words = [w if w.is_loop_item else w._replace(glob=None) for w in (*words, last)]
            self._add(draft, state, start)
            is_first = False
        return bool(self._take_match(r"[ \t]+(\]\])(?![^ \t\n;&|)])"))

    def _take_match(self, pattern: str) -> str | None:
        """If the pattern comes next, skip it and return its first group."""
        found = re.compile(pattern).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[1] if found else None

    def _read_while(self, state: State) -> State:
        tested = self._read_block(state, "do").either()
        return tested.either(self._read_block(tested, "done").either())

    def _repeat(self, state: State, read_round: Callable[[State], State]) -> State:
        """Read a loop again until one more round would change nothing that is known."""
        start, count = self.at, len(self._commands)
        while (after := state.either(read_round(state))) != state:
            if after.routes != state.routes:
                self.give_up("it changes folder in a loop")
                break
            state, self.at = after, start
            del self._commands[count:]
        return after

    def _read_redirections_of_block(self, state: State, first: int) -> None:
        draft, start = _Draft(is_fed=False), self.at
        while self._skip_space() and self._read_redirection(draft, state):
            pass
        if draft.has_own_input:
            self._commands[first:] = [
                each._replace(is_fed=draft.is_fed, follows_pipe=False)
                for each in self._commands[first:]
            ]
        if draft.inputs or draft.outputs:
            self._add(draft, state, start)

    def _read_simple(self, state: State, *, is_after_one: bool) -> Exit:
        draft, start = _Draft(is_fed=self._is_fed), self.at
        count, expansions = len(self._commands), self.expansions
        while self._skip_space() and not self.sees("#"):
            if self._read_redirection(draft, state):
                continue
            is_export = len(draft.words) == 1 and draft.words[0].text == "export"
            if (is_export or not draft.words) and (name := _ASSIGNMENT.match(self.text, self.at)):
                self.at = name.end()
                known = state if is_export else state.with_values(tuple(draft.assigned))
                draft.assigned.append((name[1], _as_value(self.read_word(known))))
            elif draft.words and (words := self.read_words(state)):
                draft.words += words
            elif word := self.read_word(state):
                draft.words.append(word)
            else:
                break
        if self.at == start:
            self.give_up("it is incomplete")
            self.at += self.sees(";", "&", "|", "<", ">")
            return Exit(state, state)
        if draft.assigned:
            draft.doubt = "it sets a variable"
        elif self.expansions > expansions:
            draft.doubt = "it has a variable, a substitution or braces"
        follows_pipe = is_after_one and len(self._commands) == count and not draft.has_own_input
        return self._run(self._add(draft, state, start, follows_pipe=follows_pipe), state)

    def _read_redirection(self, draft: _Draft, state: State) -> bool:
        if not (found := _REDIRECTION.match(self.text, self.at)):
            return False
        number, operator = found.groups()
        if (
            len(number) > 1
            or (number and operator[0] == "&")
            or self.text.endswith("}", 0, self.at)
        ):
            self.give_up("shells disagree on one of its redirections")
        self.at = found.end()
        self._skip_space()
        start = self.at
        if self.sees("#") or not (target := self.read_word(state)):
            self.give_up("it is incomplete")
            return True
        is_stream = operator.endswith("&") and target.text in ("1", "2")
        is_file = not is_stream and target.text not in _NOT_FILES
        if operator[0] == "<":
            draft.has_own_input, draft.is_fed = True, is_file
        if operator == "<<<":
            draft.inputs += [target] if target.is_private else []
        elif operator.startswith("<<"):
            is_quoted = any(mark in self.text[start : self.at] for mark in "'\"\\")
            if not re.fullmatch(r"""['"\\]?[\w.-]+['"]?""", self.text[start : self.at]):
                self.give_up("shells disagree on where its here-document ends")
            self._here_documents.append((target.text, is_quoted, operator == "<<-"))
        elif is_file:
            (draft.inputs if operator == "<" else draft.outputs).append(target)
        if is_file or operator[0] != ">" or number not in ("", "1", "2"):
            draft.doubt = "it redirects input or output"
        if operator[0] == "&" and self._skip_space() and not self.sees(*"\n;&|)#"):
            self.give_up("shells disagree on one of its redirections")
        return True

    def _add(
        self, draft: _Draft, state: State, start: int, *, follows_pipe: bool = False
    ) -> Command:
        if len(self._commands) == _MOST_COMMANDS:
            raise TooMuch(TOO_LONG)
        if self._altered_by:
            self.give_up(f"`{self._altered_by}` can change what the rest means")
        if len(state.routes) > MOST_ROUTES:
            self.give_up("it changes folder too often")
        inexact = "the shell may expand a word" if any(map(_is_inexact, draft.words)) else None
        command = Command(
            words=tuple(draft.words),
            text=self.text[start : self.at].strip(),
            assigned=tuple(draft.assigned),
            exported=tuple((name, state.value_of(name)) for name in sorted(state.exported)),
            inputs=tuple(draft.inputs),
            outputs=tuple(draft.outputs),
            routes=state.routes,
            is_fed=draft.is_fed,
            follows_pipe=follows_pipe,
            doubt=draft.doubt or inexact,
        )
        self._commands.append(command)
        return command

    def _run(self, command: Command, state: State) -> Exit:
        """What a command changes in the shell itself."""
        program, *rest = command.argv or ("",)
        if program in ("printf", "test", "[") and any(word.startswith("-v") for word in rest):
            self.give_up(f"`{program} -v` can run commands")
        elif re.match(r"\w+(\+=|\[)", program):
            self.give_up("it sets a variable in a form that Sayso does not read")
        elif program in _ALTERING:
            if program in ("export", "read"):
                self._doubt = self._doubt or "it sets a variable"
            if not _is_harmless_use(command):
                self._altered_by = program
                if program in ("export", "read", "set"):
                    self.give_up(f"it has a use of `{program}` that Sayso does not read")
        if program == "cd":
            if len(rest) != 1 or rest[0][:1] in "-+" or _is_inexact(command.words[1]):
                self._altered_by = "cd"
            return Exit(state.after_cd(rest[0] if rest else "~"), state)
        assigned: Variables = ()
        if program == "read":
            assigned = tuple((name, FROM_OUTPUT) for name in rest if name != "-r")
            self._commands[-1] = command._replace(assigned=command.assigned + assigned)
        elif program == "export" or not command.words:
            assigned = command.assigned
        state = state.with_values(assigned) if assigned else state
        if program == "export":
            state = state._replace(exported=state.exported | dict(assigned).keys())
        return Exit(state, state)

    def _next_token(self) -> str | None:
        """The keyword or bracket that comes next, if one does."""
        self._skip_space()
        if self.sees("(", ")"):
            return self.text[self.at]
        found = _KEYWORD.match(self.text, self.at)
        return found[0] if found else None

    def _take_keyword(self, keyword: str) -> None:
        self.at += len(keyword)
        self._doubt = self._doubt or f"it uses the shell's `{keyword.split()[0]}`"

    def _expect(self, keyword: str) -> None:
        if self._next_token() == keyword:
            self.at += len(keyword)
        else:
            self.give_up("it is incomplete")

    def _skip_space(self) -> bool:
        """Returns whether any text is left."""
        if space := _SPACE.match(self.text, self.at):
            self.at = space.end()
        return self.at < len(self.text)

    def _skip_blank_lines(self) -> bool:
        while self._skip_space():
            if self.take("#"):
                self._doubt = self._doubt or "it has a comment"
                end = self.text.find("\n", self.at)
                self.remarks.append(self.text[self.at : end if end >= 0 else None])
                self.at += len(self.remarks[-1])
            elif self.take("\n"):
                self._read_here_documents()
            else:
                return True
        return False

    def _read_here_documents(self) -> None:
        waiting, self._here_documents = self._here_documents, []
        for end, is_quoted, strips_tabs in waiting:
            body = self.read_here_document(end, strips_tabs=strips_tabs)
            if not is_quoted and re.search(r"[$`]|\\\n", body):
                self.give_up("the shell expands its here-document")

    @contextmanager
    def _nesting(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise TooMuch(TOO_LONG)
        yield
        self._depth -= 1


def _is_harmless_use(command: Command) -> bool:
    program, *rest = command.argv
    if program == "command" and rest and re.fullmatch(r"\w+", rest[0]):
        return rest[0] not in (*_ALTERING, "cd", "printf", "test")
    return re.fullmatch(_HARMLESS_USE, " ".join(command.argv)) is not None


def _is_inexact(word: Word) -> bool:
    return bool(word.glob or word.unknown)


def _as_value(word: Word | None) -> Word:
    """The shell expands no glob in an assignment."""
    if word and word.is_loop_item:
        return FROM_OUTPUT
    return word._replace(glob=None) if word else Word("")
