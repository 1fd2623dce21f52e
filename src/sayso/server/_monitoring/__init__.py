"""Metrics, readiness and the log of HTTP requests."""
