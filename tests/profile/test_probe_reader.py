import gzip
import io
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.profile import analyze_timeline, read_launches, summarize
from tests.profile.logs import write_log
from tests.profile.probe_files import WAIT, Process


def read(data):
    return read_launches(io.BytesIO(data))


def totals(trace, **options):
    return {k.name: (k.launches, k.total_ns) for k in summarize([trace], **options).kernels}


def looping(*names, steps=5, **options):
    process = Process(**options)
    for _ in range(steps):
        for name in names:
            process.launch(name, 100)
    return process


LAUNCHES = st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 10**9), st.integers(0, 10**6)))


@settings(max_examples=40)
@given(LAUNCHES, LAUNCHES)
def test_processes_share_a_file_and_launches_come_in_order_of_time(one, other):
    processes = Process(pid=1), Process(pid=2)
    for process, launches in zip(processes, (one, other), strict=True):
        for name, at, ns in launches:
            process.launch(name, ns, at=at)
    trace = read(b"".join(process.data() for process in processes))
    names = [trace.variants[variant].kernel for variant in trace.variant_ids]
    found = list(zip(names, trace.starts_ns.tolist(), trace.durations_ns.tolist(), strict=True))
    assert found == sorted([*one, *other], key=lambda launch: launch[1])
    assert trace.incomplete is None


@settings(max_examples=60)
@given(st.data())
def test_a_torn_block_costs_no_other(data):
    killed, other = looping("a", steps=120, pid=1).data(), looping("b", pid=2).data()
    cut = data.draw(st.integers(len(killed) - 64 * 120 - 32 * 3, len(killed) - 1))
    trace = read(killed[:cut] + other)
    found = totals(trace)
    assert (found["b"], found.get("a", (0,))[0] in (0, 50, 100, 120)) == ((5, 500), True)
    assert trace.incomplete


@settings(max_examples=150)
@given(st.data())
def test_damage_is_an_error_or_a_note_and_never_a_crash(data):
    process = looping("a", "b")
    process.copy(1, 10, 10)
    process.idle(10, WAIT)
    process.allocate(10)
    process.timed("a", 5)
    damaged = bytearray(process.data())
    for _ in range(data.draw(st.integers(1, 4))):
        damaged[data.draw(st.integers(8, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        trace = read(bytes(damaged))
        assert summarize([trace]).launches <= 11
        timeline = analyze_timeline([trace])
    except InputError:
        return
    assert timeline.span_ns == timeline.busy_ns + timeline.idle_ns


def test_losses_are_counted_and_said(cubectl):
    process = looping("a")
    process.launch("a", None)
    process.block(10, struct.pack("<Q", 1200))
    Path("any name").write_bytes(gzip.compress(process.data()))
    result = cubectl("profile", "summary", "any name", "--json")
    assert (result.json["timer"], result.json["kernels"][0]["untimed_launches"]) == ("cuda", 1)
    assert "dropped 1,200 records" in result.stderr
    assert "did not finish" in read(looping("a").data(ends=False)).incomplete


def test_later_kinds_and_longer_items_are_passed_over_but_not_a_later_version():
    process = looping("a")
    process.block(60, b"unknown")
    process.launches = [launch + b"more" for launch in process.launches]
    assert totals(process.trace()) == {"a": (5, 500)}
    process.block(1, b"program", version=2)
    with pytest.raises(InputError, match="version 2"):
        process.trace()


def test_a_device_s_first_launch_is_no_warm_up_unless_a_cpu_compiles_in_it():
    for device, steady in (("NVIDIA H100", 6), ("llvmpipe (LLVM 21)", 5)):
        process = Process(device=device)
        for ns in (10**8, *[100] * 5):
            process.launch("a", ns)
        assert summarize([process.trace()]).kernels[0].steady_launches == steady


def test_shapes_split_a_kernel(cubectl):
    process = Process()
    for grid, ns in (((4, 1, 1), 10), ((64, 2, 1), 500), ((4, 1, 1), 30)):
        process.launch("a", ns, grid=grid)
    assert totals(process.trace(), group_by="shape") == {
        "a [4×1×1]": (2, 40),
        "a [64×2×1]": (1, 500),
    }
    result = cubectl("profile", "summary", write_log("a.log", ("A", 5)), "--group-by", "shape")
    assert (result.status, "--timer gpu" in result.stderr) == (2, True)


def test_two_timers_are_not_pooled(cubectl):
    Path("gpu").write_bytes(looping("a", api=2).data())
    result = cubectl("profile", "summary", "gpu", write_log("a.log", ("A", 5)))
    assert (result.status, "by vulkan" in result.stderr, "by log" in result.stderr) == (
        2,
        True,
        True,
    )


def test_calibration_trials_and_wgpu_s_checks_are_apart():
    process = Process(api=2)
    for _ in range(9):
        process.launch("launch_overhead_i_i32_n_1_00000001", 7)
    for candidate in ("slow_f_f32_00000002", "fast_f_f32_00000003"):
        process.launch(candidate, 1000)
        process.timed(candidate, 1000)
    for _ in range(4):
        process.launch("main", 3)
        process.launch("fast_f_f32_00000003", 10, flags=1, grid=(0, 0, 0))
    process.launch("main", 20)
    summary = summarize([process.trace()])
    assert {one.role: (one.launches, one.total_ns) for one in summary.apart} == {
        "calibration": (9, 63),
        "trial": (4, 4000),
        "runtime": (4, 12),
    }
    steady = {kernel.name: kernel.steady_ns for kernel in summary.kernels}
    assert steady == {"Fast | f32": 40, "main": 20, "Slow | f32": 0}


@pytest.mark.parametrize(("name", "is_last"), [("gelu_f_f32_00000001", True), ("sgemm", False)])
def test_a_program_that_times_itself_has_no_trials(name, is_last):
    process = Process()
    for _ in range(5):
        process.timed(name, 10)
    if not is_last:
        process.launch(name, 10)
    assert summarize([process.trace()]).apart == ()


@pytest.mark.parametrize("layers", [1, 4])
def test_a_program_that_times_a_part_of_each_step_has_no_trials(layers):
    process = Process()
    for _ in range(6):
        for _ in range(layers):
            process.timed("matmul_f_f32_00000001", 10)
            process.timed("gelu_f_f32_00000002", 10)
        process.launch("matmul_f_f32_00000001", 10)
        process.launch("adam_f_f32_00000003", 10)
    assert summarize([process.trace()]).apart == ()
