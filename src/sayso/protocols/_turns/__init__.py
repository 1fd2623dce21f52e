"""The chat loop, independent of any wire format.

`record.py` puts a model's reply in the ledger. `resume.py` acts on a history that comes back from
the client, and `results.py` writes the outcomes into that history.
"""
