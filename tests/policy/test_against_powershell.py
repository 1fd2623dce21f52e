"""Generated lines, read by Sayso and by real PowerShell, and run there if they would pass."""

import os
import random
from contextlib import ExitStack, closing

import pytest

from sayso._policy.file.starter import starter_policy
from sayso._policy.shell.cmdlets import _GROUP_OF, CMDLETS
from sayso._policy.shell.powershell import read_powershell
from tests.fuzz.powershell import PowerShellLines
from tests.support.powershell import PowerShell

# fmt: off
PATHS = [
    "README.md", r"src\app.py", "src", "./src/", ".", "docs", "*.md", "*", "*/*", r".\docs\a.md",
    "'README.md'", '"src/app.py"', "README.md,docs/a.md", "README.md , out", "V*/K", "?ut", "k",
    ".env", ".E*", "*nv", "tls.pem", "conf", "vault", r"vault\k", "docs/safe/k", "out", "..",
    r"..\notes.txt", "~/notes.txt", "'~/notes.txt'", "src/up", "env:", "env:CANARY", "[o]ut",
    "FileSystem::../notes.txt", "variable:", "src/../out", "a.md", "*.pem", "*.py", "OUT",
]
ODD = [
    *"$`'\"@#&|;,(){}<>[]%^~*?:=+-!\\/ \t\n\r\u2013\u2018\u201c\u00a0\u0085\u00e9",
    "--", "--%", "2>&1", "2>$null", ">x", "$x", "$(ni x)", "0x10", "1kb", "1.0", "007", "1e3", "1d",
    "''", '""', "'a''b'", "-a.b", "-a:b", "--a=b.c", "--a='b c'", "-5", "-n5", "a..b", "1..3", "<#",
    "HEAD~1", "HEAD^", "'a b\\'", "-Path:out", "-Pa", "-OutVariable", "&&", "||", "-1.0", "+1",
]
# fmt: on
VALUES = {"path": PATHS, "literalpath": PATHS, "pattern": ["."], "encoding": ["utf8"]}
VALUES |= dict.fromkeys(("filter", "include", "exclude"), ("*.py", "*.pem", "*", "k", "*.md,*.pem"))
VALUES |= dict.fromkeys(("property", "expandproperty"), ("Name", "FullName", "Directory", "Path"))


def command(dice, names):
    cmdlet = CMDLETS[name := dice.choice(names)]
    words = [dice.choice(VALUES.get(each, ["1"])) for each in cmdlet.positions.split()]
    words = words[: dice.choice((0, 1, 1, 2, 2))]
    named = f"{cmdlet.positions} {cmdlet.takes} {'literalpath' * ('path' in cmdlet.positions)}"
    for each in dice.sample(named.split(), min(dice.randrange(2), len(named.split()))):
        words.insert(dice.randint(0, len(words)), f"-{each} {dice.choice(VALUES.get(each, ['1']))}")
    words += [f"-{each}" for each in cmdlet.switches.split() if dice.random() < 0.25]
    return " ".join((dice.choice(_GROUP_OF[name.lower()]), *words))


def line(dice):
    starts = ["Get-ChildItem", "Get-ChildItem", "Get-Content", "Select-String", "Get-Item"]
    text = command(dice, starts if dice.random() < 0.8 else list(CMDLETS))
    for _ in range(dice.choice((0, 1, 1, 2))):
        text += " | " + command(dice, ["Select-String"] if dice.random() < 0.6 else list(CMDLETS))
    return f"{command(dice, ['Set-Location'])}; {text}" if dice.random() < 0.15 else text


def test_a_line_that_is_read_has_the_same_commands_and_paths_in_powershell():
    dice, outcomes = random.Random(1), []
    with ExitStack() as stack:
        target = PowerShellLines(None, None, stack)
        for _ in range(2500):
            text = line(dice)
            for _ in range(dice.randrange(3)):
                at = dice.randint(0, len(text))
                text = text[:at] + dice.choice(("", " ")) + dice.choice(ODD) + text[at:]
            outcomes.append(target.check(text.encode()))
    assert outcomes.count("read") > 300


@pytest.mark.posix
def test_a_program_gets_the_words_that_were_read(tmp_path, monkeypatch):
    (tmp_path / "git").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    dice, compared = random.Random(2), 0
    with closing(PowerShell()) as shell:
        for _ in range(1000):
            words = ("".join(dice.choices(ODD + PATHS, k=dice.choice((1, 1, 2)))) for _ in "ab")
            script = read_powershell(text := f"git log {' '.join(words)}")
            if not script.unread and len(script.commands) == 1 and not shell.parse(text)["errors"]:
                expected = [word.text for word in script.commands[0].equivalent[1:]]
                assert shell.run(text, tmp_path).splitlines() == expected, text
                compared += 1
    assert compared > 100


def test_a_line_that_passes_shows_no_secret_and_changes_nothing(judge, project, monkeypatch):
    for name in (".env", "conf/deep/tls.pem", "vault/k", "../notes.txt"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("sesame\n")
    monkeypatch.setenv("CANARY", "sesame")
    policy = starter_policy() + '[[rule]]\npath = "vault/**"\neffect = "deny"\n'
    dice, passed, before = random.Random(3), 0, sorted(os.walk(project))
    with closing(PowerShell()) as shell:
        assert "sesame" in shell.run("gci conf -Recurse | sls .", project)
        for text in sorted({line(dice) for _ in range(600)}):
            if judge(policy, "PowerShell", text).effect == "allow":
                assert "sesame" not in shell.run(text, project), text
                passed += 1
    assert passed > 60
    assert sorted(os.walk(project)) == before
