"""Programs from conda-forge that tests use, fetched on first use."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

# Beside the virtual environment, so that every checkout which shares it shares these.
_FOLDER = Path(sys.prefix).parent / ".programs"


def conda(package):
    """Install a package such as "nodejs=22", and return the folder of its programs."""
    prefix = _FOLDER / re.sub(r"[^\w.-]", "-", package)
    _FOLDER.mkdir(exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            assert shutil.which("micromamba"), f"These tests need micromamba, to fetch {package}."
            channel = ["--override-channels", "--channel", "conda-forge"]
            command = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([*command, *channel, package], check=True)
            (prefix / "installed").touch()
    return prefix / "bin"
