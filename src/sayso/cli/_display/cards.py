"""A request or a call, in full, as lines for a terminal."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sayso._core.model.background import Background
from sayso._core.model.call import Call, Request, RequestState, State
from sayso._core.model.decision import Decision, past_tense
from sayso._core.model.previews import Details, DiffPreview, TablePreview, TextPreview, read_preview
from sayso._core.model.targets import CallExplanation
from sayso._core.rules.rulings import describe_needs
from sayso._core.schemas import types_of
from sayso._core.values import Arguments, changed_names, truncate
from sayso._core.wording.sent_back import change_of, note_of
from sayso._core.wording.summary import summary_of
from sayso._previews.text import changes_since, is_command_line
from sayso._system.terminal import SHORT_ID, visible

from .output import STATE_STYLES, clock, pad, paint, time_left, width
from .previews import command_rows, cut_rows, diff_rows, file_rows, table_rows


def request_card(request: Request) -> Iterator[str]:
    """The lines that show a request: first what will run, and then why it is held."""
    yield paint(request.summary, "bold")
    for change in request.changes:
        yield paint(f"! Asked again: {change}", "yellow")
    if request.sent_back:
        yield paint(f"! {note_of(request.sent_back)}", "yellow")
        if change := change_of(request.sent_back):
            yield paint(f"! {change}", "yellow")
    for earlier in request.earlier:
        states = {State.DENIED: f"was denied by {earlier.by}", State.PENDING: "is also pending"}
        what = states.get(earlier.state, "has an unknown outcome, and may have run")
        reason = f": {earlier.reason}" if earlier.reason else ""
        yield paint(f"! An identical call ({earlier.call_id[:SHORT_ID]}) {what}{reason}", "yellow")
    for similar in request.similar:
        reason = f". Reason: {similar.reason}" if similar.reason else ""
        text = f"! A similar call was denied by {similar.by}: {similar.summary}{reason}"
        yield paint(text, "yellow")
    if request.message:
        yield from _section("The tool has started, and asks")
        yield from _block(request.message, "  ")
        yield from _labelled("About", request.metadata)
        if request.payload_schema is not None:
            yield from _section("The answer it wants (its payload)")
            yield from _payload(request)
    if request.explanation:
        yield from _explanation(request.explanation, request.state is RequestState.PENDING)
    if request.details:
        yield from _preview(request, request.details)
    yield from _section(f"Arguments of {tool_name(request)}")
    yield from _members(request.arguments, request.arguments_before)
    yield from _background(request.background)
    yield ""
    state = request.outcome
    if request.state is RequestState.PENDING:
        state += f", expires in {time_left(request.expires_at)}"
    yield from _facts(
        ("Request", f"{request.id} ({state})"),
        ("Call", request.call_id),
        ("From", _source(request)),
        # A hook's description is the folder that the tool runs in, which is worth showing.
        ("Tool", (request.description or "") if request.origin == "hook" else ""),
        ("Held as", request.reason),
        ("Needs", describe_needs(request.requirements)),
        *(("Decision", _decision(decision)) for decision in request.decisions),
    )


def always_means(request: Request) -> str:
    """What answering "always" to this request would do."""
    explanation = request.explanation or CallExplanation(once="it has no kind. See sayso grant")
    return explanation.always or f"This is approved only once, because {explanation.once}."


def _explanation(explanation: CallExplanation, is_pending: bool) -> Iterator[str]:
    if explanation.parts:
        yield from _section("What it does")
    for part in explanation.parts:
        text = visible(truncate(part.text.partition("\n")[0], 100))
        if part.asks:
            yield f"  {paint('asks', 'yellow')}    {text}"
            yield f"          {paint(part.why, 'red' if part.does == 'irreversible' else 'yellow')}"
        else:
            yield paint(f"  passes  {text}", "dim")
    if explanation.always and is_pending:
        yield from _section('If you answer "always"')
        yield f"  {visible(explanation.always)}"


def call_card(call: Call, events: list[str]) -> Iterator[str]:
    yield paint(summary_of(call), "bold")
    if pause := call.pause:
        reason = f": {pause.reason}" if pause.reason else ""
        yield paint(f"! Held by a pause ({pause.by}{reason})", "yellow")
    yield from _section(f"Arguments of {tool_name(call)}")
    yield from _members(call.arguments, call.original_arguments)
    yield from _background(call.background)
    yield ""
    yield from _facts(
        ("Call", f"{call.id} ({call.state.value})"),
        ("Request", call.request.id if call.request else ""),
        ("From", _source(call)),
        ("Guards", ", ".join(f"{guard.name} ({guard.version})" for guard in call.guards)),
        ("Policy", call.ruling.policy_version or ""),
    )
    yield from _section("Timeline")
    for event in map(json.loads, events):
        data = event["data"]
        notes = [f"by {data['by']}"] if "by" in data else []
        if data.get("decision", {}).get("verdict") == "revise":
            notes.append("who sent it back")
        if edited := data.get("decision", {}).get("edited"):
            notes.append(f"who edited {', '.join(edited)}")
        texts = data.get("changes") or [data.get("message") or data.get("reason")]
        if event["type"].startswith("step"):
            texts = [data["name"]]
        notes += [f"({text})" for text in texts if text]
        kind = paint(pad(event["type"].replace("_", " "), 10), STATE_STYLES.get(event["type"]))
        at = paint(clock(datetime.fromisoformat(event["at"])), "dim")
        yield f"  {at}  {kind} {visible(' '.join(notes))}".rstrip()


def tool_name(subject: Request | Call) -> str:
    return f"{subject.name} on {subject.server}" if subject.server else subject.name


def as_json(value: Any) -> str:
    return visible(json.dumps(value, ensure_ascii=False))


def _source(subject: Request | Call) -> str:
    user = f" for {subject.user}" if subject.user else ""
    user += f" of {subject.tenant}" if subject.tenant else ""
    chat = f", in chat {subject.chat_id}" if subject.chat_id else ""
    return f"agent {' > '.join((subject.agent, *subject.agent_path))}{user}{chat}"


def _decision(decision: Decision) -> str:
    verb = past_tense(decision.verdict)
    edited = f", who edited {', '.join(decision.edited)}" if decision.edited else ""
    payload = "" if decision.payload is None else f", with {as_json(decision.payload)}"
    reason = f": {decision.reason}" if decision.reason else ""
    by = decision.by
    if decision.grant:
        by = f"a grant of {by} ({decision.grant[:SHORT_ID]})"
    return f"{verb} by {by}{edited}{payload} at {clock(decision.decided_at)}{reason}"


def _background(background: Background | None) -> Iterator[str]:
    if background:
        yield from _labelled("Context, from the application", background.context or None)
        yield from _labelled("What the model said, which may not be true", background.model_said)


def _section(title: str) -> Iterator[str]:
    yield ""
    yield paint(title, "dim")


def _labelled(title: str, value: Any) -> Iterator[str]:
    if value is not None:
        yield from _section(title)
        yield from _value(value, "  ")


def _facts(*facts: tuple[str, str]) -> Iterator[str]:
    for name, text in facts:
        if text:
            yield f"{paint(pad(name, 9), 'dim')}{visible(text)}"


def _preview(request: Request, details: Details) -> Iterator[str]:
    for title, lines in changes_since(request):
        yield ""
        yield paint(f"! {title}", "yellow")
        yield from diff_rows(lines)
    preview = read_preview(details)
    yield from _section("Preview")
    if isinstance(preview, DiffPreview):
        for file in preview.files:
            yield from file_rows(file)
    elif isinstance(preview, TablePreview):
        yield from table_rows(preview)
    else:
        yield from _value(preview.text if isinstance(preview, TextPreview) else preview.value, "  ")
    yield from cut_rows(preview.cut)


def _payload(request: Request) -> Iterator[str]:
    root = request.payload_schema or {}
    properties = root.get("properties")
    if not isinstance(properties, dict) or not isinstance(request.payload, dict) or not properties:
        yield from _value(request.payload, "  ")
        return
    if request.payload:
        yield from _members(request.payload)
    for name, schema in properties.items():
        if name not in request.payload:
            wanted = " or ".join(sorted(types_of(schema, root))) or "value"
            yield f"  {paint(name, 'cyan')}  {paint(f'<{wanted}>', 'dim')}"


def _members(members: Arguments, before: Arguments | None = None) -> Iterator[str]:
    if not members:
        yield paint("  (none)", "dim")
    changed = [] if before is None else changed_names(before, members)
    size = min(24, max((width(visible(name)) for name in members), default=0))
    for name, value in members.items():
        title = f"  {paint(pad(visible(name), size), 'cyan')}"
        was = ""
        if before is not None and name in changed:
            note = f"  (was {as_json(before[name])})" if name in before else "  (new)"
            was = paint(note, "yellow")
        if name == "command" and is_command_line(value):
            yield title + was
            yield from command_rows(value)
        elif _needs_own_lines(value):
            yield title + was
            yield from _value(value, "    ")
        else:
            yield f"{title}  {as_json(value)}{was}"


def _needs_own_lines(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" in value
    return isinstance(value, dict | list) and len(json.dumps(value)) > 70


def _value(value: Any, indent: str) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield from _block(value, indent)
    elif isinstance(value, dict) and value and indent == "  ":
        yield from _members(value)
    else:
        for line in json.dumps(value, ensure_ascii=False, indent=2).split("\n"):
            yield indent + visible(line)


def _block(text: str, indent: str) -> Iterator[str]:
    """Untrusted text with a bar before each line, so that no line can pose as Sayso's own."""
    bar = paint("│", "dim")
    for line in text.split("\n"):
        yield f"{indent}{bar} {visible(line)}"
