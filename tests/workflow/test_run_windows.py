"""`--skip`, `--for` and `--on-signal`, on the mock CUDA driver and on lavapipe."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from cubectl.profile.model.identity import Known
from cubectl.profile.readers import probe
from cubectl.profile.readers.dispatch import read_launches
from cubectl.profile.readers.interface import Reading
from tests.probes.mock_cuda import machine, program
from tests.support import CUBECTL, ROOT
from tests.vulkan.support import build_client, compile_glsl, write_script
from tests.vulkan.test_layer import INCREMENT

# Two variants of one name and some memory come first, and then launches without end.
SERVER = """
    driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4096))
    first, second = load("blur", "1"), load("blur", "2")
    load("set_up")()
    print(time.monotonic_ns(), flush=True)
    while True:
        first(), second(), second()
        time.sleep(0.002)
"""


def repeats(folder="run"):
    return json.loads(Path(folder, "run.json").read_text())["repeats"]


def trace_of(number=1):
    with open(f"run/run-{number}.probe", "rb") as stream:
        return read_launches(stream)


@contextmanager
def serving(*flags):
    """The recorder, once the program is under way. It is ended as by Ctrl-C."""
    environment = os.environ | machine().variables | {"PYTHONPATH": str(ROOT)}
    command = [*CUBECTL, "run", "-o", "run", *flags, "--", *program(SERVER)]
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as recorder:
        try:
            assert recorder.stdout.readline().strip().isdigit()
            yield recorder
        finally:
            os.killpg(recorder.pid, signal.SIGINT)
            recorder.communicate()


def wait_for(recorder, words):
    assert any(words in line for line in recorder.stderr)


def test_a_window_has_only_its_own_launches_with_their_names_and_the_memory_held():
    flags = "--skip", "1s", "--for", "500ms", "--then", "stop"
    result = machine().cubectl("run", "-o", "run", *flags, "--", *program(SERVER))
    assert result.returncode == 0, result.stderr
    [repeat], trace = repeats(), trace_of()
    assert (repeat["ended"], repeat["status"], repeat["losses"]) == (True, 0, [])
    assert repeat["window"]["length_ns"] == repeat["wall_ns"] == 500_000_000
    assert repeat["window"]["skip_ns"] >= 10**9
    assert ([name.kernel for name in trace.variants], trace.notes) == (["blur", "blur"], ())
    assert trace.memory["bytes"].tolist() == [4096]
    assert trace.starts_ns[0] > int(result.stdout.split()[0])


def test_variants_keep_the_labels_of_their_compilations_in_whatever_order_they_run():
    code = """
        unused, add, multiply = (load("binop", code) for code in "123")
        unused(), add(100), multiply(200)
        while True:
            multiply(200), add(100)
            time.sleep(0.002)
    """
    flags = "--skip", "500ms", "--for", "500ms", "--then", "stop"
    machine().cubectl("run", "-o", "run", *flags, "--", *program(code))
    known = [Known(f"Binop | {name}", entry_point="binop") for name in ("Sub", "Add", "Mul")]
    with open("run/run-1.probe", "rb") as stream:
        trace = probe.read(Reading(stream, "run", known=known))
    times = zip(trace.variant_ids, trace.durations_ns.tolist(), strict=True)
    found = {(trace.variants[variant].logged, took) for variant, took in times}
    assert found == {("Binop | Add", 100), ("Binop | Mul", 200)}


def test_a_closed_window_is_whole_while_the_program_runs_and_after_ctrl_c(cubectl):
    with serving("--for", "1s") as recorder:
        wait_for(recorder, "is recorded")
        written = Path("run/run-1.probe").read_bytes()
        assert cubectl("profile", "export", "run", "--format", "baseline").status == 0
        assert "set_up" in cubectl("profile", "summary").stdout
    assert recorder.returncode == 128 + signal.SIGINT
    assert Path("run/run-1.probe").read_bytes() == written
    assert cubectl("profile", "export", "run", "--format", "baseline").status == 0
    assert sorted(os.listdir("run")) == ["run-1.probe", "run.json"]


def test_each_trigger_and_signal_opens_a_window_of_its_own(cubectl):
    with serving("--on-signal", "--for", "500ms") as recorder:
        time.sleep(0.5)
        assert Path("run/run-1.probe").stat().st_size == 0
        assert cubectl("run", "--trigger").status == 0
        wait_for(recorder, "is recorded")
        recorder.send_signal(signal.SIGUSR1)
        wait_for(recorder, "is recorded")
    assert [(one["ended"], one["status"], one["losses"]) for one in repeats()] == [
        (True, 0, [])
    ] * 2
    first, second = trace_of(1), trace_of(2)
    assert first.starts_ns[-1] < second.starts_ns[0]
    assert set(first.variants) == set(second.variants)
    assert second.memory["bytes"].tolist() == [4096]
    assert "no run waits" in cubectl("run", "--trigger").stderr


def test_without_a_length_the_next_trigger_closes_the_window(cubectl):
    with serving("--on-signal") as recorder:
        cubectl("run", "--trigger", "-o", "run")
        wait_for(recorder, "is open")
        while not Path("run/run-1.probe").stat().st_size:
            time.sleep(0.01)
        time.sleep(0.3)
        cubectl("run", "--trigger", "-o", "run")
        wait_for(recorder, "is recorded")
    assert len(trace_of().durations_ns) > 0


def test_a_window_that_ctrl_c_cut_short_or_that_never_opened_is_not_whole(cubectl):
    with serving("--for", "1h"):
        pass
    assert not repeats()[0]["ended"]
    result = machine().cubectl("run", "--skip", "1h", "--", *program("load('kernel')()"))
    assert "no window opened" in result.stderr
    assert repeats("runs/latest")[0]["losses"]


def test_then_stop_also_ends_warm_ups_and_what_a_shell_started():
    command = ["sh", "-c", '"$@"; true', "sh", *program(SERVER)]
    flags = "--for", "300ms", "--then", "stop", "--repeat", "2"
    result = machine().cubectl("run", "-o", "run", *flags, "--", *command)
    assert (result.returncode, [one["ended"] for one in repeats()]) == (0, [True, True])
    logging = 'echo "| 2ms        | Gelu" >> "$CUBECL_DEBUG_LOG" && exec sleep 600; exec "$@"'
    command = ["sh", "-c", logging, "sh", *program(SERVER)]
    assert machine().cubectl("run", *flags, "--warmup-runs", "1", "--", *command).returncode == 0


@pytest.mark.usefixtures("lavapipe")
@pytest.mark.parametrize("use", ["once", "again"])
def test_a_window_on_vulkan_sees_command_buffers_that_were_recorded_before_it(cubectl, use):
    record, submit = f"begin 0 {use}; bind 0; dispatch 64 1 1; end", "submit 0 0 fenced"
    loop = f"repeat 999999999; {record}" if use == "once" else f"{record}; repeat 999999999"
    script = (
        f"device modern; kernel 0 {compile_glsl(INCREMENT)} main module; {loop}; {submit}; done"
    )
    flags = "--skip", "2s", "--for", "500ms", "--then", "stop"
    result = cubectl(
        "run", "-o", "run", *flags, "--", build_client(Path.cwd()), write_script(script)
    )
    assert result.status == 0, result.stderr
    trace = trace_of()
    assert ([name.kernel for name in trace.variants], trace.notes) == (["main"], ())
    assert (trace.durations_ns > 0).all()
    assert trace.memory["bytes"].tolist() == [7 << 20]


@pytest.mark.parametrize(
    "flags",
    [
        ["--for", "1s", "--timer", "log"],
        ["--skip", "1s", "--count"],
        ["--then", "stop"],
        ["--for", "0s"],
        ["--for", "5"],
        ["--trigger"],
    ],
)
def test_a_window_that_cannot_be_had_is_refused_before_anything_runs(cubectl, flags):
    result = cubectl("run", *flags, "--", sys.executable, "-c", "open('ran', 'w')")
    assert (result.status, os.listdir()) == (2, [])
