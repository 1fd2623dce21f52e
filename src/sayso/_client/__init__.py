"""The `Ledger` interface over HTTP, for a process that talks to a Sayso server.

`ledger.py` puts the parts together, and `transport.py` sends, retries and reads errors.

It uses the documented API alone, and holds no access rule: the server decides who may do what.
"""
