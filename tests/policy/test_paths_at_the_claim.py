"""Paths are resolved where the tool runs, wherever the policy is, and again before it does."""

import pytest

VAULT = '[[rule]]\npath = ["vault/**", "$SAYSO"]\neffect = "deny"'


@pytest.fixture(params=["sqlite", "server"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


@pytest.fixture
def gate(ledger, project, effects):
    ledger.set_policy(VAULT)
    gate = ledger.gate()
    gate.tool(lambda path: effects.append(path), name="remove")
    return gate


def test_a_link_is_followed_and_sayso_s_own_files_are_known(gate, ledger):
    assert gate.run("remove", {"path": "docs/safe/new"}).state == "blocked"
    own = ledger.agent_options("default").get("policy") or "../../config/sayso/policy.toml"
    assert gate.run("remove", {"path": own}).state == "blocked"


@pytest.mark.parametrize(("target", "state"), [("vault/k", "blocked"), ("README.md", "pending")])
def test_a_link_made_during_the_wait_voids_the_approval(
    gate, ledger, project, effects, target, state
):
    held = gate.run("remove", {"path": "draft"})
    ledger.approve(held)
    (project / "draft").symlink_to(target)
    outcome = gate.resume(held.call_id)
    assert (outcome.state, effects) == (state, [])
    if state == "pending":
        assert f"now leads to {project / target}" in outcome.request.changes[0]
        ledger.approve(outcome)
        assert (gate.resume(held.call_id).state, effects) == ("succeeded", ["draft"])


@pytest.mark.parametrize(("path", "state"), [("docs/safe/k", "blocked"), ("docs/b", "succeeded")])
def test_an_edited_path_is_resolved_at_the_claim(gate, ledger, path, state):
    held = gate.run("remove", {"path": "draft"})
    ledger.approve(held, args={"path": path})
    assert gate.resume(held.call_id).state == state


def test_a_secret_command_is_judged_and_not_stored(gate, ledger, tmp_path):
    gate.tool(lambda command: None, name="run", secret="command")
    assert gate.run("run", {"command": "cat vault/FAKE-1"}).state == "blocked"
    assert gate.run("run", {"command": "login FAKE-1"}).state == "pending"
    assert not any(b"FAKE-1" in file.read_bytes() for file in tmp_path.glob("ledger.db*"))
