"""Putting Sayso into other programs' configuration files, and taking it out again.

Nothing here is public: the promise is the `install` and `uninstall` commands.
"""
