import pytest

from sayso import InvalidInput, LedgerError
from sayso._client.paging import gather
from sayso._client.people import RemotePeople
from sayso._contract.bodies import id_in_path


@pytest.mark.parametrize("total", [0, 499, 500, 501, 1000])
@pytest.mark.parametrize("limit", [1, 500, 501, 5000])
def test_pages_add_up_to_the_list_with_no_gap_or_repeat(total, limit):
    items = list(range(total))

    def page(last, size):
        assert 0 < size <= 500
        start = 0 if last is None else last + 1
        return items[start : start + size]

    assert gather(page, limit) == items[:limit]


def test_an_id_stays_one_segment_of_a_path():
    assert id_in_path("a/../b?c") == "a%2F..%2Fb%3Fc"
    with pytest.raises(InvalidInput, match="is not an id"):
        id_in_path("..")


def test_a_reply_that_is_not_from_sayso_says_to_check_the_url():
    class AnotherSite:
        def send(self, *_):
            return b"<html>"

    with pytest.raises(LedgerError, match="Check the URL"):
        RemotePeople(AnotherSite()).everyone()
