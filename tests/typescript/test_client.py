"""The TypeScript client's own checks. Its tests start a real server."""

import pytest

from tests.support import ROOT
from tests.support.typescript import CLIENT, build, run


@pytest.fixture(scope="module", autouse=True)
def built():
    build()


@pytest.mark.parametrize("script", ["lint", "types", "test:ai6"])
def test_a_script_passes(script):
    run("npm", "run", script)


@pytest.mark.parametrize("name", sorted(file.name for file in CLIENT.glob("test/*.test.ts")))
def test_a_file_of_tests_passes(name):
    run("node", "--test", f"test/{name}")


def test_the_lock_files_name_no_registry():
    for folder in (CLIENT, ROOT / "examples/chat-typescript"):
        assert '"resolved": "http' not in (folder / "package-lock.json").read_text()
