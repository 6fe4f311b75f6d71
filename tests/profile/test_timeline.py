import csv
import io
import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.profile import analyze_timeline
from tests import burn_runs
from tests.profile.probe_files import ALLOCATE, COMPILE, FILL, TO_DEVICE, TO_HOST, WAIT, Process
from tests.support import RECORDINGS

MS = 10**6
BURN = RECORDINGS / "burn"


def training(steps=12, *, kernel=MS, gap=0, upload=1000, each=lambda process, step: None):
    process = Process()
    for step in range(steps):
        process.copy(TO_DEVICE, 4000, upload)
        for name in ("forward", "loss", "backward", "update"):
            process.idle(500 * MS, COMPILE) if not step else process.idle(gap)
            process.launch(name, kernel)
        process.copy(TO_HOST, 4, 1000)
        process.idle(10_000, WAIT)
        each(process, step)
    return process


def timeline_of(process):
    return analyze_timeline([process.trace()])


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 40), st.integers(0, 2)), min_size=1))
def test_busy_time_is_the_union(launches):
    process = Process()
    for at, ns, device in launches:
        process.launch("a", ns, at=at, device=device)
    timeline = timeline_of(process)
    busy = {tick for at, ns, _ in launches for tick in range(at, at + ns)}
    span = max(at + ns for at, ns, _ in launches) - min(at for at, _, _ in launches)
    assert (timeline.span_ns, timeline.busy_ns, timeline.idle_ns) == (
        span,
        len(busy),
        span - len(busy),
    )
    for device in timeline.devices:
        assert sum(vars(device.idle).values()) == device.idle_ns


def test_the_figures_of_a_known_program():
    timeline = timeline_of(training(each=lambda process, _: process.copy(FILL, 64, 500)))
    step, start_up = timeline.steps.median_step, timeline.start_up
    assert (timeline.steps.count, timeline.steps.launches) == (12, 4)
    assert timeline.steps.median_ns == 4 * MS + 1000 + 1000 + 10_000 + 500
    assert (step.kernels_ns, step.copies_ns, step.idle.blocked_ns) == (4 * MS, 2500, 9998)
    assert (step.copies, step.copied_bytes, step.read_backs, step.waits) == (2, 4004, 1, 1)
    assert (timeline.copies.count, timeline.copies.bytes) == (24, 12 * 4004)
    assert (timeline.copies.to_device.bytes_per_second, timeline.copies.fills.count) == (4e9, 12)
    assert (start_up.compiling_ns, start_up.compilations, start_up.steps) == (2000 * MS - 8, 4, 1)
    assert start_up.total_ns == start_up.compiling_ns + start_up.other_ns
    assert [one.number for one in timeline.steps.outliers] == [1]
    assert timeline.devices[0].largest_gaps[0].host == "compiling"


def reallocating(process, _, size=1 << 30):
    process.allocate(size)
    process.idle(MS, ALLOCATE)
    process.allocate(-size)


def pinning(process, step):
    """Host memory, of which the recording has only the calls. CubeCL does so by itself."""
    if not step:
        process.allocate(1 << 23)
    process.idle(MS, ALLOCATE)


@pytest.mark.parametrize(
    ("options", "bound", "faults"),
    [
        ({}, "kernels", []),
        ({"kernel": 2000, "gap": 50_000}, "launches", []),
        ({"upload": 9 * MS}, "copies", []),
        ({"each": lambda process, _: process.idle(9 * MS)}, "waits", ["host_stall"]),
        ({"each": lambda process, _: process.idle(9 * MS, COMPILE)}, "waits", ["recompiling"]),
        ({"each": reallocating}, "kernels", ["allocating"]),
        ({"each": pinning}, "kernels", []),
        ({"each": lambda process, step: reallocating(process, step, 64)}, "kernels", []),
        ({"each": lambda process, _: process.allocate(1 << 20)}, "kernels", ["leak"]),
        ({"each": lambda process, step: process.allocate((step < 4) << 24)}, "kernels", []),
        ({"each": lambda process, step: process.allocate((step == 9) << 24)}, "kernels", []),
    ],
)
def test_the_verdict(options, bound, faults):
    verdict = timeline_of(training(**options)).verdict
    assert (verdict.bound, [finding.fault for finding in verdict.findings]) == (bound, faults)


def test_a_recurring_gap_has_its_neighbours():
    gap = timeline_of(training(each=lambda p, _: p.idle(9 * MS))).devices[0].recurring_gaps[0]
    assert (gap.count, gap.median_ns, gap.host) == (11, 9 * MS + 10_000, "unknown")
    assert (gap.before, gap.after) == ("update", "forward")


@pytest.mark.parametrize("backend", ["cuda", "vulkan"])
@pytest.mark.parametrize("fault", burn_runs.FAULTS)
def test_burn_on_a_gpu_agrees_with_its_own_clock_and_its_fault_is_named(cubectl, backend, fault):
    run = BURN / f"{backend}-{fault}"
    timeline, output = cubectl("profile", "timeline", run, "--json").json, run / "output.txt"
    own = burn_runs.own_median(output.read_text(), timeline)
    assert (timeline["timer"], timeline["steps"]["count"]) == (backend, 30)
    assert timeline["steps"]["median_ns"] == pytest.approx(own, rel=0.05)
    assert burn_runs.named_faults(timeline) == ([] if fault == "clean" else [fault])
    assert timeline["verdict"]["text"] in cubectl("profile", "timeline", run).stdout


@pytest.mark.parametrize("backend", ["cuda", "vulkan"])
def test_autotune_on_a_gpu_is_start_up(cubectl, backend):
    run = BURN / f"{backend}-autotune"
    timeline = cubectl("profile", "timeline", run, "--json").json
    start_up, first_step = (
        timeline["start_up"],
        burn_runs.own_clock((run / "output.txt").read_text())[0],
    )
    assert (timeline["steps"]["count"], start_up["trials"] > 20) == (20, True)
    assert start_up["total_ns"] == pytest.approx(first_step, rel=0.1)
    assert start_up["compiling_ns"] + start_up["calibration_ns"] > 0.95 * start_up["total_ns"]
    summary = cubectl("profile", "summary", run, "--json").json
    assert summary["kernels"][0]["steady_launches"] == 20


def test_a_log_has_no_timeline(cubectl):
    result = cubectl("profile", "timeline", RECORDINGS / "0.12" / "medium.log")
    assert (result.status, "--timer gpu" in result.stderr) == (2, True)


def test_a_step_s_launches_have_their_operations(cubectl):
    listing = cubectl("profile", "timeline", BURN / "cuda-clean", "--step", 5, "--json").json
    descriptions = [launch["description"] or "" for launch in listing["launches"]]
    assert len(descriptions) == 268
    assert sum("Div Erf Add Mul Div" in text for text in descriptions) == 2  # Each layer's GELU.


def test_exports_have_real_times_and_steps(cubectl):
    Path("records").write_bytes(training(each=lambda p, _: p.allocate(8)).data())
    events = json.loads(cubectl("profile", "export", "records", "--format", "trace").stdout)
    tracks = {
        e["tid"]: e["args"]["name"] for e in events["traceEvents"] if e["name"] == "thread_name"
    }
    slices = [event for event in events["traceEvents"] if event["ph"] == "X"]
    counts = Counter(tracks[event["tid"]] for event in slices)
    assert counts == {"steps": 12, "stream 0": 48, "stream 0 copies": 24, "host": 16}
    first = next(event for event in slices if event["name"] == "forward")
    assert (first["ts"], first["dur"]) == (500_001, 1000)
    assert [e["args"]["bytes"] for e in events["traceEvents"] if e["ph"] == "C"][-1] == 96

    table = cubectl("profile", "export", "records", "--format", "csv").stdout
    row = list(csv.DictReader(io.StringIO(table)))[5]
    wanted = ("name", "step", "timer", "role", "grid_x", "registers")
    assert [row[key] for key in wanted] == ["loss", "2", "cuda", "program", "1", "32"]


def test_without_the_host_s_calls_no_stall_is_blamed_on_it():
    process = Process()
    for _ in range(6):
        process.launch("a", 1000)
        process.launch("b", 1000)
        process.idle(9 * MS)
    timeline = timeline_of(process)
    assert (timeline.verdict.bound, timeline.account.parts[0].cause) == ("waits", "unknown")
    assert [finding.cause for finding in timeline.verdict.findings] == ["unknown"]
    assert "lacks the calls" in timeline.notes[0]


def test_two_passes_of_a_network_are_no_steps(cubectl, shared_data):
    result = cubectl(
        "profile", "timeline", shared_data / "traces" / "kineto-alexnet.json.gz", "--json"
    )
    assert (result.json["steps"]["count"], result.json["copies"]["bytes"]) == (0, 244_403_360)
