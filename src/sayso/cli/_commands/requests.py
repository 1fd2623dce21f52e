"""The commands on requests and calls: listing, showing, deciding, settling and reconsidering."""

import sys
from argparse import Namespace

from msgspec import UNSET

from sayso._contract.ledger import Ledger
from sayso._contract.views import DecisionResults, as_decided, call_view, decision_result
from sayso._core.errors import Error, InvalidInput
from sayso._core.model.call import Call, Request, RequestState, State
from sayso._core.model.commands import Approve, Deny, SendBack, Vote
from sayso._core.rules.rulings import describe_needs
from sayso._core.values import Arguments
from sayso._system.terminal import SHORT_ID, visible
from sayso._system.typed_values import read_argument, read_json, read_payload
from sayso.cli._display.cards import always_means, as_json, call_card, request_card
from sayso.cli._display.output import (
    count,
    of_tenant,
    paint,
    print_json,
    report,
    report_list,
    time_left,
)
from sayso.cli.command import (
    BY,
    ID,
    ONLY_CHAT,
    REASON,
    TENANT,
    Flag,
    OneOf,
    command,
    repeated,
    switch,
)
from sayso.cli.ledger import find, find_call_id, ledger_command, open_ledger

from .pauses import print_pauses

_IDS = Flag("ids", nargs="+", metavar="ID")


@command(
    "list",
    "list the requests that wait for a person",
    ONLY_CHAT,
    switch("--mine", help="only those that your approval would bring closer"),
    BY,
    TENANT,
)
def list_pending(options: Namespace) -> None:
    if options.by is not None and not options.mine:
        raise InvalidInput("--by goes with --mine.")
    with open_ledger(options) as ledger:
        if options.mine:
            pending = ledger.requests.waiting_for(options.by, chat=options.chat)
        else:
            pending = ledger.requests.list(chat=options.chat)
        rows = [
            (r.id[:SHORT_ID], time_left(r.expires_at), of_tenant(r.agent, r.tenant), headline(r))
            for r in pending
        ]
        none = f"Nothing is waiting for {'you' if options.mine else 'a decision'}."
        report_list(options, pending, "ID  EXPIRES  AGENT  CALL", rows, none)
        if options.json:
            return
        print_pauses(ledger.pauses.list())
        for state, what in (
            (State.APPROVED, "approved, but not run yet"),
            (State.UNKNOWN, "with an unknown outcome to settle"),
        ):
            if calls := ledger.calls.list(state=state, chat=options.chat):
                many = count(len(calls), "call") if len(calls) < 100 else "100 or more calls"
                print(paint(f"{many} {what}: sayso log --state {state}", "yellow"))


def headline(request: Request) -> str:
    return f"{request.name} asks: {request.message}" if request.message else request.summary


@ledger_command("show", "show a request or a call in full", ID)
def show(ledger: Ledger, options: Namespace) -> None:
    found = find(ledger, options.id)
    if options.json:
        print_json(found if isinstance(found, Request) else call_view(found))
    elif isinstance(found, Call):
        print(*call_card(found, ledger.calls.receipt(found.id)["events"]), sep="\n")
        if found.waiting_for_worker:
            print(paint(_no_worker(found), "yellow"))
    else:
        call = ledger.calls.get(found.call_id)
        print(*request_card(as_decided(found, call)), sep="\n")
        if next_step := _next_step(found, call):
            print(f"\n{next_step}")


def _no_worker(call: Call) -> str:
    return (
        f"Waiting for a worker that has {call.name}, as agent {call.agent}. "
        "Start one: sayso worker MODULE:GATE"
    )


def _next_step(request: Request, call: Call) -> str:
    short = request.id[:SHORT_ID]
    if request.state is RequestState.PENDING:
        change = " [--set NAME=VALUE]" if request.editable else ""
        change += "" if request.payload_schema is None else " [--payload JSON]"
        change += " [--always]" if request.explanation and request.explanation.always else ""
        return (
            f"sayso approve {short}{change}  |  sayso deny {short} [--reason TEXT]\n"
            f"To ask for another attempt: sayso send-back {short} --reason TEXT"
        )
    if call.request and call.request.id != request.id:
        return f"The call has a newer request: sayso show {call.request.id[:SHORT_ID]}"
    if call.waiting_for_worker:
        return paint(_no_worker(call), "yellow")
    return f"The call is now {call.state}: sayso show {call.id[:SHORT_ID]}"


@ledger_command(
    "approve",
    "approve requests, or one with edits",
    _IDS,
    repeated(
        "--set",
        "NAME=VALUE",
        "change an argument, keeping its type (NAME:=JSON for any JSON value)",
    ),
    Flag("--payload", metavar="JSON", help="the answer that the tool asks for"),
    switch("--always", help="also let this kind of call pass from now on, in this project"),
    REASON,
    BY,
)
def approve(ledger: Ledger, options: Namespace) -> int:
    if len(options.ids) > 1:
        if options.set or options.payload is not None or options.always:
            raise InvalidInput("--set, --payload and --always go with one id. Nothing was decided.")
        return _decide(ledger, Approve(by=options.by, reason=options.reason), options)
    request = ledger.requests.get(options.ids[0])
    edits, payload = read_edits(request, options.set), UNSET
    if options.payload is not None:
        payload = read_payload(request, "--payload", options.payload)
    if options.always and request.state is RequestState.PENDING and not edits:
        print(visible(always_means(request)), file=sys.stderr if options.json else sys.stdout)
    vote = Approve(
        by=options.by,
        reason=options.reason,
        arguments=edits,
        payload=payload,
        always=options.always,
    )
    _confirm(ledger, ledger.requests.decide(request.id, vote), options)
    return 0


@ledger_command("deny", "deny requests", _IDS, REASON, BY)
def deny(ledger: Ledger, options: Namespace) -> int:
    return _decide(ledger, Deny(by=options.by, reason=options.reason), options)


@ledger_command(
    "send-back",
    "ask the agent to revise a call and try again",
    _IDS,
    Flag("--reason", metavar="TEXT", required=True, help="what the agent should change"),
    BY,
)
def send_back(ledger: Ledger, options: Namespace) -> int:
    return _decide(ledger, SendBack(by=options.by, reason=options.reason), options)


def _decide(ledger: Ledger, vote: Vote, options: Namespace) -> int:
    """Give each listed request the same vote. The status is 1 if any of them was refused."""
    if len(options.ids) == 1:
        _confirm(ledger, ledger.requests.decide(options.ids[0], vote), options)
        return 0
    results = ledger.requests.decide_many([(each, vote) for each in options.ids])
    if options.json:
        print_json(DecisionResults(results=list(map(decision_result, options.ids, results))))
    else:
        for given, result in zip(options.ids, results, strict=True):
            if isinstance(result, Request):
                print(visible(confirmation(result, result.arguments)))
            else:
                print(visible(f"Not decided, {given}: {result}"), file=sys.stderr)
    return int(any(isinstance(result, Error) for result in results))


def _confirm(ledger: Ledger, request: Request, options: Namespace) -> None:
    if options.json:
        print_json(request)
    else:
        print(visible(confirmation(request, ledger.calls.get(request.call_id).arguments)))


def confirmation(request: Request, arguments: Arguments) -> str:
    """What a vote did. `arguments` are the call's, after any edit."""
    short, decision = request.id[:SHORT_ID], request.decisions[-1]
    if request.state is RequestState.PENDING:
        needs = describe_needs(request.requirements)
        return f"Your approval of {short} is counted. In all, it needs {needs}."
    if request.state is RequestState.DENIED:
        return f"{request.outcome.capitalize()} {short}: {headline(request)}"
    if decision.edited:
        edits = ", ".join(f"{name}={as_json(arguments.get(name))}" for name in decision.edited)
        return f"Approved {short} with your edit: {request.name} with {edits}"
    answer = "" if request.payload_schema is None else f" Answer: {as_json(decision.payload)}"
    return f"Approved {short}: {headline(request)}{answer}"


@ledger_command(
    "settle",
    "say whether a call with an unknown outcome ran",
    ID,
    OneOf(
        switch("--ran", help="it took effect"),
        Flag("--not-ran", "--not-run", dest="ran", action="store_false", help="it did not"),
        required=True,
    ),
    REASON,
    BY,
)
def settle(ledger: Ledger, options: Namespace) -> None:
    call_id = find_call_id(ledger, options.id)
    call = ledger.calls.settle(call_id, options.ran, options.by, options.reason)
    finding = "took effect" if options.ran else "did not take effect"
    report(options, call_view(call), f"Settled {call.id[:SHORT_ID]}: {call.name} {finding}.")


@ledger_command("reconsider", "let an often denied call ask again", ID, BY)
def reconsider(ledger: Ledger, options: Namespace) -> None:
    call_id = find_call_id(ledger, options.id)
    ledger.calls.reconsider(call_id, options.by)
    text = f"The next call like {call_id[:SHORT_ID]} will be asked about."
    report(options, {"callId": call_id}, text)


def read_edits(request: Request, assignments: list[str]) -> Arguments:
    """The edit that `--set` flags describe."""
    edits: Arguments = {}
    for assignment in assignments:
        target, equals, text = assignment.partition("=")
        name = target.removesuffix(":")
        if not equals or not name:
            raise InvalidInput(f"--set takes NAME=VALUE, as in amount=900, not {assignment!r}.")
        if name in edits:
            raise InvalidInput(f"--set names {name!r} twice. Give it once.")
        is_json = name != target  # NAME:=JSON
        edits[name] = read_json(name, text) if is_json else read_argument(request, name, text)
    return edits
