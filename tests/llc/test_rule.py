from hypothesis import given
from hypothesis import strategies as st

from cubectl.llc.rule import Settling


def moves(samples, needed=8):
    """The domain moved to at each sample, or None."""
    state, made = Settling(), []
    for domain in samples:
        before, state = state, state.after(domain, needed)
        made.append(state.kept if state.kept != before.kept else None)
    return made


def test_the_first_sample_places_the_server():
    assert moves([3]) == [3]
    assert moves([0]) == [0]


def test_issuers_that_take_turns_leave_it_where_it_is():
    assert moves([1, *[3, 1] * 100]) == [1, *[None] * 200]


def test_an_issuer_that_settles_elsewhere_draws_it_there():
    assert moves([1, *[3] * 9]) == [1, *[None] * 7, 3, None]


def test_a_third_domain_starts_a_new_streak():
    assert moves([1, *[3] * 7, *[2] * 8]) == [1, *[None] * 14, 2]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=60), st.integers(1, 4))
def test_it_moves_exactly_when_the_last_samples_all_name_one_other_domain(samples, needed):
    kept = samples[0]
    for at, move in list(enumerate(moves(samples, needed)))[1:]:
        settled = samples[max(0, at + 1 - needed) : at + 1] == [samples[at]] * needed
        assert move == (samples[at] if settled and samples[at] != kept else None)
        kept = kept if move is None else move
