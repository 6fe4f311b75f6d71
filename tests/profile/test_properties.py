import io
import statistics
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile import ProfileLogger
from cubectl.profile.model.rust_debug import flatten
from cubectl.profile.readers.text_log.autotune import TuningReader
from cubectl.profile.readers.text_log.compilations import read_compilations
from cubectl.profile.readers.text_log.durations import parse_rust_duration, rust_duration
from tests.profile.logs import summary_of, trace
from tests.support import RECORDINGS

DURATIONS = st.integers(0, 2000) | st.integers(0, 10**12) | st.integers(0, 10**17)
ODD_NAMES = [
    "Total",
    "Name",
    "A | f32",
    "A | 5ms",
    "µ",
    "A | 1ms | 3 | 4 %",
    "a_0a1b2c3d",
    "Executing",
]
NAMES = st.sampled_from(ODD_NAMES) | st.text("Ab_9<>,:;[](", min_size=1, max_size=9)
OPTIONS = ["profile", "profile-medium", "profile-full", "debug|profile"]


@given(st.lists(st.lists(st.tuples(NAMES, DURATIONS), max_size=8)), st.sampled_from(OPTIONS))
def test_summary_reads_back_what_the_logger_writes(intervals, option):
    logger = ProfileLogger(stream := io.StringIO(), option)
    for launches in intervals:
        for name, nanoseconds in launches:
            logger.register_profiled(name, nanoseconds)
        logger.debug("loss | 0.5")
        logger.profile_summary()
    durations = [nanoseconds for launches in intervals for _, nanoseconds in launches]
    summary = summary_of(stream.getvalue())
    assert (summary.launches, summary.total_ns) == (len(durations), sum(durations))


@given(DURATIONS)
def test_durations_are_exact(nanoseconds):
    text = rust_duration(nanoseconds)
    assert parse_rust_duration(text) == summary_of(f"| {text} | A\n").total_ns == nanoseconds


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=60))
def test_percentiles_agree_with_the_libraries(durations):
    (kernel,) = summary_of(trace(*(("A", ns) for ns in durations)), warmup=0).kernels
    assert kernel.median_ns == int(statistics.median(durations))
    assert kernel.p95_ns == np.percentile(durations, 95, method="inverted_cdf")
    assert (kernel.min_ns, kernel.max_ns) == (min(durations), max(durations))


SAMPLES = [path.read_bytes() for path in sorted(RECORDINGS.glob("*0.*/*.*")) if path.is_file()]


@st.composite
def damaged_logs(draw):
    data = bytearray(draw(st.sampled_from(SAMPLES)))
    for _ in range(draw(st.integers(1, 6))):
        start = draw(st.integers(0, len(data)))
        junk = draw(st.binary(max_size=4) | st.sampled_from([b"|", b"\n", b"9" * 30, b"{", b"```"]))
        data[start : start + draw(st.integers(0, 3000))] = junk
    return bytes(data)


@given(damaged_logs())
def test_damage_never_crashes_a_reader(data):
    summary = summary_of(data)
    assert summary.total_ns == sum(k.steady_ns + k.warmup_ns for k in summary.kernels) >= 0
    starts = data.count(b"[START_KERNEL") + data.count(b"[Compiling kernel]")
    assert len(list(read_compilations(io.BytesIO(data)))) <= starts
    results = data.count(b"Fastest result") + data.count(b'{"key":')
    (reader := TuningReader()).add(bytearray(data))
    assert len(reader.tunings) <= results


FIELDS = st.sampled_from(["m", "n", "tile", "lanes"])
STRUCTS = st.recursive(
    st.integers(0, 99), lambda item: st.dictionaries(FIELDS, item, min_size=1), max_leaves=6
)


def debug_text(value):
    if isinstance(value, int):
        return str(value)
    return "Info {\n" + "".join(f"  {key}: {debug_text(v)},\n" for key, v in value.items()) + "}"


def leaves(value, path=()):
    if isinstance(value, int):
        return [(".".join(path), str(value))]
    return [leaf for key, item in value.items() for leaf in leaves(item, (*path, key))]


@given(st.dictionaries(FIELDS, STRUCTS, min_size=1))
def test_comptime_arguments_flatten_to_their_paths(struct):
    assert Counter(flatten(debug_text(struct)).items()) == Counter(leaves(struct))
