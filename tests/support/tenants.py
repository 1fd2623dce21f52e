"""A served ledger whose tenants each have an admin `ana`, an agent `bot` and a chat `t1`."""

from contextlib import closing

import httpx2

import sayso
from tests.support.internals import connect


class Tenants:
    def __init__(self, served):
        self.served, self._tokens, self._clients = served, {}, []

    def local(self, tenant=None):
        return closing(connect(self.served.database, judges=False).within(tenant))

    def token(self, tenant, name="ana", role="admin", kind="token"):
        key = (tenant, name, role, kind)
        if key not in self._tokens or kind != "token":
            with self.local(tenant) as ledger:
                self._tokens[key] = ledger.tokens.create(name, role, None, kind).token
        return self._tokens[key]

    def client(self, tenant, name="ana", role="admin"):
        headers = {"Authorization": f"Bearer {self.token(tenant, name, role)}"}
        url = f"{self.served.url}/api/v1"
        self._clients.append(httpx2.Client(base_url=url, headers=headers, timeout=60, verify=False))
        return self._clients[-1]

    def agent(self, tenant):
        return self.client(tenant, "bot", "agent")

    def gate(self, tenant, name="bot", role="agent"):
        self._clients.append(sayso.Gate(self.served.url, token=self.token(tenant, name, role)))
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()


def hold(agent, name="refund", **fields):
    """Have a call held over HTTP, and give it."""
    reply = agent.post("/calls", json={"name": name, "ask": True, "chatId": "t1", **fields})
    assert reply.status_code == 200, reply.text
    return reply.json()
