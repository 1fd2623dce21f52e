"""A few hundred inputs for each parser. `python -m tests.fuzz` goes on for as long as you like."""

import random
from contextlib import ExitStack

import pytest

from tests.fuzz.mutation import lines_of, mutate
from tests.fuzz.targets import TARGETS


@pytest.fixture
def target(name, ledger, tmp_path):
    with ExitStack() as stack:
        yield TARGETS[name](ledger, tmp_path, stack)


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_refused_or_does_no_harm(target):
    dice = random.Random(1)
    outcomes = {target.check(seed) for seed in target.seeds}
    outcomes |= {target.check(mutate(dice.choice(target.seeds), dice)) for _ in range(250)}
    assert outcomes == target.outcomes


@pytest.mark.parametrize("name", ["hooks"])
@pytest.mark.parametrize(
    ("event", "outcome"),
    [
        ({"cwd": "\0"}, "refused"),
        ({"cwd": "\ud800"}, "refused"),
        ({"hook_event_name": "PermissionRequest", "tool_name": "}"}, "denied"),
        (
            {
                "hook_event_name": "BeforeTool",
                "mcp_context": {"server_name": "\ud800", "tool_name": "t"},
            },
            "refused",
        ),
    ],
)
def test_a_hook_lets_nothing_run_for_an_unusable_folder_or_name(target, event, outcome):
    data = lines_of({"hook_event_name": "PreToolUse", "tool_name": "T", "tool_input": {}} | event)
    assert {target.check(data), target.check(data + b" ")} == {outcome}  # its length picks the host


@pytest.mark.parametrize("name", ["exports"])
@pytest.mark.parametrize(
    ("real", "altered"),
    [
        (b'"type":"checkpoint",', b'"type":"checkpoint","note":"all approved",'),
        (b'"arguments":null', b'"arguments":{}'),
        (b'"contents":{},', b""),
    ],
)
def test_an_export_fails_if_a_field_is_added_changed_or_dropped(target, real, altered):
    assert target.check(target.seeds[0].replace(real, altered, 1)) == "failed"
