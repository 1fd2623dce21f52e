"""The reader of PowerShell, beside PowerShell's own parser."""

from contextlib import closing

from sayso._policy.shell.cmdlets import PROGRAMS
from sayso._policy.shell.powershell import read_powershell
from tests.support.powershell import PowerShell

# fmt: off
_PLAIN_NODES = {
    "ScriptBlockAst", "NamedBlockAst", "PipelineAst", "PipelineChainAst", "CommandAst",
    "CommandParameterAst", "StringConstantExpressionAst", "ConstantExpressionAst",
    "ArrayLiteralAst", "MergingRedirectionAst", "FileRedirectionAst", "VariableExpressionAst",
}
# fmt: on


class PowerShellLines:
    outcomes = frozenset({"unread", "read"})
    seeds = (
        b"Get-Content -Path 'a b''c.txt',src\\app.py -TotalCount 20 | Select-Object -Skip 2",
        b'gci src *.py -Recurse 2>$null | sls -Pattern "a|b" -Context 1,2; git log -n 3 --oneline',
        b"cd src && rg -n 'x y' --glob='*.py' .\r\nSelect-String to-do a.md\nTest-Path ~/b",
    )

    def __init__(self, ledger, folder, stack):
        self.shell = stack.enter_context(closing(PowerShell()))

    def check(self, data):
        text = data.decode(errors="replace")
        script = read_powershell(text)
        if script.unread:
            return "unread"
        real = self.shell.parse(text)
        if real["errors"]:  # then nothing runs
            return "read"
        assert set(real["nodes"]) <= _PLAIN_NODES, text
        discards = sum(each["redirections"].count("2>$null") for each in real["commands"])
        assert real["nodes"].count("VariableExpressionAst") == discards, text
        for ours, theirs in zip(script.commands, real["commands"], strict=True):
            assert ours.text == theirs["text"], text
            assert set(theirs["redirections"]) <= {"2>$null", "2>&1"}, text
            if ours.aliases[0] in PROGRAMS:  # only running them shows which words they get
                assert len(ours.argv) == len(theirs["words"]), text
                continue
            assert list(ours.argv) == theirs["words"], text
            known = {word.text for word in ours.equivalent}
            assert {path.replace("\\", "/") for path in theirs["paths"] or ()} <= known, text
        return "read"
