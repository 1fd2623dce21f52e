"""Adapters that send an agent framework's tool calls through a gate.

`adk`, `claude`, `langchain`, `openai_agents` and `pydantic_ai` each need the extra of the same
name. Start reading at `_bridge.py`, which takes a call through the gate for all of them, and
`_catalog.py`, which turns a framework's tool into one of Sayso's.

An adapter only translates. It must never take a framework's own approval state as a decision, since
only the ledger has those, and never run a tool on arguments that the gate has not checked.
"""
