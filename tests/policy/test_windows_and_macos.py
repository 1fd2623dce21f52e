"""Path rules, under each of the names that Windows and macOS have for one file."""

import ctypes
import os

import pytest

from sayso._core.model.targets import Targets
from sayso._policy.file.starter import starter_policy
from sayso._policy.matching import windows_paths
from sayso._policy.matching.credentials import is_credential_file
from sayso._policy.matching.paths import PathPattern
from sayso._policy.matching.workspace import Workspace


def deny(path):
    return f"default = 'allow'\n[[rule]]\npath = '{path}'\neffect = 'deny'"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("c:/work/a", r"C:\work\a"),
        (r"\\?\c:\work\a", r"C:\work\a"),
        (r"\??\C:\work\a", r"C:\work\a"),
        ("//./C:/work/a", r"C:\work\a"),
        (r"\\LOCALHOST\c$\work\a", r"C:\work\a"),
        (r"\\?\UNC\127.0.0.1\C$\work\a", r"C:\work\a"),
        (r"\\?\UNC\files\share\a", r"\\files\share\a"),
        (r"C:\work.\a. .", r"C:\work\a"),
        (r"C:\work::$INDEX_ALLOCATION\a::$DATA", r"C:\work\a"),
        (r"C:\work\..\a:stream", r"C:\work\..\a"),
    ],
)
def test_a_windows_path_has_one_plain_form(written, meant):
    assert windows_paths.plain(written) == meant


@pytest.mark.parametrize(
    ("pattern", "path", "denies", "allows"),
    [
        ("/tmp/work/**", "/private/tmp/work/a", True, True),
        ("/etc/**", "/private/etc/hosts", True, True),
        ("/work/**", "/private/work/a", False, False),
        ("/Users/ann/keys/**", "/System/Volumes/Data/Users/ann/keys/a", True, False),
        ("/var/db/**", "/.nofollow/private/var/db/a", True, False),
        ("/Users/ann/Caf\u00e9/**", "/users/ANN/cafe\u0301/a", True, False),
        ("c:/Keys/**", "C:/Keys/a", True, True),
        ("C:/Keys/**", "C:/KEYS/a", True, False),
        ("C:/Keys/**", "D:/Keys/a", False, False),
        ("/Keys/**", "D:/Keys/a", True, False),
        ("/c/Keys/**", "C:/Keys/a", True, False),
        ("//files/share/**", "//files/share/a", True, True),
    ],
)
def test_patterns_on_a_ledger_of_any_system(pattern, path, denies, allows):
    targets = Targets(home="C:/Users/ann" if ":" in path else "/Users/ann", is_elsewhere=True)
    assert PathPattern(pattern, wary=True).matches(path, targets) == denies
    assert PathPattern(pattern, wary=False).matches(path, targets) == allows


def test_names_that_a_file_system_folds_together(judge):
    assert is_credential_file("/work/ID_R\u017fA")
    everything = "[[rule]]\npath = './**'\neffect = 'allow'"
    for name in (".GIT/config", ".Claude/Settings.json", "docs/head"):
        assert judge(everything, "Write", {"file_path": name}).effect == "ask"


@pytest.mark.parametrize("line", [r"'C:\tools\NPM.cmd' publish", "npm.exe publish"])
def test_a_deny_knows_a_program_by_its_file_on_windows(judge, line):
    assert (
        judge("[[rule]]\ncommand = 'npm publish'\neffect = 'deny'", "Bash", line).effect == "deny"
    )


def names_of(file):
    short = ctypes.create_unicode_buffer(1000)
    ctypes.windll.kernel32.GetShortPathNameW(str(file), short, len(short))
    drive, rest = file.drive[0], file.as_posix()[2:]
    return [
        *(str(file), file.as_posix(), str(file).swapcase(), short.value, rest),
        *(rf"\\?\{file}", rf"\\.\{file}", rf"\\localhost\{drive}${rest}", file.as_uri()),
        *(f"{file}.", f"{file} ", f"{file}::$DATA", rf"{file.parent}.\{file.name}"),
        *(
            f"/{drive.lower()}{rest}",
            f"/cygdrive/{drive}{rest}",
            f"{drive}:{os.path.relpath(file)}",
        ),
        rf"~\project\{os.path.relpath(file)}",
    ]


@pytest.mark.windows
@pytest.mark.parametrize("tool", ["Read", "Bash", "PowerShell"])
def test_no_name_of_a_file_gets_round_a_deny(judge, project, tool):
    (file := project / "long folder name/prices.secret").parent.mkdir()
    file.write_text("1")
    workspace = Workspace.of_this_process()._replace(is_posix=True)
    for pattern in ("long folder name/*.secret", file.as_posix(), "prices.secret"):
        for name in names_of(file):
            if tool == "Read" or not name.startswith("file:"):
                given = {"file_path": name} if tool == "Read" else f"cat '{name}'"
                assert judge(deny(pattern), tool, given, workspace).effect == "deny", name
        assert judge(deny(pattern), "Read", {"file_path": "README.md"}).effect == "allow"
        assert judge(deny(pattern), "Bash", "cat /proc/self/cwd/a", workspace).effect == "ask"


@pytest.mark.windows
def test_no_name_of_a_credential_file_passes(judge, project):
    (project / ".env").write_text("KEY=1")
    for name in names_of(project / ".env"):
        assert judge(starter_policy(), "Read", {"file_path": name}).effect == "ask", name


@pytest.mark.windows
def test_the_project_is_read_under_its_usual_names(judge, project):
    file, bash = project / "src/app.py", Workspace.of_this_process()._replace(is_posix=True)
    for name in (r"src\app.py", *names_of(file)[:6]):
        assert judge(starter_policy(), "Read", {"file_path": name}).effect == "allow", name
    mounted = f"/{project.drive[0].lower()}{project.as_posix()[2:]}"
    for line in (f"cd {mounted} && cat src/app.py", f"wc -l {mounted}/src/*.py"):
        assert judge(starter_policy(), "Bash", line, bash).effect == "allow", line
    assert judge(starter_policy(), "PowerShell", f"gc '{file}'").effect == "allow"
    assert judge(starter_policy(), "Glob", {"pattern": r"src\*.py"}).effect == "allow"
    for name in (r"..\notes.txt", r"C:\Windows\win.ini", "/c/Windows/win.ini", "NUL"):
        assert judge(starter_policy(), "Read", {"file_path": name}).effect == "ask", name


@pytest.mark.windows
def test_a_share_is_judged_without_being_opened(judge, monkeypatch):
    def watched(function):
        def call(path, *rest, **options):
            assert "files.invalid" not in os.path.splitdrive(str(path))[0]
            return function(path, *rest, **options)

        return call

    for name in ("realpath", "isdir", "isfile", "lexists", "exists"):
        monkeypatch.setattr(os.path, name, watched(getattr(os.path, name)))
    for name in ("stat", "listdir"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    bash = Workspace.of_this_process()._replace(is_posix=True)
    for call in (
        ("Read", {"file_path": r"\\files.invalid\share\.env"}),
        ("Write", {"file_path": r"\\?\UNC\files.invalid\share\.claude\settings.json"}),
        ("Read", {"file_path": "file://files.invalid/share/a"}),
        ("Grep", {"path": "//files.invalid/share/a"}),
        ("PowerShell", r"Get-Content \\files.invalid\share\*"),
        ("Bash", "grep -f//files.invalid/share/a x", bash),
        ("Bash", "cd //files.invalid/share && cat a*", bash),
    ):
        assert judge(starter_policy(), *call).effect == "ask", call
        assert judge(deny("share"), *call).effect == "deny", call
