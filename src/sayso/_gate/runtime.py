"""`GateRuntime`: the one interface through which a tool call enters Sayso.

`Gate`, the adapters, the MCP gateway, the hooks, the chat formats, Temporal, the worker and
`sayso run` all describe their tool as a `Tool`, and then call a method here.

- `run`, `submit`, `propose` and `resume` each do one whole step.
- `runner` is for a caller that takes several steps itself, with the tool running in this process.
- `forwarder` is the same for a tool that someone else executes.

A method that returns a `Flow` does nothing until it is given to `run_sync` or `run_async`.
"""

import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from sayso._connect import connect, is_server, ledger_url
from sayso._core.durations import Duration, seconds
from sayso._core.errors import Conflict, InvalidInput, NotFound, suggest
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Definition, Request, State
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._core.values import Arguments, check_name, truncate
from sayso._policy.file.source import rule_warnings
from sayso._system.settings import env

from .flow import Flow, query
from .leases import LeaseKeeper
from .outcome import Outcome
from .parking import ParkedRuns
from .running.runner import CallRunner, Tools, withdraw
from .running.waiting import warn
from .shared import Scope as Scope
from .tools.source import is_redefinition
from .tools.tool import Tool


class GateRuntime:
    """An agent's connection to a ledger, and its registered tools.

    Where a method takes `tools`, that is the call's tool or a function that finds it by name. The
    default is the registry. `wait` is in seconds, and None waits as long as the request lives.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        policy: str | os.PathLike[str] | None = None,
        agent: str | None = None,
        token: str | None = None,
        tenant: str | None = None,
        wait: Duration | None = None,
        lease: Duration = 30,
    ) -> None:
        self.wait = wait_seconds(wait)  # for direct calls, and for adapters that don't pause
        self.agent = check_name(agent or env("SAYSO_AGENT") or "default", "agent")
        lease = seconds(lease, "lease")
        self.url = ledger_url(url)
        self.is_remote = is_server(self.url)
        self.ledger = connect(self.url, policy=policy, token=token).within(tenant)
        self.leases = LeaseKeeper(self.ledger, lease)
        self.scope = ContextVar("sayso_scope", default=Scope())  # noqa: B039 (a tuple)
        self.parked = ParkedRuns(self)
        self.tools: dict[str, Tool] = {}
        self.functions: dict[str, Callable[..., Any]] = {}  # the function behind each `gate.tool`

    def register(self, tool: Tool, function: Callable[..., Any]) -> None:
        """Add a tool.

        A name can't be reused, as a resumed call could then run the wrong function.
        """
        if not is_redefinition(self.functions.get(tool.name, function), function):
            raise InvalidInput(
                f"This gate has another tool called {tool.name!r}. Give each its own name=."
            )
        self.tools[tool.name], self.functions[tool.name] = tool, function
        for warning in rule_warnings(self.ledger.policy_source, None, [tool.name], complete=False):
            warn(warning)

    def find_tool(self, name: str) -> Tool:
        if name not in self.tools:
            raise NotFound(
                f"this gate has no tool {truncate(name, 80)!r}. {suggest(name, self.tools)}"
            )
        return self.tools[name]

    def runner(
        self,
        tools: Tools | None = None,
        wait: float | None = 0,
        *,
        match_retry: bool = False,
        withdraws: bool = False,
    ) -> CallRunner:
        """A runner for one call whose tool runs in this process.

        With `match_retry`, the call joins an identical held call whose outcome nobody collected.
        A caller that can't come back later passes `withdraws`, so that it leaves no open request.
        """
        tools = tools or self.find_tool
        return CallRunner(self, tools, wait, match_retry=match_retry, withdraws=withdraws)

    def forwarder(
        self,
        tools: Tools,
        wait: float | None = 0,
        *,
        report_within: float,
        match_retry: bool = False,
        withdraws: bool = False,
        run_id: str | None = None,
    ) -> CallRunner:
        """A runner for one call that someone else executes, such as a provider or a coding agent.

        Its claim spends the approval without entering the tool. If the executor does not report
        within `report_within` seconds, the outcome is unknown.
        """
        return CallRunner(
            self,
            tools,
            wait,
            match_retry=match_retry,
            withdraws=withdraws,
            report_within=report_within,
            run_id=run_id,
        )

    def run(
        self,
        name: str,
        args: Any,
        key: str | None,
        scope: Scope,
        wait: float | None,
        *,
        match_retry: bool = False,
    ) -> Flow[Outcome]:
        """Propose a call of a registered tool, and run it if it may run within `wait`."""
        runner = self.runner(wait=wait, match_retry=match_retry)
        outcome = yield from runner.run(*checked_call(name, args, key), scope)
        if match_retry:
            yield from runner.collect(outcome)
        return outcome

    def propose(
        self, name: str, args: Any, key: str, scope: Scope, tools: Tools | None = None
    ) -> Flow[Call]:
        """Record a call without starting it, even if the policy allows it."""
        return self.runner(tools).propose(name, args, key, scope, claims=False)

    def resume(self, call_id: str, wait: float | None) -> Flow[Outcome]:
        """Continue a call of a registered tool, and run it if it is approved within `wait`."""
        runner = self.runner(wait=wait)
        call = yield from query(self.ledger.within(self.scope.get().tenant).calls.get, call_id)
        outcome = yield from runner.resume(call)
        if call.waiter:
            yield from runner.collect(outcome)
        return outcome

    def submit(
        self, name: str, args: Any, key: str | None, scope: Scope, wait: float | None
    ) -> Flow[Outcome]:
        """Propose a call for a worker to run, and wait up to `wait` for its outcome."""
        runner = self.runner(wait=wait)
        call = yield from runner.propose(
            *checked_call(name, args, key), scope, claims=False, submitted=True
        )
        if not call.submitted:
            if call.state in WAITING:
                raise Conflict(
                    f"The key {key!r} belongs to call {call.id}, which was not submitted, so no "
                    "worker would run it. Resume that call, or cancel it and submit under a new "
                    "key."
                )
            return Outcome(call)
        if call.state is State.APPROVED:  # only `get` says whether any worker has the tool
            call = yield from query(self.ledger.calls.get, call.id)
        return (yield from runner.resume(call))

    def run_submitted(self, call: Call) -> Flow[Outcome]:
        """Run a submitted call. Only a worker does this: every other caller waits for it."""
        return CallRunner(self, self.find_tool, 0, is_worker=True).resume(call)

    def withdraw(self, call: Call, reason: str) -> Call:
        """Cancel a call, unless it has started or ended."""
        return withdraw(self.ledger, call, reason)

    def find_call(
        self,
        name: str,
        server: str | None,
        definition: Definition,
        sent: Arguments,
        key: str | None,
        scope: Scope,
    ) -> Call | None:
        """The call that was made under `key` with these arguments, if any.

        The ledger compares them, since only it can tell secret values apart. `definition` says
        which arguments are secret.
        """
        probe = Proposal(
            name=name,
            server=server,
            sent=sent,
            review=ToolChecks(arguments=sent, definition=definition),
            agent=self.agent,
            tenant=scope.tenant,
            user=scope.user,
            chat_id=scope.chat,
            key=key,
        )
        return self.ledger.calls.find(probe)

    def owns(self, call: Call) -> bool:
        """Whether this agent made a call. A server shows a token only its own agent's calls."""
        return self.is_remote or call.agent == self.agent

    def is_in_tenant(self, record: Call | Request, scope: Scope) -> bool:
        """Whether a record is of the scope's tenant or, if the scope names none, the token's."""
        return record.tenant == (scope.tenant or (record.tenant and self.ledger.tenant))

    def pending(self, scope: Scope, limit: int | None = None) -> list[Request]:
        """The pending requests of a scope's tenant, user and chat, as far as it names them."""
        requests = self.ledger.within(scope.tenant).requests
        if scope.user is None:
            return requests.list(chat=scope.chat, limit=limit)
        found = (each for each in requests.list(chat=scope.chat) if each.user == scope.user)
        return [each for each in found if self.is_in_tenant(each, scope)][:limit]

    def close(self) -> None:
        self.leases.flush()
        self.ledger.close()


def wait_seconds(wait: Duration | None) -> float | None:
    return None if wait is None else seconds(wait, "wait", zero=True)


def checked_call(name: str, args: Any, key: str | None) -> tuple[str, Any, str | None]:
    """A call's name, arguments and key as a user gave them. Raises `InvalidInput`."""
    key = None if key is None else check_name(key, "key")
    return check_name(name, "A tool's name"), {} if args is None else args, key
