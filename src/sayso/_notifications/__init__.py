"""Telling people about requests, wherever they are."""
