"""The npm packages that tests use, fetched on first use."""

import hashlib
import shutil
import subprocess

from filelock import FileLock


def node_modules(folder):
    """Install what `folder`'s package-lock.json pins, and return its node_modules."""
    assert shutil.which("npm"), "These tests need Node.js 20 or newer, with npm."
    modules = folder / "node_modules"
    stamp = modules / hashlib.sha256((folder / "package-lock.json").read_bytes()).hexdigest()
    with FileLock(folder / ".install.lock"):
        if not stamp.exists():
            command = ["npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts"]
            subprocess.run(command, cwd=folder, check=True)
            stamp.touch()
    return modules
