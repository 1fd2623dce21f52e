"""The base of every record. Its camelCase JSON is both what is stored and what is served."""

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """An immutable record. It holds plain data and no cycles, so it is not garbage-tracked."""
