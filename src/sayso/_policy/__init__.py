"""The policy: reading its file, and judging a call by its rules.

- `file/` reads the policy file, and holds the starter policy.
- `policy.py` is the place to start. It hands each call to `evaluation.py`, which combines what
  every rule in `rules.py` says.
- `shell/` reads a command line, `programs/` knows what each command does, and `matching/` compares
  commands and paths with rules.
- `always.py` and `grant_terms.py` say what a grant covers. `analysis/` tries rules on past calls.

This package stores nothing and runs no tool. When it can't tell whether a rule applies, the call
asks: doubt never becomes an allow.
"""
