"""The flow of tensors, against running each random program on numbers."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile.model.pipeline import NO_TENSOR, OPERANDS
from cubectl.profile.origins.flow import Flow

OLD = 3
# An operation is its cause, its scalar, and how far back each of its inputs was made.
PROGRAMS = st.lists(
    st.tuples(st.integers(1, 2), st.integers(0, 1), st.lists(st.integers(1, 6), max_size=5)),
    max_size=30,
)


def tensors_of(program):
    return [[max(OLD + at - back, 0) for back in backs] for at, (*_, backs) in enumerate(program)]


def flow_of(program, threads=1, handovers=0):
    """The rows of threads may interleave, and only an operation's last row has its scalars."""
    rows = []

    def handed_over(tensor, at):
        for _ in range(handovers):
            rows.append((at, at % threads, 0, alias := 1000 + len(rows), 0, tensor, NO_TENSOR))
            tensor = alias
        return tensor

    for at, ((cause, scalar, _), inputs) in enumerate(
        zip(program, tensors_of(program), strict=True)
    ):
        ids = [handed_over(one, at) for one in inputs]
        pairs = [[*ids[n : n + 2], NO_TENSOR, NO_TENSOR][:2] for n in range(0, len(ids) or 1, 2)]
        for pair in pairs:
            scalars = scalar if pair is pairs[-1] else 100 + at
            rows.append((at, at % threads, cause, OLD + at, scalars, *pair))
    return Flow.of(np.array(rows, OPERANDS))


def ancestors_of(flow):
    found = []
    for inputs in flow.inputs:
        found.append({up for one in inputs if one >= 0 for up in (one, *found[one])})
    return found


@given(PROGRAMS, st.integers(1, 3), st.integers(0, 2))
def test_each_input_is_led_back_to_its_operation(program, threads, handovers):
    expected = [[one - OLD if one >= OLD else ~one for one in own] for own in tensors_of(program)]
    assert flow_of(program, threads, handovers).inputs == expected


@given(PROGRAMS, st.sets(st.integers(0, 29)))
def test_results_have_one_number_just_if_they_are_equal(program, drawn):
    results, dice = list(range(OLD)), random.Random(0)
    for at, ((cause, scalar, _), inputs) in enumerate(
        zip(program, tensors_of(program), strict=True)
    ):
        taken = [results[one] for one in inputs]
        results.append(
            (dice if at in drawn else random.Random(str((cause, scalar, taken)))).random()
        )
    values = flow_of(program).values([at in drawn for at in range(len(program))], {})
    results = np.array(results[OLD:])
    assert ((values[:, None] == values) == (results[:, None] == results)).all()


def test_uploads_are_equal_by_their_data_until_they_meet_an_older_tensor():
    uploads, twice, weighed = [(1, 0, [])] * 5, [(2, 0, [5])] * 2, [(2, 0, [7, 99])] * 2
    values = flow_of(uploads + twice + weighed).values([False] * 9, {0: 7, 1: 7, 2: 8, 3: 0, 4: 0})
    assert values.tolist() == [0, 0, 1, 2, 3, 4, 4, 5, 6]


@given(PROGRAMS)
def test_no_turn_uses_the_result_of_another(program):
    flow = flow_of(program)
    turns = flow.turns([cause == 1 for cause, *_ in program])
    for turn, ancestors in zip(turns, ancestors_of(flow), strict=True):
        others = [turns[one] for one in ancestors if turns[one]] if turn else []
        assert all(one == turn for one in others if one.first == turn.first)


@given(PROGRAMS)
def test_operations_of_one_call_share_the_result_that_they_start_from(program):
    starts = [(one[0], own[:1]) for one, own in zip(program, tensors_of(program), strict=True)]
    expected = [starts.count(one) if one[1] >= [OLD] else 0 for one in starts]
    calls = np.array([cause for cause, *_ in program], np.int64)
    assert flow_of(program).shares_its_input(calls).tolist() == expected


@given(PROGRAMS)
def test_what_an_operation_needs_leads_to_it(program):
    flow, chosen = flow_of(program), [at for at, one in enumerate(program) if one[0] == 1]
    is_chosen, ancestors = np.isin(range(len(program)), chosen), ancestors_of(flow)
    needed = {one for at in chosen for one in (at, *ancestors[at])}
    assert set(np.flatnonzero(flow.leads_to(is_chosen))) == needed
    taken = {one - OLD for at in chosen for one in tensors_of(program)[at] if one >= OLD}
    assert set(np.flatnonzero(flow.is_taken_by(is_chosen))) == taken


def test_a_state_that_is_carried_on_ends_the_turns():
    def labelled(carries):
        program = []
        for turn in range(4):
            program += [(1, 0, [99]), (2, 0, [1, 2] if carries and turn else [1])]
        flow = flow_of(program)
        ordinals = [one and one.ordinal for one in flow.turns([1, 0] * 4)]
        return ordinals[1::2], flow.longest_chain([True] * 8)

    assert labelled(carries=False) == ([0, 1, 2, 3], 2)
    assert labelled(carries=True) == ([0, None, None, None], 5)
