from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile.model.threads import map_in_threads


@given(st.lists(st.integers(0, 10_000)))
def test_results_keep_their_order_whichever_items_go_to_threads(sizes):
    assert list(map_in_threads(str, sizes, size=int)) == list(map(str, sizes))


def test_few_items_are_taken_ahead():
    items = iter(range(10_000, 11_000))
    assert next(map_in_threads(str, items, size=int)) == "10000"
    assert next(items) < 10_010
