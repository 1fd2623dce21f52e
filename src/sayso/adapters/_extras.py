"""Saying what to install, before a framework's own import can fail obscurely."""

import re
from importlib import metadata


def require(extra: str) -> None:
    """Raise `ImportError` unless each package of this extra is installed and new enough."""
    floor = rf"""([\w.-]+)>=([\d.]+) *; *extra == ['"]{extra}['"]"""
    for package, oldest in re.findall(floor, "\n".join(metadata.requires("sayso") or ())):
        try:
            version = metadata.version(package)
        except metadata.PackageNotFoundError:
            found = "it is not installed"
        else:
            if _numbers(version) >= _numbers(oldest):
                continue
            found = f"{version} is installed"
        raise ImportError(
            f"This adapter needs {package} {oldest} or later, and {found}. Install Sayso with its "
            f"[{extra}] extra, or run: pip install '{package}>={oldest}'"
        )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
