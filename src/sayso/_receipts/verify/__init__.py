"""Verifying receipts and exports with nothing but public keys. Start with `export.py`."""
