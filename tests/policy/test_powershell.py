"""What the starter policy, and deny rules, make of PowerShell."""

import pytest

from sayso._policy.file.starter import starter_policy
from sayso._policy.matching.find_paths import find_targets
from sayso._policy.matching.workspace import Workspace

READS = r"""
Get-Content README.md
get-content -Path .\src\app.py -TotalCount 20
gc -Raw -LiteralPath 'src\app.py' -Encoding utf8
type "README.md", docs/a.md
cat src\app.py | Select-Object -Skip 10 -First 40
Get-Content README.md | Measure-Object -Line
Get-Content docs\*.MD -ErrorAction SilentlyContinue
Get-ChildItem
ls -Force; pwd
dir src -Recurse -File | Select-Object FullName, Length | Format-Table -AutoSize
Get-ChildItem -Recurse -Filter *.py | Select-String -Pattern 'def |class '
Get-ChildItem src -Recurse -Include *.py,*.md | sls todo | select -First 5
gci | Where-Object Name -like '*.md' | Sort-Object Length -Descending
Select-String -Path src\*.py -Pattern "one" -Context 2,2
sls 'a$' README.md 2>$null
Test-Path src && echo 'it is there'
Set-Location src; Get-Content app.py
git status --short; git log -5 --format='%h %s'
git.exe log --stat HEAD~1 -- src 2>&1 | Select-Object -Last 3
rg -n "one|two" -g '*.py' src
"""
OTHERS = r"""
Get-Content .env
Get-Content .E*
Get-Content *
Get-Content README.md,.env
Select-String KEY .env
Select-String -Pattern KEY .env
Get-ChildItem -Force | Select-String KEY
Get-ChildItem -Recurse | Sort-Object Name | Select-String KEY
Get-ChildItem -Recurse tls.pem | Select-String KEY
Get-ChildItem -Recurse -Filter *.pem | Select-String KEY
Get-ChildItem -Filter ..\*
Get-ChildItem | Get-Content
echo .env | Get-Content
Get-Content ..\notes.txt
Get-Content ~\notes.txt
Get-Content C:\Windows\win.ini:x
Get-Content \\files\share\x
cd ..; Get-Content notes.txt
Get-ChildItem env:
Get-Item Env:\PATH
Get-ChildItem HKLM:\SOFTWARE
Get-Content FileSystem::README.md
Get-Content README.md -Stream hidden
Get-Content README.md -OutVariable x
Get-Content $PROFILE
Get-Content "$(Remove-Item x)"
Get-Content (Remove-Item x)
Get-Content README.md > copy.md
Get-Content README.md | Out-File copy.md
Get-Content README.md | iex
Get-Content README.md &
Get-Content @given
Get-Content RE`ADME.md
Get-ChildItem | Where-Object { Remove-Item $_ }
Get-ChildItem | ForEach-Object Delete
echo $env:TOKEN
.\Get-Content README.md
Get-Content.ps1 README.md
git push
git diff --output=x
git log --% ; calc
git log '--format=a" --output="x'
rg --pre calc one
rg -g *v KEY
npm test
sort credentials
"""


@pytest.fixture(autouse=True)
def secrets(project):
    for name in ("out", "src/up", "docs/safe"):
        (project / name).unlink(missing_ok=True)
    for name in (".env", "docs/tls.pem"):
        (project / name).write_text("KEY=1")


@pytest.mark.parametrize("line", READS.strip().splitlines())
def test_a_plain_read_of_the_project_passes(judge, line):
    ruling = judge(starter_policy(), "PowerShell", line)
    assert ruling.effect == "allow", ruling.reason


@pytest.mark.parametrize("line", [*OTHERS.strip().splitlines(), "gc \u2018a\u2019", "", "gc a |"])
def test_anything_else_asks(judge, line):
    assert judge(starter_policy(), "PowerShell", line).effect == "ask"


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ('path = "vault/**"', r"Get-Content VAULT\k"),
        ('path = "vault/**"', r"cd vault; gc k"),
        ('path = "vault/**"', r"gc V*\K"),
        ('path = "vault/**"', r"Remove-Item -Path:.\vault\k -Force"),
        ('path = "vault/**"', r"echo x > vault\k"),
        ('path = "vault/**"', r"(Get-Content vau`lt\k).Length"),
        ('path = "~/notes.txt"', r'Copy-Item "$env:USERPROFILE\notes.txt" .'),
        ('command = "rm *"', "Remove-Item x"),
        ('command = "Remove-Item *"', "if ($true) { DEL x }"),
        ('command = "cat *"', "gc README.md"),
        ('command = "git push *"', "$done = git.exe push origin"),
        ('command = "npm publish *"', "npm.cmd publish"),
        ('command = "sayso approve *"', r"& 'C:\Program Files\bin\Sayso.exe' approve 1"),
    ],
)
def test_a_deny_holds_however_the_line_is_written(judge, rule, line):
    policy = f'default = "allow"\n[[rule]]\n{rule}\neffect = "deny"'
    assert judge(policy, "PowerShell", line).effect == "deny"
    assert judge(policy, "PowerShell", "Test-Path README.md").effect == "allow"


def test_a_file_s_name_is_never_taken_for_an_option(judge, project):
    (project / "-path").touch()
    (project / "docs/tls.pem").unlink()
    assert judge(starter_policy(), "PowerShell", "Get-Item * | sls KEY").effect == "ask"


def test_a_reason_names_the_cmdlet(project):
    line = {"command": r"gc ..\notes.txt"}
    [action] = find_targets("PowerShell", line, Workspace.of_this_process()).actions
    assert action.why == "`Get-Content` reaches ~/notes.txt, outside the project"


@pytest.mark.parametrize(
    "line", ["gc " + "a," * 60_000, "gc a;" * 5000, "'" * 99_999, '"`' * 40_000], ids=len
)
@pytest.mark.e2e  # slow
def test_a_huge_line_asks(judge, line):
    assert judge(starter_policy(), "PowerShell", line).effect == "ask"
