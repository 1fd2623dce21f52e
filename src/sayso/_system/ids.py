"""Ids are random, so that a short prefix is enough to type."""

import os

ID_LENGTH = 24


def new_id() -> str:
    return os.urandom(ID_LENGTH // 2).hex()
