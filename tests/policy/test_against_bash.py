"""Whatever the reader calls plain, real shells must run as exactly those commands."""

import random
import shutil
import subprocess

import pytest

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
