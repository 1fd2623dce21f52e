"""A first policy for coding agents and file servers."""

from pathlib import Path


def starter_policy() -> str:
    return Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
