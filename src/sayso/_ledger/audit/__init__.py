"""Exports and the change log for auditors, and erasing old arguments and results."""
