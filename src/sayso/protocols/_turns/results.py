"""Writing the state of a call into a history."""

import json

from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Call, State
from sayso._core.wording import for_model
from sayso.protocols._validation import Json

from .chat import model_id
from .history import ToolUse, denied_output, error_output, request_part, value_output
from .toolbox import runs_at_provider

_NO_RECORD = "was not run here: this chat has no record of that call with these arguments"


def write_call(use: ToolUse, call: Call) -> None:
    """Write the ledger's state of a call into the history, in place of what the client said."""
    use.is_provider_run, use.result = runs_at_provider(call), None
    if use.is_provider_run and call.state is State.FORWARDED:
        if use.is_handed_over:
            use.answer(model_id(use.id), True)
        else:  # the provider may have had the yes already, and a second could run it again
            use.finish(_unreported(call))
    elif call.state is State.PENDING:
        assert call.request
        if not use.is_provider_run:
            use.part = use.part | {"input": call.request.arguments}  # show what would run
        use.requests.setdefault(call.request.id, request_part(call.request.id, use.id))
        use.responses.pop(call.request.id, None)  # the request is still open, so ask again
    elif call.state not in WAITING and call.state not in EXECUTING:
        _write_ended(use, call)


def _write_ended(use: ToolUse, call: Call) -> None:
    text = for_model.for_model(call)
    if use.is_provider_run and call.started_at is None:
        reason = for_model.denial_reason(call) if call.state is State.DENIED else text
        use.answer(model_id(use.id), False, reason)
    elif call.state is State.DENIED:
        use.finish(denied_output(text))
    elif call.state is not State.SUCCEEDED:
        use.finish(error_output(text))
    elif call.result is None or for_model.edit_notice(call):
        use.finish(value_output(text))
    else:
        use.finish(value_output(json.loads(call.result)))


def write_abandoned(use: ToolUse) -> None:
    """Give a result to a call from an earlier reply that never got one."""
    call = use.call
    if call is None:
        # Only recent calls are looked up, so this can't say that it did not run.
        write_unmatched(use, "has no result: this chat has no recent record of it")
        return
    use.is_provider_run = runs_at_provider(call)
    if call.state in EXECUTING:  # never send a second yes after the model has moved on
        use.finish(_unreported(call))
    else:
        _write_ended(use, call)


def _unreported(call: Call) -> Json:
    return error_output(
        f"{call.name} started, and has not reported. It may have run. Do not call it again."
    )


def write_unmatched(use: ToolUse, why: str = _NO_RECORD) -> None:
    """Give an error to a call that is not in the ledger. No provider is sent its approval parts."""
    requests, responses = use.requests, use.responses
    text = f"{use.name} {why}."
    use.finish(denied_output(text) if use.denial else error_output(text))
    use.is_provider_run, use.requests, use.responses = False, requests, responses
