import tomllib
from pathlib import Path

import pytest

from sayso._policy.file import starter

OLD = Path(starter.__file__).with_name("starter_1.toml").read_text()
NEW_RULES = tomllib.loads(starter.starter_policy())["rule"]
OWN = """
# Finance asked for this.
[[rule]]
name = "large transfers"
tool = "transfer"
effect = "ask"

[rule.budget]
over = 3
window = "1d"

[[example]]
tool = "transfer"
args = {}
expect = "ask"
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "policy.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_starter_is_replaced_and_own_rules_stay(cli, file, encoding, line_end):
    file.write_text(f"denial_limit = 9\n{OLD}{OWN}", encoding, newline=line_end)
    before = file.read_bytes()
    assert "add --yes" in cli("policy", "upgrade", file, status=1)
    assert file.read_bytes() == before

    assert 'default = "ask" stays' in cli("policy", "upgrade", file, "--yes")
    text = file.read_text(encoding)
    own = tomllib.loads(OWN)
    assert tomllib.loads(text) == own | {
        "denial_limit": 9,
        "default": "ask",
        "rule": NEW_RULES + own["rule"],
    }
    assert OWN in text
    assert "needs no change" in cli("policy", "upgrade", file, "--yes")
    cli("policy", "test", file)


def test_a_changed_rule_stays_with_the_rule_that_makes_it_safe(cli, file, project):
    file.write_text(OLD.replace('"cat *",', '"cat *", "make lint",'))
    assert "You changed" in cli("policy", "upgrade", file, "--yes")
    for command, effect in (("make lint", "allow"), ("find . -delete", "ask")):
        given = f'{{"command": "{command}"}}'
        assert cli("policy", "explain", "Bash", given, "--policy", file).startswith(effect)


def test_a_removed_rule_is_named(cli, file):
    file.write_text(OLD.replace('name = "read the project"\n', 'name = "mine"\n'))
    assert "You removed the old starter's rule 'read the project'" in cli(
        "policy", "upgrade", file, "--dry-run"
    )


def test_a_policy_of_ones_own_is_left_alone(cli, file):
    file.write_text(OWN)
    assert "nothing to upgrade" in cli("policy", "upgrade", file, "--yes", status=2)
    assert file.read_text() == OWN
