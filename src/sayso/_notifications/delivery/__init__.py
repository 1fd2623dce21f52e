"""Turning the outbox into notices and sending them, with retries. Start with `sender.py`."""
