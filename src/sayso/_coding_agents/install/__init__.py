"""Putting Sayso into other programs' configuration files, and taking it out again."""
