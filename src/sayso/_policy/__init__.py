"""The operator's rules: reading the file, and judging a call by it."""
