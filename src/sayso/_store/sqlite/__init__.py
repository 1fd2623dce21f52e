"""The ledger in one SQLite file. `store.py` opens it, and `file.py` handles the file as a whole."""
