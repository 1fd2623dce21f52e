"""Making and lifting pauses. Any approver may pause, and only they or an admin may lift it."""

from sayso._core.errors import Forbidden, InvalidInput, NotFound
from sayso._core.model.call import Pause, State
from sayso._core.rules.pauses import agent_names, check_spelling, describe_pause, tool_names
from sayso._core.values import check_name, check_text

from .access import DECIDERS, Part
from .tables import calls, changelog, pauses, tokens

_RECENT_CALLS = 500  # how many calls a new pause's spelling is checked against


class LocalPauses(Part):
    roles = DECIDERS

    def begin(
        self, agent: str | None, tool: str | None, by: str | None, reason: str | None
    ) -> Pause:
        agent, tool = _glob(agent, "agent"), _glob(tool, "tool")
        name, reason = self.actor.identify(by).name, check_text(reason, "reason")
        if agent or tool:
            self._check_names(agent, tool)
        with self.database.write() as writing:
            pause = Pause(
                agent=agent,
                tool=tool,
                tenant=self.actor.tenant,
                all_tenants=self.actor.sees_all,
                by=name,
                reason=reason,
                created_at=writing.now(),
            )
            return pauses.begin(writing, pause)

    def lift(
        self, agent: str | None, tool: str | None, by: str | None, made_by: str | None
    ) -> Pause:
        agent, tool = _glob(agent, "agent"), _glob(tool, "tool")
        name = self.actor.identify(by).name
        with self.database.write() as writing:
            writing.lock("pauses")
            found = pauses.on_scope(writing, agent, tool)
            # The operator's pause may be by someone of the same name as one of the tenant's.
            found = {k: p for k, p in found.items() if p.tenant == self.actor.tenant} or found
            chosen = {key: each for key, each in found.items() if each.by == (made_by or name)}
            chosen = chosen or ({} if made_by else found)
            makers = " and ".join(sorted(each.by for each in chosen.values()))
            if any(each.tenant != self.actor.tenant for each in chosen.values()):
                raise Forbidden("Only the server's operator may lift that pause.")
            if not all(map(self.may_lift, chosen.values())):
                raise Forbidden(f"Only {makers} or an admin may lift that pause.")
            if len(chosen) > 1:
                raise InvalidInput(f"{makers} each paused this. Say whose pause to lift: --made-by")
            for key in chosen:
                pauses.remove(writing, key)
                changelog.record(
                    writing, "pause_lifted", name, agent=agent, tool=tool, madeBy=makers
                )
        self._release_calls()  # even with nothing to lift, to finish a lift that was interrupted
        if not chosen:
            others = "; ".join(map(describe_pause, self.list()))
            raise NotFound(
                f"No such pause. Paused now: {others}." if others else "Nothing is paused."
            )
        return next(iter(chosen.values()))

    def may_lift(self, pause: Pause) -> bool:
        if self.actor.tenant not in (None, pause.tenant):
            return False
        return self.actor.is_admin or pause.by == self.actor.name

    def list(self) -> list[Pause]:
        with self.database.read() as reading:
            return sorted(pauses.in_force(reading), key=lambda pause: pause.created_at)

    def _check_names(self, agent: str | None, tool: str | None) -> None:
        with self.database.read() as reading:
            recent = calls.newest(reading, self.actor.viewer, limit=_RECENT_CALLS)
            agents = {each.name for each in tokens.all_live(reading) if each.role == "agent"}
        check_spelling(agent, agents.union(*map(agent_names, recent)), "agent")
        check_spelling(tool, {name for call in recent for name in tool_names(call)}, "tool")

    def _release_calls(self) -> None:
        with self.database.read() as reading:
            approved = calls.newest(reading, state=State.APPROVED, limit=None)
        for call in approved:
            if call.pause:
                self.database.update(call.id, pauses.apply)


def _glob(text: str | None, what: str) -> str | None:
    return None if text is None else check_name(text, what).strip()
