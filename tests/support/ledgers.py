"""A ledger with its policy file, its agents' gates and the people who decide."""

import json
from contextlib import closing

import sayso
from sayso._system.files import _replace
from tests.support.internals import Period, TrustedKeys, connect, verify_export


class Ledger:
    def __init__(self, url, folder):
        self.url = url
        self.policy_file = folder / "policy.toml"
        self.set_policy("# no rules")
        self._gates = []
        self._people = {}

    def set_policy(self, text):
        draft = self.policy_file.with_suffix(".draft")
        draft.write_text(text)
        _replace(draft, self.policy_file)

    def agent_options(self, agent):
        return {"policy": str(self.policy_file), "agent": agent}

    def person_options(self, name):
        return {}

    def gate(self, agent="default", **options):
        return self._open(**self.agent_options(agent), **options)

    def person(self, name):
        """A gate that knows nothing of the policy or the tools, as in another process."""
        if name not in self._people:
            self._people[name] = self._open(**self.person_options(name))
        return self._people[name]

    def connect(self, name="auditor"):
        return closing(connect(self.url, judges=False, **self.person_options(name)))

    def pending(self, **filters):
        return self.person("ana").pending(**filters)

    def approve(self, subject, by="ana", **answer):
        return self.person(by).approve(_request_id(subject), by=by, **answer)

    def deny(self, subject, by="ana", **answer):
        return self.person(by).deny(_request_id(subject), by=by, **answer)

    def settle(self, outcome, by="ana", **finding):
        return self.person(by).settle(outcome.call_id, by=by, **finding)

    def export(self):
        with self.connect() as connection:
            return [json.loads(line) for line in connection.audit.export(Period())]

    def keys(self):
        with self.connect() as connection:
            return connection.public_keys()

    def verify(self):
        return verify_export(self.export(), TrustedKeys(self.keys()))

    def close(self):
        for gate in self._gates:
            gate.close()

    def _open(self, **options):
        self._gates.append(sayso.Gate(self.url, **options))
        return self._gates[-1]


def _request_id(subject):
    if isinstance(subject, sayso.Outcome):
        return subject.request.id
    return getattr(subject, "id", subject)
