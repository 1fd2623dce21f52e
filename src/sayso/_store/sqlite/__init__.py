"""The ledger in one SQLite file. `store.py` opens it, and `file.py` handles it as a whole."""
