"""Saying what to install, before a framework's own import can fail obscurely."""

import re
from importlib import metadata

_OLDEST = {
    "adk": {"google-adk": "2.17"},
    "claude": {"claude-agent-sdk": "0.2.205", "mcp": "2.4"},
    "langchain": {"langchain": "1.7", "langgraph": "1.3"},
    "openai-agents": {"openai-agents": "0.28"},
    "pydantic-ai": {"pydantic-ai-slim": "2.82"},
}


def require(extra: str) -> None:
    for package, oldest in _OLDEST[extra].items():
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
