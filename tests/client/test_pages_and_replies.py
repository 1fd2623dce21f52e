from types import SimpleNamespace

import pytest

from sayso import InvalidInput, LedgerError
from sayso._client.transport import Transport, id_in_path, read_reply


@pytest.mark.parametrize("total", [0, 499, 500, 501, 1000])
@pytest.mark.parametrize("limit", [1, 500, 501, 5000])
def test_pages_add_up_to_the_list_with_no_gap_or_repeat(total, limit):
    items = [SimpleNamespace(id=number) for number in range(total)]

    def get(kind, path, *, limit, after=-1):
        assert 0 < limit <= 500
        return items[after + 1 : after + 1 + limit]

    assert Transport.pages(SimpleNamespace(get=get), object, "/", "after", limit) == items[:limit]


def test_an_id_stays_one_segment_of_a_path():
    assert id_in_path("a/../b?c") == "a%2F..%2Fb%3Fc"
    with pytest.raises(InvalidInput, match="is not an id"):
        id_in_path("..")


def test_a_reply_that_is_not_from_sayso_says_to_check_the_url():
    with pytest.raises(LedgerError, match="Check the URL"):
        read_reply(b"<html>", dict)
