"""The layer as a timer. Any word from a sanitizer or the validation layer fails a test."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from cubectl.probes import vulkan
from cubectl.profile.model.trace import CopyKind, HostWork
from cubectl.profile.readers import probe
from tests.support import find_oracle
from tests.vulkan.support import HERE, VALIDATION, Outcome, build_client, compile_glsl, write_script

INCREMENT = """
layout(local_size_x = 8, local_size_y = 2) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() { atomicAdd(data[0], 1); }
"""
ONE = [1, 1, 1]


@pytest.fixture
def opening():
    """A device with the kernels `first` and `second`."""
    first, second = (compile_glsl(INCREMENT, entry=name) for name in ("first", "second"))
    return f"device modern; kernel 0 {first} first module; kernel 1 {second} second module\n"


def assert_timed_in_turn(trace, earliest=0, latest=2**63):
    """Launches are in order of their start, and none overlaps the next."""
    ends = trace.starts_ns + trace.durations_ns
    assert (trace.durations_ns > 0).all()
    assert (trace.starts_ns[1:] >= ends[:-1]).all()
    assert earliest <= trace.starts_ns[0]
    assert ends[-1] <= latest
    assert trace.notes == ()


def invocations():
    return int(np.fromfile("data", np.uint32)[0])


def test_each_kind_of_dispatch_is_timed_with_its_grid_and_block(bench, opening):
    outcome = bench.run(f"""{opening}
        begin 0 once; update 1 2 3 1; barrier; bind 0; dispatch 4 2 1; barrier; base 1 1 3; barrier
        bind 1; indirect 1; end; print-clock; submit 0 0 fenced; print-clock; dump 0 data; destroy
    """)
    assert outcome.launches == [("first", [4, 2, 1]), ("first", [1, 1, 3]), ("second", [0, 0, 0])]
    assert invocations() == 16 * (8 + 3 + 6)
    trace = outcome.trace
    assert_timed_in_turn(trace, *outcome.printed)
    assert trace.setups["block"].tolist() == [[8, 2, 1]] * 3
    assert (trace.timer, trace.step_ns, trace.is_software) == ("vulkan", 1, True)


def test_a_launch_lies_between_the_program_s_own_timestamps_and_makes_a_window(bench, opening):
    """lavapipe's timestamps are the host's clock."""
    outcome = bench.run(f"""{opening}
        begin 0 once; bind 0; dispatch 64 1 1; barrier; stamp 0; dispatch 2 1 1; barrier
        dispatch 3 1 1; end; submit 0 0 plain
        begin 1 once; stamp 1; bind 0; dispatch 4 1 1; stamp 2; stamp 3; end; submit 0 1 fenced
        print-stamp 0; print-stamp 1; destroy
    """)
    launches = outcome.items(probe.Kind.LAUNCH, probe.LAUNCH)
    opened, closed = outcome.printed
    assert launches[0]["end"] <= opened <= launches[1]["start"]
    assert launches[2]["end"] <= closed <= launches[3]["start"]
    [window] = outcome.items(probe.Kind.WINDOW, probe.WINDOW)
    assert (window["first"], window["last"]) == (launches[1]["order"], launches[2]["order"])


def test_a_timed_stretch_of_several_passes_is_one_window(bench, opening):
    """As CubeCL does it: each later pass writes only the closing query again."""
    more = "begin 0 once; bind 0; dispatch 1 1 1; stamp 1; end; submit 0 0 fenced"
    outcome = bench.run(f"""{opening} repeat 2
        begin 0 once; stamp 0; bind 0; dispatch 1 1 1; stamp 1; end; submit 0 0 fenced; {more}
        {more}; begin 0 once; bind 0; dispatch 1 1 1; end; submit 0 0 fenced; done; destroy
    """)
    orders = [one["order"] for one in outcome.items(probe.Kind.LAUNCH, probe.LAUNCH)]
    windows = [
        (one["first"], one["last"]) for one in outcome.items(probe.Kind.WINDOW, probe.WINDOW)
    ]
    assert windows == [(orders[0], orders[2]), (orders[4], orders[6])]


def test_work_has_the_time_and_thread_of_its_submission(bench, opening):
    work = "begin 0 once; bind 0; dispatch 1 1 1; barrier; copy 0 5 64; end"
    other = write_script(f"{work}; submit 0 0 fenced")
    outcome = bench.run(f"""{opening} {work}; print-clock; submit 0 0 plain; print-clock; wait
        thread {other}; join; destroy""")
    launches = outcome.items(probe.Kind.LAUNCH, probe.ISSUED_LAUNCH)
    copies = outcome.items(probe.Kind.COPY, probe.ISSUED_COPY)
    assert outcome.printed[0] < launches[0]["issued"] < outcome.printed[1]
    calls = [(one["issued"], one["setting"][-1]) for one in launches]
    assert calls == [(one["issued"], one["thread"]) for one in copies]
    assert calls[0][1] != calls[1][1]


def test_waiting_again_for_work_that_is_done_is_no_wait(bench, opening):
    script = f"""{opening} begin 0 once; bind 0; dispatch 1 1 1; end; submit 0 0 gated; open
        repeat 200; wait-gate; done; wait; destroy"""
    host = bench.run(script, VK_INSTANCE_LAYERS=vulkan.LAYER).items(probe.Kind.HOST, probe.HOST)
    first, *again, _ = [one["end"] - one["start"] for one in host if one["kind"] == 3]
    assert first > 0
    assert all(took >= 50_000 for took in again), "only one that was descheduled counts"


@pytest.mark.parametrize(
    ("stages", "added"),
    [
        ("2048 2048", 0),
        ("65536 65536", 0),
        ("8192 1", 0),
        ("4096 2048", 1),
        ("2048 4096", 1),
        ("1 8192", 1),
    ],
)
def test_a_barrier_keeps_launches_apart_only_if_its_stages_cover_them(
    bench, opening, stages, added
):
    """2048 is the compute stage, 4096 transfer, 1 and 8192 the pipeline's ends, and 65536 all."""
    script = f"""{opening} begin 0 once; barrier; bind 0; dispatch 1 1 1; stages {stages}
        dispatch 1 1 1; end; submit 0 0 fenced; destroy"""
    said = bench.run(script, is_quiet=False, **bench.odd(), ODD_SAYS_BARRIERS="1").stderr
    assert said.count("barrier") == 3 + added


def test_a_program_of_vulkan_1_0_is_timed_on_the_host_s_clock(bench):
    module = compile_glsl(INCREMENT, target="vulkan1.0")
    outcome = bench.run(f"""device old; kernel 0 {module} main module; begin 0 once; bind 0
        dispatch 1 1 1; end; print-clock; submit 0 0 fenced; print-clock; destroy""")
    assert_timed_in_turn(outcome.trace, *outcome.printed)


@pytest.mark.parametrize("how", ["plain", "second"])
def test_a_command_buffer_is_recorded_each_time_that_it_runs(bench, opening, how):
    outcome = bench.run(f"""{opening}
        begin 0 again; bind 0; dispatch 1 1 1; end
        begin 1 simultaneous; bind 1; repeat 40; dispatch 2 1 1; barrier; done; end
        begin 2 once; bind 0; dispatch 9 9 9; end
        repeat 3; submit 0 0 {how}; wait; done
        submit 0 101 {how}; submit 0 1 {how}; wait; dump 0 data; destroy
    """)
    first, second = [("first", ONE)], [("second", [2, 1, 1])] * 40
    assert outcome.launches == first * 3 + second + first + second * 2
    assert invocations() == 16 * (4 + 2 * 120)
    assert_timed_in_turn(outcome.trace)


def test_what_is_reset_or_freed_is_forgotten(bench, opening):
    outcome = bench.run(f"""{opening}
        begin 0 again; bind 0; dispatch 9 1 1; end; reset
        begin 0 once; bind 1; dispatch 1 1 1; end; submit 0 0 fenced
        begin 0 again; bind 0; dispatch 2 1 1; end; submit 0 0 fenced; free 0
        begin 0 once; end; submit 0 0 fenced
        begin 0 once; bind 0; dispatch 3 1 1; end; submit 0 0 fenced; reset; destroy
    """)
    assert outcome.launches == [("second", ONE), ("first", [2, 1, 1]), ("first", [3, 1, 1])]


@pytest.mark.parametrize("use", ["once", "again"])
def test_secondary_command_buffers_are_timed_each_time_that_they_run(bench, opening, use):
    runs = 1 if use == "once" else 2
    outcome = bench.run(f"""{opening}
        begin 4 simultaneous; bind 0; dispatch 1 1 1; end
        begin 5 again; bind 1; dispatch 1 1 1; end; begin 6 again; end
        begin 0 {use}; execute 4 4; bind 1; dispatch 7 1 1; barrier; execute 5 6; execute 4; end
        repeat {runs}; submit 0 0 fenced; done; destroy
    """)
    first, second = ("first", ONE), ("second", ONE)
    assert outcome.launches == [first, first, ("second", [7, 1, 1]), second, first] * runs
    assert_timed_in_turn(outcome.trace)


def test_the_layer_does_not_wait_for_work_that_the_program_holds_back(bench, opening):
    """The gate opens only after the later submissions, so a wait in one would never end."""
    outcome = bench.run(f"""{opening}
        begin 0 simultaneous; bind 0; dispatch 1 1 1; end
        submit 0 0 gated; repeat 20; submit 0 0 plain; done; print-clock; open; wait; destroy
    """)
    assert len(outcome.launches) == 21
    assert_timed_in_turn(outcome.trace, *outcome.printed)


def test_submissions_past_the_limit_are_dropped_and_counted(bench, opening):
    script = f"""{opening}
        begin 0 simultaneous; bind 0; dispatch 1 1 1; end
        submit 0 0 gated; repeat 4099; submit 0 0 plain; done; open; wait; dump 0 data; destroy"""
    trace = bench.run(script, VK_INSTANCE_LAYERS=vulkan.LAYER).trace
    assert (len(trace.durations_ns), trace.incomplete) == (4096, "the probe dropped 4 records")
    assert invocations() == 16 * 4100


def test_threads_and_devices_keep_their_launches_apart(bench, opening):
    work = "repeat 30; begin 0 once; bind {0}; dispatch {1} 1 1; end; submit 0 0 fenced; done"
    sharing = [write_script(work.format(kernel, 1 + kernel)) for kernel in (0, 1)]
    own = write_script(f"{opening}{work.format(0, 3)}")
    outcome = bench.run(
        f"{opening} thread {sharing[0]}; thread {sharing[1]}; thread {own}; join; exit 0",
        ASAN_OPTIONS="detect_leaks=0",
        VK_LAYER_VALIDATE_SYNC="0",  # The threads race on purpose.
    )
    trace = outcome.trace
    setups = trace.setups[trace.setup_ids]
    places = zip(setups["device"].tolist(), setups["grid"][:, 0].tolist(), strict=True)
    assert Counter(places) == {(0, 1): 30, (0, 2): 30, (1, 3): 30}
    assert len(set(setups["stream"].tolist())) == len(trace.devices) == 2
    assert trace.notes == ()


def test_a_buffer_that_may_run_on_two_queues_at_once_is_not_timed_then(bench, opening):
    script = f"""{opening.replace("modern", "modern 2")}
        begin 0 simultaneous; bind 0; dispatch 1 1 1; end; begin 1 once; bind 1; dispatch 1 1 1; end
        submit 0 0 plain; wait; submit 1 0 plain; wait
        submit 0 0 gated; submit 1 0 plain; submit 1 1 plain; open; wait; destroy"""
    outcome = bench.run(script, **bench.odd())
    launches = sorted(outcome.items(probe.Kind.LAUNCH, probe.LAUNCH), key=lambda one: one["order"])
    assert [bool(one["end"]) for one in launches] == [True, True, False, False, True]
    streams = [np.frombuffer(one["setting"], probe.SETTING)["stream"][0] for one in launches]
    assert streams == [0, 1, 0, 1, 1]


def test_narrow_timestamps_that_wrap_in_a_launch_give_its_time(bench, opening):
    script = f"""{opening} begin 0 once; bind 0; dispatch 1 1 1; barrier; dispatch 1 1 1; end
        print-clock; submit 0 0 fenced; print-clock; destroy"""
    outcome = bench.run(script, **bench.odd(36))
    assert_timed_in_turn(outcome.trace, *outcome.printed)
    assert outcome.trace.step_ns == 4
    assert (outcome.trace.durations_ns % 4 == 0).all()


def test_without_calibration_work_is_placed_by_its_submission(bench, opening):
    script = f"""{opening} begin 0 once; bind 0; dispatch 1 1 1; end
        print-clock; submit 0 0 fenced; print-clock; destroy"""
    outcome = bench.run(script, **bench.odd(36), ODD_UNCALIBRATED="1")
    trace, (before, after) = outcome.trace, outcome.printed
    assert before <= trace.starts_ns[0] < trace.starts_ns[0] + trace.durations_ns[0] <= after
    assert "no calibrated timestamps" in trace.notes[0]


def test_a_queue_without_timestamps_gives_launches_without_times(bench, opening):
    script = f"{opening} begin 0 once; bind 0; dispatch 1 1 1; end; submit 0 0 fenced; destroy"
    assert bench.run(script, **bench.odd(0)).trace.durations_ns.tolist() == [-1]


def test_copies_memory_and_host_work_are_recorded(bench, opening):
    outcome = bench.run(f"""{opening}
        begin 0 once; copy 5 0 100; barrier; copy 0 1 200; barrier; copy2 1 6 300; barrier
        copy 5 6 400; update 2 0 0 0; fill 3 1024; bind 0; dispatch 1 1 1; end
        submit 0 0 fenced; wait; destroy
    """)
    trace = outcome.trace
    assert trace.copies[["kind", "bytes"]].tolist() == [
        (CopyKind.TO_DEVICE, 100),
        (CopyKind.WITHIN_DEVICE, 200),
        (CopyKind.TO_HOST, 300),
        (CopyKind.OTHER, 400),
        (CopyKind.TO_DEVICE, 12),
        (CopyKind.FILL, 2**20 - 1024),
    ]
    assert (trace.copies["end"][:-1] <= trace.copies["start"][1:]).all()
    assert trace.memory["bytes"].tolist() == [2**20] * 7 + [-(2**20)] * 7
    # A submission may count as blocked too, on a busy machine.
    kinds = Counter(
        one["kind"] for one in outcome.items(probe.Kind.HOST, probe.HOST) if one["kind"] < 4
    )
    assert kinds == {HostWork.ALLOCATING: 14, HostWork.COMPILING: 4, HostWork.WAITING: 2}


def test_a_program_that_exits_with_work_in_flight_keeps_it_and_its_status(bench, opening):
    script = f"{opening} begin 0 once; bind 0; dispatch 1 1 1; end; fork; submit 0 0 plain; exit 7"
    outcome = bench.run(script, status=7, ASAN_OPTIONS="detect_leaks=0")
    assert (outcome.launches, outcome.trace.notes) == ([("first", ONE)], ())


def test_work_that_never_ends_is_counted_as_dropped_at_exit(bench, opening):
    script = f"{opening} begin 0 once; bind 0; dispatch 1 1 1; end; submit 0 0 gated; exit 0"
    outcome = bench.run(script, ASAN_OPTIONS="detect_leaks=0", VK_INSTANCE_LAYERS=vulkan.LAYER)
    assert outcome.trace.incomplete == "the probe dropped 1 record"


def test_a_killed_program_leaves_what_it_did_without_another_call(bench, opening):
    script = f"{opening} begin 0 once; bind 0; dispatch 1 1 1; end; submit 0 0 fenced; pause"
    client, records = bench.start(script)
    with client:
        assert client.stdout.readline() == "paused\n"
        outcome, deadline = Outcome(records, [], ""), time.monotonic() + 60
        while not outcome.launches and time.monotonic() < deadline:
            time.sleep(0.05)
        client.kill()
    assert client.returncode == -signal.SIGKILL
    assert outcome.launches == [("first", ONE)]
    assert "did not finish" in outcome.trace.incomplete


def test_a_file_that_cannot_be_written_leaves_the_program_running(bench, opening):
    script = f"{opening} begin 0 once; bind 0; dispatch 1 1 1; end; submit 0 0 fenced; dump 0 data"
    outcome = bench.run(f"{script}; destroy", is_quiet=False, CUBECTL_PROBE_FILE="/dev/full")
    assert outcome.stderr.startswith("cubectl: recording stopped")
    assert invocations() == 16


@pytest.mark.usefixtures("built_layer")
def test_memory_stays_level_over_many_launches(bench, opening, tmp_path):
    rounds = "repeat 2000; begin 0 once; bind 0\n" + "dispatch 0 1 1\n" * 4
    rounds += "end; submit 0 0 fenced; done; print-memory\n"
    records = tmp_path / "records"
    environment = bench.plain | vulkan.prepare(bench.plain) | {"CUBECTL_PROBE_FILE": str(records)}
    command = [build_client(tmp_path), write_script(opening + rounds * 4)]
    pages = list(map(int, subprocess.check_output(command, env=environment).split()))
    launches = len(Outcome(records, [], "").trace.durations_ns)
    assert launches == 4 * 2000 * 4
    # The submissions between two harvests vary. A query pool for each would take 10 times this.
    assert (pages[-1] - pages[0]) * os.sysconf("SC_PAGESIZE") < 4 << 20


@pytest.mark.parametrize("how", ["module", "inline", "object"])
@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_block_sizes_follow_specialization_and_modules_are_kept(bench, how, target):
    """glslang marks a constant as the size for the one, and uses LocalSizeId for the other."""
    source = INCREMENT.replace("local_size_x = 8", "local_size_x = 8, local_size_x_id = 0")
    module = compile_glsl(source, target=target, entry="a/b")
    script = f"""device modern; kernel 0 {module} a/b {how}; kernel 1 {module} a/b {how} 5
        begin 0 once; bind 0; dispatch 1 1 1; barrier; bind 1; dispatch 1 1 1; end
        submit 0 0 fenced; dump 0 data; destroy"""
    trace = bench.run(script, CUBECTL_PROBE_MODULES="kept").trace
    assert trace.setups["block"].tolist() == [[8, 2, 1], [5, 2, 1]]
    assert invocations() == 16 + 10
    assert len(set(trace.variants)) == 2
    kept = list(Path("kept").iterdir())
    assert [path.read_bytes() for path in kept] == [module.read_bytes()] * 2
    assert all(path.match("a_b-????????????????.spv") for path in kept)


def test_the_order_of_globals_is_no_part_of_a_module_s_hash(bench, oracle):
    def module(name, variables, values):
        interface = " ".join(f"%{variable}" for variable in variables)
        declared = "\n".join(f"%{variable} = OpVariable %5 Private" for variable in variables)
        text = f"""OpCapability Shader \n OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %1 "main" {interface} \n OpExecutionMode %1 LocalSize 1 1 1
            %2 = OpTypeVoid \n %3 = OpTypeFunction %2 \n %4 = OpTypeInt 32 0
            %5 = OpTypePointer Private %4 \n {declared}
            %8 = OpConstant %4 {values[0]} \n %9 = OpConstant %4 {values[1]}
            %1 = OpFunction %2 None %3 \n %10 = OpLabel \n OpReturn \n OpFunctionEnd"""
        oracle("spirv-as", "--preserve-numeric-ids", "-", "-o", name, input=text)
        return f"kernel 0 {name} main module"

    outcome = bench.run(f"""device modern; {module("one", [6, 7], [1, 2])}
        {module("same", [7, 6], [1, 2])}; {module("other", [6, 7], [2, 1])}; destroy""")
    assert len(outcome.items(probe.Kind.KERNEL, probe.KERNEL)) == 2


def test_the_validation_layer_is_listening_below_ours(bench, opening):
    script = f"{opening} begin 0 once; copy 5 0 100; copy 0 6 100; end; destroy"
    said = bench.run(script, is_quiet=False, VK_LOADER_DEBUG="layer").stderr
    assert "READ_AFTER_WRITE" in said
    from_the_program_down = said.partition("vkCreateDevice layer callstack")[2]
    assert from_the_program_down.index(vulkan.LAYER) < from_the_program_down.index(VALIDATION)


@pytest.mark.usefixtures("built_layer")
def test_the_user_s_layers_and_paths_stay():
    own = {"PATH": os.environ["PATH"], "VK_INSTANCE_LAYERS": "theirs", "XDG_DATA_DIRS": "/data"}
    variables = vulkan.prepare(own)
    assert variables["VK_INSTANCE_LAYERS"] == f"{vulkan.LAYER}:theirs"
    assert variables["XDG_DATA_DIRS"].endswith(":/data")
    assert vulkan.prepare(own | variables)["VK_INSTANCE_LAYERS"] == f"{vulkan.LAYER}:theirs"
    assert vulkan.prepare(own | {"VK_LAYER_PATH": "/layers"})["VK_LAYER_PATH"].endswith(":/layers")


@pytest.mark.usefixtures("built_layer", "lavapipe")
@pytest.mark.parametrize("variables", [{}, {"VK_LAYER_PATH": "/nowhere"}])
def test_the_trial_makes_one_launch(tmp_path, variables):
    environment = os.environ | variables | {"CUBECTL_PROBE_FILE": str(tmp_path / "records")}
    subprocess.run(
        vulkan.trial_command(), env=environment | vulkan.prepare(environment), check=True
    )
    assert Outcome(tmp_path / "records", [], "").launches == [("trial", ONE)]


@pytest.mark.usefixtures("lavapipe")
def test_the_trial_says_that_there_is_no_driver():
    environment = os.environ | {"VK_DRIVER_FILES": "/nowhere.json"}
    done = subprocess.run(vulkan.trial_command(), env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr[:24]) == (1, "no working Vulkan driver")


@pytest.mark.usefixtures("built_layer", "lavapipe")
def test_a_wgsl_program_is_timed_and_its_modules_are_kept(cubectl):
    program = [sys.executable, HERE / "wgpu_program.py"]
    result = cubectl("run", "--timer", "gpu", "--spirv", "-o", "run", "--", *program)
    assert result.status == 0, result.stderr
    summary = cubectl("profile", "summary", "run", "--json").json
    assert {k["name"]: k["launches"] for k in summary["kernels"]} == {"saxpy": 3, "collatz": 1}
    assert summary["timer"] == "vulkan"
    for name in ("saxpy", "collatz"):
        [module] = Path("run/spirv").glob(f"{name}-*.spv")
        subprocess.run([find_oracle("spirv-val"), module], check=True)
