"""Translating between model messages and the formats of front ends and model providers."""
