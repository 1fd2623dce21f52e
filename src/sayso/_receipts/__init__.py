"""Signed accounts of calls, and their verification."""
