"""Edits go through the real hook code, and the test then plays the agent's tool."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from sayso._undo import copies, keep, restore
from tests.support.browser import accessibility_faults


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


@pytest.fixture(autouse=True)
def allow_everything(ledger):
    ledger.set_policy('default = "allow"')


@pytest.fixture
def use(hook, history):
    def use(tool, given, act, *, reports=True, **fields):
        fields["tool_use_id"] = os.urandom(4).hex()
        answer = hook("PreToolUse", tool, given, **fields)
        assert answer["hookSpecificOutput"]["permissionDecision"] == "allow", answer
        act()
        if reports:
            hook("PostToolUse", tool, given, **fields)
        return history()[-1].id

    return use


@pytest.fixture
def write(use):
    def write(path, text, **fields):
        def act():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

        return use("Write", {"file_path": str(path), "content": text}, act, **fields)

    return write


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("ledger", ["sqlite", "server"], indirect=True)
def test_a_chat_is_undone_and_other_chats_are_not(write, project, command):
    write(project / "other.txt", "theirs\n", session_id="s2")
    before = tree(project)
    write(project / "notes.txt", "two\n")
    write(project / "notes.txt", "three\n")
    write(project / "new/deep/file.py", "x = 1\n")

    printed = command("undo", "--chat", "s1", "--yes")
    assert "-three" in printed and "+one" in printed and "Undid the changes to 2 files" in printed
    assert tree(project) == before
    assert "nothing to undo" in command("undo", "--chat", "s1", "--yes")


def test_one_call_is_undone_by_a_prefix_and_only_when_confirmed(write, project, command):
    write(project / "notes.txt", "two\n")
    last = write(project / "notes.txt", "three\n")
    assert last[:8] in command("undo")
    assert "Add --yes" in command("undo", last[:8], status=2)
    assert (project / "notes.txt").read_text() == "three\n"
    done = json.loads(command("undo", last[:8], "--yes", "--json"))
    assert done == {"restored": [str(project / "notes.txt")], "skipped": []}
    assert (project / "notes.txt").read_text() == "two\n"


@pytest.mark.parametrize("reports", [True, False])
def test_newer_work_is_left_alone_and_named(write, project, command, reports):
    write(project / "notes.txt", "two\n", reports=reports)
    write(project / "made.txt", "new\n", reports=reports)
    (project / "notes.txt").write_text("two\nmine\n")
    printed = command("undo", "--chat", "s1", "--yes", status=1)
    assert f"Left {project / 'notes.txt'} alone: something else has changed it" in printed
    assert (project / "notes.txt").read_text() == "two\nmine\n"
    assert not (project / "made.txt").exists()


def test_work_saved_before_the_agent_reports_is_not_taken_for_the_agents(use, project, command):
    notes = project / "notes.txt"
    given = {"file_path": str(notes), "old_string": "one", "new_string": "two"}
    call = use("Edit", given, lambda: notes.write_text("two\nmine\n"))
    command("undo", call, "--yes", status=1)
    assert notes.read_text() == "two\nmine\n"


def test_a_tool_may_adjust_white_space(use, project, command):
    notes = project / "notes.txt"
    call = use(
        "Write", {"file_path": str(notes), "content": "a \n"}, lambda: notes.write_text("a\n")
    )
    command("undo", call, "--yes")
    assert notes.read_text() == "one\n"


def test_a_change_while_the_person_reads_the_plan_is_kept(write, project):
    call = write(project / "notes.txt", "two\n")
    plan = restore.plan_undo([copies.load(call, "s1")])
    (project / "notes.txt").write_text("mine\n")
    done = restore.carry_out(plan)
    assert (done.restores, (project / "notes.txt").read_text()) == ([], "mine\n")


@pytest.mark.parametrize("seed", range(5))
def test_an_undo_goes_back_to_the_last_version_that_a_person_wrote(write, project, command, seed):
    dice, expected = random.Random(seed), dict.fromkeys("abc")
    for step in range(12):
        name, text = dice.choice("abc"), f"step {step}\n"
        if dice.random() < 0.3:
            (project / name).write_text(text)
            expected[name] = text.encode()
        else:
            write(project / name, text, reports=dice.random() < 0.7)
    for _ in range(2):
        restore.carry_out(restore.plan_undo(copies.of_chat("s1")))
        assert {name: tree(project).get(name) for name in "abc"} == expected


def test_a_patch_that_moves_and_deletes_is_undone_with_modes(use, project, command):
    (project / "run.sh").write_bytes(b"#!/bin/sh\r\n\xff\n")
    (project / "run.sh").chmod(0o750)
    before = tree(project)
    patch = (
        "*** Begin Patch\n*** Delete File: run.sh\n*** Update File: notes.txt\n"
        "*** Move to: docs/notes.txt\n@@\n-one\n+two\n*** End Patch"
    )

    def act():
        (project / "run.sh").unlink()
        (project / "notes.txt").unlink()
        (project / "docs").mkdir()
        (project / "docs/notes.txt").write_text("two\n")

    command("undo", use("apply_patch", {"command": patch}, act), "--yes")
    assert tree(project) == before
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o750


def test_a_moved_folder_is_moved_back(use, project, command):
    (project / "old/sub").mkdir(parents=True)
    (project / "old/sub/a.txt").write_text("a\n")
    before = tree(project)
    given = {"source": str(project / "old"), "destination": str(project / "new")}
    call = use("mcp__files__move_file", given, lambda: (project / "old").rename(project / "new"))
    command("undo", call, "--yes")
    assert tree(project) == before


@pytest.mark.parametrize("swapped", ["src", "src/a.txt"])
def test_a_path_that_became_a_link_is_not_followed(write, project, tmp_path, command, swapped):
    (project / "src").mkdir()
    (project / "src/a.txt").write_text("old\n")
    call = write(project / "src/a.txt", "new\n")
    (project / swapped).rename(tmp_path / "outside")
    (project / swapped).symlink_to(tmp_path / "outside")
    assert "link" in command("undo", call, "--yes", status=1)
    assert (project / "src/a.txt").read_text() == "new\n" and (project / swapped).is_symlink()


def test_a_link_out_of_the_project_is_not_followed(write, project, tmp_path, command):
    (tmp_path / "outside.txt").write_text("old\n")
    (project / "link").symlink_to(tmp_path / "outside.txt")
    call = write(project / "link", "new\n")
    assert "leads out of the project" in command("undo", call, "--yes", status=1)
    assert (tmp_path / "outside.txt").read_text() == "new\n"


def test_an_undo_that_is_killed_midway_is_finished_by_the_next(write, project, command):
    for number in range(6):
        (project / f"{number}.txt").write_text("old\n")
    before = tree(project)
    for number in range(6):
        write(project / f"{number}.txt", "new\n")
    dying = """
import os, signal, sys
from sayso.cli import main
renames = []
def die(event, _):
    if event == "os.rename":
        renames.append(event)
        if len(renames) == 4:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
main(["undo", "--chat", "s1", "--yes"])
"""
    assert subprocess.run([sys.executable, "-Bc", dying]).returncode == -signal.SIGKILL
    texts = [(project / f"{number}.txt").read_text() for number in range(6)]
    assert texts == ["old\n"] * 3 + ["new\n"] * 3
    command("undo", "--chat", "s1", "--yes")
    assert {n: text for n, text in tree(project).items() if not n.startswith(".sayso")} == before


@pytest.mark.parametrize("problem", ["larger than 20 MB", "not a plain file", "File exists"])
def test_an_edit_whose_copy_cannot_be_kept_asks(hook, history, ledger, project, problem):
    file = project / "file"
    if problem == "larger than 20 MB":
        file.write_bytes(b"x" * (keep.MOST_BYTES + 1))
    elif problem == "not a plain file":
        os.mkfifo(file)
    else:
        folder = copies.folder()
        folder.rmdir()
        folder.touch()
    given = {"file_path": str(file), "content": "new"}
    hook("PreToolUse", "Write", given)
    [call] = history()
    assert call.state == "pending"
    assert "can't be undone" in call.request.reason and problem in call.request.reason

    ledger.approve(call.request)
    answer = hook("PreToolUse", "Write", given)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "allow"


def test_an_edit_does_not_run_if_its_copy_fails_unforeseen(hook, history, project, monkeypatch):
    def full(edit):
        raise OSError("the disk is full")

    monkeypatch.setattr(copies, "save", full)
    answer = hook("PreToolUse", "Write", {"file_path": str(project / "a"), "content": "new"})
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert (history()[0].state, "disk is full" in history()[0].reason) == ("cancelled", True)


def test_copies_are_private_and_bounded(write, project, monkeypatch):
    monkeypatch.setattr(copies, "_MOST_CALLS", 3)
    stale = write(project / "a", "stale")
    [file] = copies.folder().iterdir()
    assert (copies.folder().stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    os.utime(file, (0, time.time() - 31 * 86400))
    calls = [write(project / "a", "fresh")]
    assert not copies.exists(stale, "s1")
    calls += [write(project / "a", str(number)) for number in range(5)]
    assert [edit.call_id for edit in copies.of_chat("s1")] == calls[-3:]

    monkeypatch.setattr(copies, "_MOST_BYTES", 3000)
    (project / "b").write_bytes(random.Random(1).randbytes(2000))
    last = write(project / "b", "small")
    assert [edit.call_id for edit in copies.of_chat("s1")][-1] == last
    assert sum(file.stat().st_size for file in copies.folder().iterdir()) <= 3000


@pytest.mark.parametrize("ledger", ["server"], indirect=True)
def test_an_admin_undoes_a_past_call_in_the_inbox(ledger, write, project, visit):
    notes = project / "notes.txt"
    call = write(notes, "<b>two</b>\n")
    approver = visit(ledger.link())
    approver.goto(f"{ledger.url}/calls/{call}")
    expect(approver.get_by_role("heading", name="Timeline")).to_be_visible()
    expect(approver.get_by_role("link", name="Undo…")).to_have_count(0)
    assert approver.goto(f"{ledger.url}/calls/{call}/undo").status == 403

    page = visit(f"{ledger.url}/signin?code={ledger.token('root', 'admin', 'link')}")
    page.goto(f"{ledger.url}/calls/{call}")
    page.get_by_role("link", name="Undo…").click()
    expect(page.locator("tr.removed")).to_contain_text("<b>two</b>")
    assert accessibility_faults(page) == []
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    page.get_by_role("button", name="Undo the changes to 1 file").click()
    expect(page.get_by_role("status")).to_contain_text("as they were")
    assert notes.read_text() == "one\n"

    notes.write_text("mine\n")
    other_tab.get_by_role("button", name="Undo the changes to 1 file").click()
    expect(other_tab.get_by_role("alert")).to_contain_text("have changed")
    assert notes.read_text() == "mine\n"
    assert json.dumps(ledger.export()).count("call_undone") == 1


@pytest.mark.parametrize(
    "line",
    [
        "sed -i s/one/two/ notes.txt",
        "echo more >> notes.txt && echo new > made.txt",
        "mv notes.txt src",
        "mv src lib",
        "mkdir -p a/b && cp -r src a/b",
    ],
)
def test_a_command_that_names_its_files_is_undone(use, project, command, line):
    (project / "src").mkdir()
    (project / "src/app.py").write_text("x = 1\n")
    before = tree(project)
    call = use("Bash", {"command": line}, lambda: subprocess.run(line, shell=True, check=True))
    assert tree(project) != before
    command("undo", call, "--yes")
    assert tree(project) == before
