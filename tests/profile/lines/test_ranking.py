import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.profile.lines.changes import gained_lines
from cubectl.profile.lines.model import Frame, LineProfile, Weight, generated_file
from cubectl.profile.lines.ranking import rank_lines
from cubectl.profile.lines.sample_file import Samples, Spot, read_samples, write_samples
from cubectl.profile.lines.stalls import stalls_of
from cubectl.profile.model.identity import EntryPoint
from cubectl.profile.model.names import KernelName

KERNEL = KernelName("K", "K", "K")
CUDA = generated_file("K_0123abcd")


def sampled(*runs, texts=None):
    """Each run is the samples of a.rs, by line."""
    weights = [
        [Weight(KERNEL, (Frame("a.rs", line),), int(count), "wait") for line, count in run.items()]
        for run in runs
    ]
    return LineProfile("samples", weights, {"a.rs": texts or {}})


def shares(stacks, **options):
    weights = [Weight(KERNEL, tuple(Frame(*at) for at in stack), n) for stack, n in stacks.items()]
    report = rank_lines(LineProfile("samples", [weights]), **options)
    return report.language, [(line.file, line.line, line.share) for line in report.lines]


def test_rows_add_up_and_a_header_s_code_counts_for_its_caller():
    stacks = {(("a.rs", 3), ("mma.hpp", 90)): 5, ((CUDA, 7),): 2, ((CUDA, 8),): 2, (): 1}
    rows = [("a.rs", 3, 0.5), ("(generated code)", 0, 0.4), ("(no line)", 0, 0.1)]
    assert shares(stacks) == ("rust", rows)
    assert shares(stacks, top=1) == ("rust", [rows[0], ("(other lines)", 0, 0.5)])
    without_rust = {((CUDA, 7), ("mma.hpp", 90)): 3, ((CUDA, 8),): 1}
    assert shares(without_rust) == ("generated", [(CUDA, 7, 0.75), (CUDA, 8, 0.25)])


def test_the_error_covers_the_true_share_19_times_in_20():
    random = np.random.default_rng(1)
    draws = (random.multinomial(400, [0.8, 0.2]) for _ in range(400))
    tops = [rank_lines(sampled({1: first, 2: second})).lines[0] for first, second in draws]
    assert 0.92 <= np.mean([abs(top.share - 0.8) <= top.error for top in tops]) <= 0.98


def test_repeats_that_disagree_widen_the_error():
    assert rank_lines(sampled({1: 9e6, 2: 1e6}, {1: 7e6, 2: 3e6})).lines[0].error > 0.1


@pytest.mark.parametrize(
    ("counts", "first"),
    [
        ({"long_scoreboard": 3, "lg_throttle": 2, "wait": 4}, ("global memory", "long_scoreboard")),
        ({"not_selected": 5, "math_pipe_throttle": 4}, ("the math pipe", "math_pipe_throttle")),
        ({"selected": 9, "wait": 1}, ("running", "selected")),
        ({"from_a_later_gpu": 1}, ("other", "from_a_later_gpu")),
    ],
)
def test_the_reason_of_a_line(counts, first):
    stalls = stalls_of(counts)
    assert (stalls[0].reason, stalls[0].vendor_reason) == first
    assert sum(stall.share for stall in stalls) == pytest.approx(1)


BEFORE = {1: 50_000, 2: 20_000, 3: 20_000, 4: 9_000, 5: 1_000}


@pytest.mark.parametrize(
    ("after", "gained"),
    [
        (BEFORE | {1: 75_000}, {1: 0.25}),
        (BEFORE | {6: 3_000}, {6: 0.03}),
        ({line: count * 3 for line, count in (BEFORE | {4: 18_000}).items()}, {4: 0.09}),
        (BEFORE | {1: 10_000}, {}),
        (BEFORE | {2: 20_500}, {}),
    ],
    ids=["slower", "new", "a longer run", "another is faster", "noise"],
)
def test_the_lines_that_gained(after, gained):
    found = gained_lines(sampled(BEFORE), sampled(after), 0.05)
    assert {one.line: one.gain for one in found} == pytest.approx(gained)


def test_a_line_that_an_edit_moved_has_gained_nothing():
    texts = {line: f"x += {line};" for line in BEFORE}
    counts, moved = ({line + 7: value for line, value in at.items()} for at in (BEFORE, texts))
    assert gained_lines(sampled(BEFORE, texts=texts), sampled(counts, texts=moved), 0.05) == ()


FRAMES = st.builds(Frame, st.text(max_size=3), st.integers(0, 99), st.just(""))
KERNELS = st.builds(EntryPoint, st.text(max_size=3), st.integers(0, 2**64 - 1))
SPOTS = st.builds(Spot, KERNELS, st.lists(FRAMES, max_size=3).map(tuple), st.text(max_size=3))


@settings(max_examples=40)
@given(st.dictionaries(SPOTS, st.integers(1, 2**40), max_size=5))
def test_the_file_gives_back_its_samples(counts):
    texts = {frame.file: {frame.line: "µ\x1b"} for spot in counts for frame in spot.stack}
    write_samples(Path("samples.json"), samples := Samples(Counter(counts), texts, 2048, 3, ("a",)))
    assert read_samples(Path("samples.json")) == samples


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "version 2"),
        ({"samples": [[1, [], {"wait": 1}]]}, "not listed"),
        ({"samples": [[0, [], {"wait": -1}]]}, "greater than or equal to 0"),
    ],
)
def test_a_damaged_file_is_refused(change, words):
    path = Path("samples.json")
    write_samples(path, Samples({Spot(EntryPoint("k"), (), "wait"): 1}, {}, 2048, 0, ()))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=words):
        read_samples(path)
