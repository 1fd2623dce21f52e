"""Telling people about requests, wherever they are. Set up by a file; nothing here is public."""
