"""Receipts: signed records of calls, and their verification.

Start with `receipt.py`, which says what a receipt holds. `keys.py` keeps the key file, `jws.py`
signs, and `erasure.py` removes old values so that a receipt still verifies. `verify/` checks a
receipt or an export.

Verifying needs only public keys. It never opens a ledger, so an auditor can do it anywhere.
"""
