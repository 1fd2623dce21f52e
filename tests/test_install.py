"""The package works outside the checkout, with only its declared dependencies."""

import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT

UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path, source):
    package = f"sayso @ git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
        with zipfile.ZipFile(package) as wheel:
            assert {"sayso/py.typed", "sayso/server/_inbox/static/inbox.js"} <= set(
                wheel.namelist()
            )
    subprocess.run([*UV, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    programs = tmp_path / "env" / "bin"
    install = [
        "pip",
        "install",
        "--python",
        programs / "python",
        "-c",
        ROOT / ".ci/constraints.txt",
    ]
    subprocess.run([*UV, *install, package], check=True)
    printed = subprocess.check_output(
        [programs / "sayso", "demo"], cwd=tmp_path, stdin=subprocess.DEVNULL
    )
    assert b"Verified 2 receipts" in printed
