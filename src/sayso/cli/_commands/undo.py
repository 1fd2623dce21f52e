"""`sayso undo`, which puts back the files that a coding agent's edits changed."""

import sys
from argparse import Namespace
from datetime import UTC, datetime

from sayso._core.errors import InvalidInput, NotFound
from sayso._core.model.previews import DiffPreview, read_preview
from sayso._system.terminal import SHORT_ID
from sayso._undo import copies
from sayso._undo.copies import KEPT_DAYS, Edit
from sayso._undo.restore import Plan, carry_out, plan_undo
from sayso.cli._display.output import clock, count, paint, print_json, report_list
from sayso.cli._display.previews import file_rows
from sayso.cli._display.prompts import confirm
from sayso.cli.command import Flag, OneOf, command, switch
from sayso.cli.ledger import find_call_id, open_ledger

_LISTED = 20
_WHERE = f"Sayso keeps copies for {KEPT_DAYS} days, on the machine where the agent ran."


@command(
    "undo",
    "put back the files that a coding agent's edits changed",
    OneOf(
        Flag("id", nargs="?", help="the call (without one, list the latest edits)"),
        Flag("--chat", help="undo every edit of this chat"),
    ),
    switch("-y", "--yes", help="don't ask first"),
)
def undo(options: Namespace) -> int:
    if options.id is None and options.chat is None:
        _list_edits(options)
        return 0
    plan = plan_undo(_chosen_edits(options))
    if plan.restores and not options.json:
        _show(plan)
    if plan.restores and not options.yes and not _confirmed(plan, options):
        print("Nothing was changed.")
        return 1
    done = carry_out(plan)
    _report(done, options)
    return 1 if done.skipped else 0


def _list_edits(options: Namespace) -> None:
    edits = copies.latest(_LISTED)
    values = [
        {"callId": edit.call_id, "chatId": edit.chat, "summary": edit.summary} for edit in edits
    ]
    rows = [
        (
            clock(datetime.fromtimestamp(edit.kept_at, UTC)),
            edit.call_id[:SHORT_ID],
            edit.chat or "-",
            edit.summary,
        )
        for edit in edits
    ]
    report_list(
        options, values, "TIME  ID  CHAT  CALL", rows, f"There are no edits to undo. {_WHERE}"
    )


def _chosen_edits(options: Namespace) -> list[Edit]:
    if options.chat is not None:
        if edits := copies.of_chat(options.chat):
            return edits
        raise NotFound(f"The chat {options.chat!r} has no edits to undo. {_WHERE} Try: sayso undo")
    with open_ledger(options) as ledger:
        call = ledger.calls.get(find_call_id(ledger, options.id))
    if edit := copies.load(call.id, call.chat_id):
        return [edit]
    raise NotFound(f"Call {call.id[:SHORT_ID]} has no edits to undo. {_WHERE}")


def _show(plan: Plan) -> None:
    preview = read_preview(plan.preview() or {})
    assert isinstance(preview, DiffPreview)
    for file in preview.files:
        print(*file_rows(file), sep="\n")
    for restore in plan.restores[len(preview.files) :]:
        verb = "Delete" if restore.then is None else "Restore"
        print(f"  {paint(f'{verb} {restore.path}', 'bold')}")


def _confirmed(plan: Plan, options: Namespace) -> bool:
    if options.json or not sys.stdin.isatty():
        raise InvalidInput("Nothing was changed, since Sayso can't ask you here. Add --yes.")
    return confirm(f"Undo the changes to {count(len(plan.restores), 'file')}?")


def _report(done: Plan, options: Namespace) -> None:
    if options.json:
        skipped = [{"path": str(path), "reason": reason} for path, reason in done.skipped]
        print_json({"restored": [str(each.path) for each in done.restores], "skipped": skipped})
        return
    if done.restores:
        print(f"Undid the changes to {count(len(done.restores), 'file')}.")
    elif not done.skipped:
        print("There is nothing to undo: the files are as they were.")
    for path, reason in done.skipped:
        print(paint(f"Left {path} alone: {reason}.", "yellow"))
