"""The texts that people and models read about a call."""
