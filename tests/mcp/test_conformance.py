"""The official conformance suite: nothing that passes straight may fail through the gateway."""

import json
import os
import re
import subprocess
from collections import Counter

import pytest

from tests.mcp.support import TOKEN, listening, official
from tests.support import ROOT
from tests.support.programs import conda

pytestmark = pytest.mark.timeout(600)  # the first run fetches Node 22


def checks(url, revision, folder):
    """How often each check of each scenario had each status."""
    suite = [official("conformance"), "server", "--url", url, "--requirements", revision]
    subprocess.run(
        [
            conda("nodejs=22") / "node",
            "--import",
            ROOT / "tests/node/send-token.mjs",
            *suite,
            "-o",
            folder,
        ],
        env=os.environ | {"SAYSO_MCP_TOKEN": TOKEN},
        capture_output=True,
    )
    found, messages = Counter(), {}
    for file in folder.glob("*/checks.json"):
        scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", file.parent.name)
        for check in json.loads(file.read_text()):
            found[scenario, check["id"], check["status"]] += 1
            if check.get("errorMessage"):
                messages[scenario, check["id"]] = check["errorMessage"]
    return found, messages


def required(revision):
    listing = ROOT / "tests/node/node_modules/@modelcontextprotocol/conformance/requirements"
    section = (listing / f"{revision}.yaml").read_text().partition("\nserver:")[2]
    return set(re.findall(r"^  - (\S+)", section.partition("\nclient:")[0], re.MULTILINE))


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_what_passes_straight_passes_through_the_gateway(ledger, sdk_server, tmp_path, revision):
    straight, messages = checks(sdk_server.url, revision, tmp_path / "straight")
    passed = Counter({key: n for key, n in straight.items() if key[2] == "SUCCESS"})
    failing = {scenario for scenario, _, status in straight if status == "FAILURE"}
    # Or the comparison would be of two failures.
    assert required(revision) <= {scenario for scenario, _, _ in passed} - failing, messages

    ledger.set_policy('default = "allow"')
    ways = {"http": ["--upstream", sdk_server.url], "stdio": ["--", *sdk_server.command]}
    for way, server in ways.items():
        with listening("--policy", ledger.policy_file, *server) as gateway:
            through, messages = checks(gateway.url, revision, tmp_path / way)
        print(f"{way}: {(passed & through).total()} of {passed.total()} checks")
        lost = [f"{key[:2]}: {messages.get(key[:2])}" for key in passed - through]
        assert not lost, "\n".join([way, *lost])
