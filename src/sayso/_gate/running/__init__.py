"""Taking one call from proposal to outcome. Start with `runner.py`."""
