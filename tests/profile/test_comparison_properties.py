"""What holds for any two sides, and for any damage to a baseline."""

import io
import json
import warnings
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.profile import read_log
from cubectl.profile.comparison import wording
from cubectl.profile.comparison.baseline import baseline_text, read_baseline
from cubectl.profile.comparison.diff import Criteria, compare
from cubectl.profile.comparison.reducing import measure
from cubectl.profile.kernels.summary import percentiles
from cubectl.profile.model.times import kernel_times
from tests.profile.logs import trace

NAMES = [
    "A",
    "B | f32",
    "B | f16",
    "F_0000000a",
    "F_0000000b",
    "F_0000000c",
    "F",
    "B | f32_0000000a",
]
LAUNCH = st.tuples(st.sampled_from(NAMES), st.sampled_from([0, 1, 32, 64, 1000, 1001, 10**12]))
RUN = st.builds(
    lambda step, n: step * n, st.lists(LAUNCH, min_size=1, max_size=6), st.integers(1, 6)
)
SIDE = st.lists(RUN, min_size=1, max_size=5)
GROUPING = st.sampled_from(["kernel", "variant", "base"])


def measured(side, group_by="kernel"):
    return measure((read_log(io.BytesIO(trace(*run).encode())) for run in side), group_by=group_by)


def judged(base, new, **criteria):
    """Fit to print, with no warning from numpy. None if a side has no times."""
    with warnings.catch_warnings(action="error"), suppress(InputError):
        diff = compare(base, new, Criteria(**criteria))
        json.dumps(asdict(diff), allow_nan=False)
        assert all([wording.conclusion(diff), *wording.findings(diff)])
        return diff


@settings(max_examples=80)
@given(SIDE, SIDE, GROUPING, st.booleans())
def test_the_parts_add_up(base, new, grouping, paired):
    paired &= len(base) == len(new)
    if diff := judged(measured(base, grouping), measured(new, grouping), paired=paired):
        whole = diff.overall.new_ns - diff.overall.base_ns
        assert abs(sum(row.delta_ns for row in diff.kernels) - whole) <= len(diff.kernels) + 1
        assert abs(sum(cause.delta_ns for cause in diff.causes) - whole) <= (not diff.causes) * 9


@settings(max_examples=40)
@given(SIDE, GROUPING)
def test_a_side_is_its_own_baseline(side, grouping):
    runs = measured(side, grouping)
    Path("b.json").write_text(baseline_text(runs))
    stored = read_baseline(Path("b.json"))
    assert replace(stored, source=runs.source, recordings=runs.recordings) == runs
    if diff := judged(stored, runs):
        assert (diff.slower, diff.causes) == ([], ())


@settings(max_examples=60)
@given(RUN, st.sampled_from([1, 40]), GROUPING, st.sampled_from(["auto", 0, 2]))
def test_all_rows_at_once_are_what_each_is_by_itself(launches, copies, grouping, warmup):
    log = read_log(io.BytesIO(trace(*launches * copies).encode()))
    (rows,) = measure([log], group_by=grouping, warmup=warmup).runs
    assert {name: row[:-1] for name, row in rows.items()} == {
        name: (
            *(len(one.warmup) + len(one.steady), one.warmup.sum() + one.steady.sum()),
            *(len(one.steady), one.steady.sum(), *percentiles(one.steady)[:3]),
        )
        for name, one in kernel_times(log, grouping, warmup).items()
    }


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@settings(max_examples=100)
@given(st.randoms(), st.sampled_from([None, 0, -1, 10**29, 1.5, "A", [], {}]))
def test_a_damaged_baseline_is_refused_or_compared(noise, damage):
    step = [("A", 1000), ("F_0000000a", 500), ("F_0000000b", 64)]
    document = json.loads(baseline_text(measured([step * 4] * 3)))
    holder, key = noise.choice(list(places(document)))
    holder[key] = damage
    Path("b.json").write_text(json.dumps(document))
    with suppress(InputError):
        judged(read_baseline(Path("b.json")), measured([step * 6] * 3))
