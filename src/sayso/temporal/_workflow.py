"""The workflow's side: one activity, which Temporal retries for as long as the call is held.

A retry adds nothing to the workflow's history, and no worker is occupied between two tries.

The history keeps an activity's input, and only the tool's worker knows which arguments are secret.
So the activity fetches the arguments with a query, which the history does not keep.
"""

import asyncio
import itertools
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

# Histories hold these names and the fields below, so changing one would break replays.
RUN, WITHDRAW, ARGUMENTS = "sayso.run", "sayso.withdraw", "sayso.arguments"
LARGEST_PAYLOAD = 1_900_000  # bytes, within Temporal's limit of 2 MB

_SECOND = timedelta(seconds=1)
_NO_LIMIT = timedelta(days=3650)  # heartbeats tell whether a tool is still running


@dataclass(frozen=True)
class Intent:
    """The input of the activity, which checks the types itself.

    If Temporal checked them, it would retry a decoding failure for ever.
    """

    name: Any
    args: Any
    key: Any
    chat: Any
    user: Any = None
    tenant: Any = None
    ticket: int | None = None  # the key with which to query the real `args`


class _Arguments:
    """The arguments of one workflow's open calls."""

    def __init__(self) -> None:
        self.open: dict[int, RawValue] = {}
        self._tickets = itertools.count(1)

    @classmethod
    def of_this_workflow(cls) -> "_Arguments":
        if workflow.get_query_handler(ARGUMENTS) is None:
            workflow.set_query_handler(ARGUMENTS, cls().answer)
        handler: Any = workflow.get_query_handler(ARGUMENTS)
        arguments: _Arguments = handler.__self__
        return arguments

    def keep(self, args: object) -> int:
        payload = workflow.payload_converter().to_payload(args)
        if payload.ByteSize() > LARGEST_PAYLOAD:
            message = "The arguments are over Temporal's limit of 2 MB. Pass a reference instead."
            raise ApplicationError(message, type="InvalidInput", non_retryable=True)
        ticket = next(self._tickets)
        self.open[ticket] = RawValue(payload)
        return ticket

    def answer(self, ticket: int) -> RawValue:
        return self.open[ticket]


@dataclass(frozen=True)
class Outcome:
    """How a call ended. `message` is the text to give a model."""

    state: str
    call_id: str
    message: str
    result: Any = None
    error: str | None = None  # the name of Sayso's error for this state

    @property
    def value(self) -> Any:
        """The tool's result, as JSON data.

        If the call did not succeed, this raises an `ApplicationError`, which fails the workflow.
        """
        if self.error:
            raise ApplicationError(self.message, self.call_id, type=self.error, non_retryable=True)
        return self.result


async def run(
    name: str,
    args: dict[str, Any] | str | None = None,
    *,
    key: str | None = None,
    chat: str | None = None,
    user: str | None = None,
    tenant: str | None = None,
    task_queue: str | None = None,
    poll: float | timedelta = 30,
    heartbeat_timeout: float | timedelta = 30,
) -> Outcome:
    """Make a gated call from a workflow, and return its outcome once it is over.

    `chat` defaults to the workflow's id. Sayso checks a held call less and less often, but at least
    once in each `poll`. If a worker is silent for `heartbeat_timeout`, another takes over.
    """
    longest, silence = _duration(poll, "poll"), _duration(heartbeat_timeout, "heartbeat_timeout")
    arguments = _Arguments.of_this_workflow()
    ticket = arguments.keep(args)
    intent = Intent(
        name=name,
        args="(kept out of the history)",  # not JSON, so an older worker runs nothing
        key=str(workflow.uuid4()) if key is None else key,
        chat=workflow.info().workflow_id if chat is None else chat,
        user=user,
        tenant=tenant,
        ticket=ticket,
    )
    options: dict[str, Any] = {
        "task_queue": task_queue,
        "summary": str(name)[:100],
        "retry_policy": RetryPolicy(min(_SECOND, longest), 1.5, longest),
    }
    try:
        outcome: Outcome = await workflow.execute_activity(
            RUN,
            intent,
            result_type=Outcome,
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=silence,
            **options,
        )
    except (ActivityError, asyncio.CancelledError) as error:
        if is_cancelled_exception(error):  # withdraw the request, since nothing would run it
            await workflow.execute_activity(
                WITHDRAW, intent, start_to_close_timeout=120 * _SECOND, **options
            )
        raise
    finally:
        del arguments.open[ticket]
    return outcome


def _duration(given: float | timedelta, what: str) -> timedelta:
    length = timedelta(seconds=given) if isinstance(given, int | float) else given
    if not isinstance(length, timedelta) or length <= timedelta():
        message = f"{what} must be a positive number of seconds or a timedelta, not {given!r}."
        raise ApplicationError(message, type="InvalidInput", non_retryable=True)
    return length
