"""The reader against real shells, on seeded lines whose programs only record their arguments."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from sayso._policy.matching.commands import unknown_word_in
from sayso._policy.matching.resolver import Resolver
from sayso._policy.matching.workspace import Workspace
from sayso._policy.shell.reader import read_script

HOME = "/home/someone"
USUAL = [
    *("a", "b1", "-x", "--k=v", "x/y.z", "é", "@%+,:", "HEAD~1", "~", "~/n", "''", '""', "'a b'"),
    *("'$x `y` \\'", '"a b"', r'"a\|b"', r'"\$x \" \\ \`"', '"end$"', r"\ ", r"\$", r"\;", "'\n'"),
    *(" ", " ", " ", "\t", " && say ", "; say ", "\nsay ", " 2>/dev/null ", " 2>&1 "),
]
ODD = [
    *"'\"\\$`*?[]{}()<>&;#!^=~\n\r",
    *("$x", "${x}", "$(say z)", "`say z`", "$'a'", '$"a"', "\\\n", "{a,b}", "x=~", ":~", "~+"),
    *("~root", "~'/'", " 2>&1", " 1>/dev/null x", "3>/dev/null", "&>/dev/null", "<<E\n", "&&\n"),
]


def scripts(seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        pieces = [chance.choice(ODD if chance.random() < 0.2 else USUAL) for _ in range(8)]
        yield "say " + "".join(pieces[: chance.randint(1, 8)])


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_plain_script_is_the_argvs_that_the_shell_runs(shell, tmp_path):
    read = {text: read_script(text) for text in scripts(seed=6, count=20_000)}
    plain = {
        text: [[HOME + w[1:] if w[:1] == "~" else w for w in each.argv] for each in script.commands]
        for text, script in read.items()
        if not script.doubt and all(each.argv[:1] == ("say",) for each in script.commands)
    }
    assert 3000 < len(plain) < len(read) - 3000
    assert sum(len(argvs) > 1 for argvs in plain.values()) > 500

    # One process for them all. With no PATH, no program could run even if one slipped through.
    (tmp_path / "ab").touch()  # for a glob to find
    program = "x=set; say() { printf '%s\\0' say \"$@\" END >&9; }; exec 9>&1\n" + "".join(
        "eval '{}'; printf 'NEXT\\0'\n".format(text.replace("'", "'\\''")) for text in plain
    )
    ran = subprocess.run(
        [shutil.which(shell)],
        input=program.encode(),
        env={"HOME": HOME, "PATH": "/nowhere", "LC_ALL": "C.UTF-8"},
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    assert ran.stderr == b""
    for text, output in zip(plain, ran.stdout.decode().split("NEXT\0")[:-1], strict=True):
        assert [argv.split("\0")[:-1] for argv in output.split("END\0")[:-1]] == plain[text], text
    assert [path.name for path in tmp_path.iterdir()] == ["ab"]


WORDS = [
    *("a", "-x", "HEAD^", "'b c'", '"d; e"', r"f\ g", "~/h", '"$v"', "$v", "${v}x", "'$v'", "a#b"),
    *("*.txt", "'*'.txt", "d/*", "*/?.txt", "no*ne", ".h*", "[ab].txt", '"hi!"', "{}", "\\\n i"),
    *("{a,b}.txt", "x{,y}{1,2}", "{d/*,no}", "~/{h,i}", "{a,}", "'{a,b}'"),
    "\"$(cat <<'E'\nIt's (one) `line`\n$v\nE\n)\"",
]
ENDINGS = ["", "", "", " 2>&1", " >/dev/null", " < a.txt", " <<< j", " <<'E'\nyes k\nE\n:"]
FORMS = [
    *("{0} && {1}", "{0} || {1}", "{0}; {1}", "{0}\n{1}", "{0} | {1}", "( {0} )", "{{ {0}; }}"),
    *("if {0}; then {1}; else {2}; fi", "for v in l 'm n'; do {0}; done", "v=o; {0}", "! {0}"),
    *("cd d && {0}", "cd none; {0}", "v=p {0}", "{0} # yes q\n{1}", "until yes; do {0}; done"),
    *('echo "$( {0} )"', "echo <( {0} ) >/dev/null; wait", "v='r s' && {0}"),
    *("[[ -f a.txt && ! -d d ]] || {0}", "[[ a == *b ]] || {0}", "for v in {{l,m}}; do {0}; done"),
]
BUILTINS = [(), ("cd",), ("echo",), (":",), ("wait",), ("test",)]


def line_of(chance, depth):
    if depth == 0 or chance.random() < 0.2:
        pieces = (chance.choice(ODD if chance.random() < 0.03 else WORDS) for _ in range(3))
        words = " ".join(list(pieces)[: chance.randint(0, 3)])
        return f"{chance.choice(['yes', 'no'])} {words}{chance.choice(ENDINGS)}"
    return chance.choice(FORMS).format(*(line_of(chance, depth - 1) for _ in range(3)))


def foreseen(script, folder):
    """Each folder and argv that the reader expects, or None if it says that it can't know."""
    resolver, found = Resolver(Workspace.at(str(folder))), set()
    for command in script.commands:
        is_known = not (command.outputs or unknown_word_in(command))
        if not is_known or command.argv[:1] not in (("yes",), ("no",), *BUILTINS):
            return None
        for route in command.routes:
            where = os.path.normpath(folder.joinpath(*route))
            argv = []
            for word in command.words:
                argv += (word.glob and resolver.expand(word.glob, (where,))) or [word.text]
            words = (HOME + w[1:] if w[:1] == "~" else w for w in argv)
            found.add((where, *words))
    return found


def test_bash_runs_nothing_that_the_reader_did_not_foresee(tmp_path):
    """Chains, pipes, loops, globs and substitutions, with stubs that record their arguments."""
    folder, stubs, log = (tmp_path.resolve() / name for name in ("work", "stubs", "log"))
    for each in (folder / "d", stubs, log):
        each.mkdir(parents=True)
    for name in ("a.txt", "b c.txt", ".hidden", "d/a.txt"):
        (folder / name).touch()
    for name, status in (("yes", 0), ("no", 1)):
        record = f"""printf '%s\\0' "$PWD" {name} "$@" > "{log}/$LINE.$$\""""
        (stubs / name).write_text(f"#!/bin/sh\n{record}\nexit {status}\n")
        (stubs / name).chmod(0o755)
    (stubs / "cat").symlink_to(shutil.which("cat"))

    chance = random.Random(17)
    read = {text: read_script(text) for text in (line_of(chance, 3) for _ in range(2500))}
    expected = {text: foreseen(each, folder) for text, each in read.items() if not each.unread}
    lines = [text for text, argvs in expected.items() if argvs]
    assert 500 < len(lines) < len(read)
    program = "".join(
        f"(export LINE={number}; eval {shlex.quote(text)}) </dev/null\n"
        for number, text in enumerate(lines)
    )
    subprocess.run(
        [shutil.which("bash")],
        input=program.encode(),
        env={"HOME": HOME, "PATH": str(stubs), "LC_ALL": "C"},
        cwd=folder,
        capture_output=True,
    )
    records = list(log.iterdir())
    assert len(records) > len(lines)
    for record in records:
        text = lines[int(record.stem)]
        assert tuple(record.read_text().split("\0")[:-1]) in expected[text], text
