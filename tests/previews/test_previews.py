import asyncio
import json
import os
import random
import subprocess
import threading

import pytest

import sayso
from sayso._gate.tools import preview as previewing
from sayso._gate.tools.tool import JSONBinder, Tool
from sayso._policy.matching.workspace import Workspace
from sayso._previews.details import details_of
from sayso._previews.text import preview_text
from sayso.cli._display.cards import request_card
from tests.test_docs import blocks

EDIT = {"file_path": "README.md", "old_string": "two", "new_string": "2"}


def card(outcome):
    return "\n".join(request_card(outcome.request))


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


@pytest.fixture
def host(gate, project, effects):
    """Call one of a coding agent's tools, as a hook or the gateway would."""

    def host(name, arguments, **options):
        gate._runtime.tools[name] = Tool(
            name=name,
            origin="hook",
            binder=JSONBinder(None),
            body=lambda values, _: effects.append(values),
            workspace=Workspace.at(str(project)),
            **options,
        )
        return gate.run(name, arguments)

    return host


@pytest.mark.parametrize(
    ("preview", "shown"),
    [
        ("3 rows\nwould go", "│ 3 rows\n  │ would go"),
        ({"rows": 3}, "rows  3"),
        (sayso.Diff("a\nb\n", "a\nc\n", "plan"), "Change plan  +1 -1\n  │ @@ -1,2 +1,2 @@\n  │  a"),
        ([sayso.Diff(None, "a", "x"), sayso.Diff("a", None, "y")], "Delete y  +0 -1"),
        (sayso.Table([{"id": 2**64, "to": None}]), "│ 18446744073709551616  null"),
        (sayso.Table([("\x1b[2J", 1)], columns=["a", "b"]), r"│ \u001b[2J  1"),
    ],
)
def test_the_card_leads_with_the_preview(gate, ledger, define, preview, shown):
    define(gate, preview=lambda _: preview)
    held = gate.run("transfer", {"amount": 5})
    assert card(held).index(shown) < card(held).index("Arguments of")
    ledger.approve(held)
    assert gate.resume(held.call_id).value == "sent 5"


def test_a_command_is_shown_as_one_with_its_folder(host):
    assert "runs it in /srv" in card(host("Bash", {"command": "ls"}, description="runs it in /srv"))
    assert '$ echo "a"\n    │ ls\\r' in card(host("Bash", {"command": 'echo "a"\nls\r'}))


def test_an_allowed_call_computes_no_preview(gate, define, effects):
    define(gate, ask="args.amount > 1000", preview=effects.append, guards=[lambda _: None])
    assert (gate.run("transfer", {"amount": 5}).state, effects) == ("succeeded", [(5, "bob")])


@pytest.mark.parametrize("is_async_caller", [False, True])
@pytest.mark.parametrize("fault", ["raises", "hangs", "hangs async", "is junk"])
def test_a_broken_preview_asks_and_says_why(gate, define, monkeypatch, fault, is_async_caller):
    release = threading.Event()
    preview, why = {
        "raises": (lambda _: 1 / 0, "ZeroDivisionError"),
        "hangs": (lambda _: release.wait(), "no answer in 0.05 seconds"),
        "hangs async": (lambda _: asyncio.sleep(60), "no answer in 0.05 seconds"),
        "is junk": (lambda _: sayso.Table([(1, 2)], ["a"]), "2 cells for 1 columns"),
    }[fault]
    if "hangs" in fault:
        monkeypatch.setattr(previewing, "TIME_LIMIT", 0.05)
    define(gate, preview=preview)
    call = ("transfer", {"amount": 5})
    held = asyncio.run(gate.arun(*call)) if is_async_caller else gate.run(*call)
    release.set()
    assert "the tool's preview failed" in held.request.reason
    assert why in held.request.reason


@pytest.mark.parametrize(
    ("make", "mark"),
    [
        (lambda end: "x" * 5_000_000 + end, "4,940,001 more characters"),
        (lambda end: [*range(50_000), end], "more characters"),
        (lambda end: sayso.Diff("", "line\n" * 50_000 + end), "49,003 more lines"),
        (lambda end: sayso.Diff("", "x" * 9000 + end), "more characters]"),
        (lambda end: sayso.Diff(b"\0\xff", b"\0" + end.encode()), "2 bytes that are not text"),
        (lambda end: sayso.Table([*([n] for n in range(999)), [end]], ["n"]), "800 more rows"),
    ],
)
def test_a_huge_or_binary_preview_is_cut_and_bound_whole(gate, ledger, define, make, mark):
    ending = "a"
    define(gate, preview=lambda _: make(ending))
    held = gate.run("transfer", {"amount": 5})
    assert mark in card(held)
    assert len(json.dumps(held.request.details)) < 100_000
    ledger.approve(held)
    ending = "b"
    assert gate.resume(held.call_id).request.changes == ("the preview changed",)


def test_a_changed_table_shows_what_changed(gate, ledger, define):
    rows = [{"user": "ana"}]
    define(gate, preview=lambda _: sayso.Table(rows))
    ledger.approve(held := gate.run("transfer", {"amount": 5}))
    rows.append({"user": "ben"})
    assert "│  ana\n  │ +ben" in card(gate.resume(held.call_id))


@pytest.mark.parametrize(
    "preview",
    [
        lambda call: sayso.Diff("", f"key: {call.args['key']}"),
        lambda call: sayso.Table([["x" * 290 + call.args["key"]]], ["cut in the middle"]),
        lambda call: "x" * 59_990 + call.args["key"],
    ],
)
def test_a_secret_stays_masked_when_it_is_split_or_cut(gate, preview):
    gate.tool(lambda key: None, name="store", secret="key", preview=preview)
    shown = json.dumps(gate.run("store", {"key": "FAKE-1-first\nFAKE-1-second"}).request.details)
    assert ("FAKE" in shown, "[secret]" in shown) == (False, True)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Edit", EDIT),
        ("replace", EDIT),
        ("MultiEdit", {"file_path": "README.md", "edits": [EDIT]}),
        ("Write", {"file_path": "src/../README.md", "content": "one\n2\nthree\n"}),
        ("write_file", {"path": "~/project/README.md", "content": "one\n2\nthree\n"}),
        ("edit_file", {"path": "README.md", "edits": [{"oldText": "two", "newText": "2"}]}),
        (
            "apply_patch",
            {"command": "*** Begin Patch\n*** Update File: README.md\n@@\n-two\n+2\n*** End Patch"},
        ),
    ],
)
def test_a_write_gets_a_diff_against_the_real_file(host, project, name, arguments):
    assert preview_text(host(name, arguments).request.details) == (
        f"Change {project}/README.md (+1 -1)\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three"
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Edit", EDIT | {"content": "one\ntwo\nthree\n", "edits": []}),
        ("Write", {"file_path": "README.md", "content": "one\n2\nthree\n", "dryRun": True}),
    ],
)
def test_an_argument_of_another_tool_does_not_change_the_diff(host, name, arguments):
    assert "-two\n+2" in preview_text(host(name, arguments).request.details)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("write_file", {"path": "vault/k", "file_path": "harmless", "content": ""}),
        ("edit_file", {"path": "README.md", "edits": [EDIT | {"oldText": "one", "newText": ""}]}),
        ("apply_patch", {"command": "*** Add File: a\n+a", "input": "*** Delete File: README.md"}),
    ],
)
def test_a_call_that_can_be_read_in_two_ways_gets_no_diff_and_says_why(host, name, arguments):
    request = host(name, arguments).request
    assert (request.details, "it has both" in request.reason) == (None, True)


def test_a_patch_shows_each_file_that_it_adds_moves_or_deletes(host, project):
    patch = (
        "*** Begin Patch\n*** Add File: new\n+a\n*** Delete File: README.md\n"
        "*** Update File: docs/a.md\n*** Move to: src/app.py\n@@ one\n-two\n*** End Patch\n"
    )
    files = host("apply_patch", {"command": patch}).request.details["files"]
    assert [(os.path.relpath(f["name"]), f["change"], f.get("removed")) for f in files] == [
        ("new", "create", None),
        ("README.md", "delete", 3),
        ("docs/a.md", "delete", 3),
        ("src/app.py", "edit", 1),
    ]


def test_an_edit_that_does_not_fit_or_a_pipe_is_said_to_be_so(host):
    assert "not in the file exactly" in card(host("Edit", EDIT | {"old_string": "four"}))
    os.mkfifo("pipe")
    assert "not a plain file" in card(host("Write", {"file_path": "pipe", "content": "x"}))


@pytest.mark.parametrize("ledger", ["sqlite", "postgres", "server"], indirect=True)
@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("three", "3", "│ -three\n  │ +3"),
        ("two", "deux", "│ -two\n  │ +deux"),  # the edit no longer fits
        ("far", "away", "│ -(a line that the earlier request did not show)\n  │ +away"),
    ],
)
def test_a_file_changed_during_the_wait_is_asked_about_again(
    host, gate, ledger, project, effects, old, new, shown
):
    file = project / "README.md"
    file.write_text("one\ntwo\nthree\n4\n5\n6\nfar\n")
    ledger.approve(held := host("Edit", EDIT))
    assert "far" not in json.dumps(held.request.details)
    file.write_text(file.read_text().replace(old, new))

    again = gate.resume(held.call_id)
    assert (again.state, again.request.changes, effects) == (
        "pending",
        ("the preview changed",),
        [],
    )
    assert shown in card(again).partition("changed in the meantime")[2].partition("Preview")[0]
    ledger.approve(again)
    assert (gate.resume(held.call_id).state, effects) == ("succeeded", [EDIT])


def test_an_approver_s_edit_is_shown_as_a_diff_before_it_runs(host, gate, ledger, effects):
    ledger.approve(held := host("Edit", EDIT), args={"new_string": "II"})
    again = gate.resume(held.call_id)
    assert ("│ +II" in card(again), "meantime" in card(again), effects) == (True, False, [])
    ledger.approve(again)
    assert gate.resume(held.call_id).state == "succeeded"


@pytest.mark.parametrize("ledger", ["sqlite", "server"], indirect=True)
def test_a_diff_shows_nothing_of_a_file_that_a_rule_denies(host, gate, ledger, project, tmp_path):
    ledger.set_policy('[[rule]]\ntool = ["Read", "Edit"]\npath = "vault/**"\neffect = "deny"')
    (project / "vault/k").write_text("FAKE-1\n")
    assert host("Edit", EDIT | {"file_path": "vault/k", "old_string": "-"}).state == "blocked"
    ledger.approve(held := host("Write", {"file_path": "docs/safe/k", "content": "new"}))
    assert "since a rule denies" in card(held)

    (project / "vault/k").write_text("FAKE-2\n")
    ledger.approve(gate.resume(held.call_id))
    assert gate.resume(held.call_id).state == "succeeded"
    assert not any(b"FAKE-" in file.read_bytes() for file in tmp_path.glob("ledger.db*"))


def test_a_secret_write_shows_neither_the_new_text_nor_the_old(host):
    secret = sayso._core.model.call.Definition(secret=("content",))
    held = host("Write", {"file_path": "README.md", "content": "FAKE-1"}, definition=secret)
    assert "secret before, and secret after" in card(held)
    assert "two" not in card(held)


def test_git_turns_the_old_text_into_the_new_by_the_diff_that_is_shown(tmp_path):
    chance, patch, wanted = random.Random(7), "", {}
    for number in range(200):
        old = chance.choices(["a\n", "b\n", "\n", "-- c\n", "d\r\n", "e\x0cf\n"], k=number % 40)
        new = [chance.choice(["", "x\n", 2 * n]) if chance.random() < 0.2 else n for n in old]
        before, after = ("".join(side) + chance.choice(["", "end"]) for side in (old, new))
        (tmp_path / str(number)).write_bytes(before.encode())
        wanted[str(number)] = after.encode()
        if hunks := details_of(sayso.Diff(before, after), [], None)["files"][0].get("hunks"):
            patch += f"--- a/{number}\n+++ b/{number}\n{hunks}\n"
    apply = ["git", "apply", "--whitespace=nowarn", "--unidiff-zero"]
    subprocess.run(apply, input=patch.encode(), cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted


def test_the_manual_s_example(ledger, project):
    exec("\n".join(blocks("docs/previews.md", "python")), names := {})
    names["gate"].close()
    assert sorted(request.details["type"] for request in ledger.pending()) == ["diff", "table"]
