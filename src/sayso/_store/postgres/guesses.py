"""A read that seldom finds anything needs no round trip: the commit can check that it is so."""

import functools

_STREAK = 20


class Guesses:
    """A wrong guess costs a retry and a line in the database's log, so each must be earned."""

    def __init__(self) -> None:
        self._empty_in_a_row: dict[str, int] = {}

    def expects_nothing(self, sql: str) -> bool:
        return self._empty_in_a_row.get(sql, 0) >= _STREAK

    def learn(self, sql: str, *, found: bool) -> None:
        self._empty_in_a_row[sql] = 0 if found else self._empty_in_a_row.get(sql, 0) + 1


@functools.lru_cache(maxsize=256)
def check_of(selects: tuple[str, ...]) -> str:
    """A statement that fails, as a lost race does, if any of these finds a row."""
    return f"SELECT sayso_expect_one(0) WHERE {' OR '.join(f'EXISTS ({s})' for s in selects)}"
