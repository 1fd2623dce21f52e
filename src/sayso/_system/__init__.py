"""Small helpers around the operating system, which every other layer but the core may use.

`settings.py` reads the environment. `files.py`, `text.py` and `toml.py` read and write files.
`terminal.py` escapes untrusted text, and `typed_values.py` reads what a person types. `logs.py` and
`tracing.py` report what happens. `lost_replies.py` tells a remote call that failed from one that
may have acted.

Nothing here opens a ledger or decides anything about a call.
"""
