"""The agent's side of Sayso: it checks a call, waits for a decision, and runs the tool.

- `gate.py` is the public API. `runtime.py` is the interface that it and every adapter use.
- `running/runner.py` takes one call from proposal to outcome. Start there.
- `tools/` describes a tool and runs its validation, guards and preview.
- `flow.py` lets sync and async callers share one implementation.

The gate never decides that a call may run. It enters a tool only after the ledger has accepted its
claim, and it reaches the ledger only through the `Ledger` interface.
"""
