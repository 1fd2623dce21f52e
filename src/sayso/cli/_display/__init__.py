"""Printing tables, cards and progress bars, and asking questions at a terminal."""
