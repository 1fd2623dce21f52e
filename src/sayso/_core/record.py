"""The base of every record. Its camelCase JSON is both what is stored and what is served."""

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """Records hold plain data, so none is in a cycle, and copies are cheaper left untracked."""
