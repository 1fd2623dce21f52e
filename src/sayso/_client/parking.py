"""Parked runs, through a server. It takes the agent's name from the token."""

import msgspec

from sayso._contract.parking import Holder, ParkedRun, SavedRun, Status, TakenRun, check_saved

from .transport import RemotePart, id_in_path


class RemoteParking(RemotePart):
    def park(self, agent: str, saved: SavedRun, holder: Holder | None) -> ParkedRun:
        # It is sent once, because a repeat could arrive after the run has gone on.
        body = msgspec.to_builtins(check_saved(saved)) | {"holder": holder}
        return self._transport.send_once(ParkedRun, "POST", "/parked", body)

    def take(self, agent: str, run_id: str, lease: float, limit: int) -> list[TakenRun]:
        body = {"runId": run_id, "lease": lease, "limit": limit}
        return self._transport.post(list[TakenRun], "/parked/take", body, 1)

    def renew(self, holder: Holder, lease: float) -> None:
        body = {"runId": holder.run_id, "lease": lease}
        self._transport.send("POST", f"/parked/{holder.id}/renew", body, retry_for=1)

    def finish(self, holder: Holder, error: str | None) -> None:
        body = {"runId": holder.run_id, "error": error}
        self._transport.send("POST", f"/parked/{holder.id}/finish", body)

    def retry(self, parked_id: str, by: str | None) -> ParkedRun:
        self._transport.check_name(by)
        return self._transport.send_once(
            ParkedRun, "POST", f"/parked/{id_in_path(parked_id)}/retry"
        )

    def discard(self, parked_id: str, by: str | None) -> ParkedRun:
        self._transport.check_name(by)
        return self._transport.send_once(
            ParkedRun, "POST", f"/parked/{id_in_path(parked_id)}/discard"
        )

    def list(self, *, status: Status | None = None, limit: int = 500) -> list[ParkedRun]:
        return self._transport.get(list[ParkedRun], "/parked", status=status, limit=limit)
