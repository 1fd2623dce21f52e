"""What programs do, going by their words: which files they read, and what else they change.

The knowledge is data, in `data/*.toml` and in the user's own `programs` folder. Start at
`usage.usage_of`, which applies it to one command; `catalog.py` describes the format. This package
never runs a program, and never takes an option that it does not know for a harmless one.
"""
