"""Slack: a card for each request, with buttons that decide it."""
