"""`run` loses nothing of the user's, and never leaves a part that passes for a whole."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import CUBECTL, ROOT

LAUNCH = 'echo "| 2ms        | Gelu | f32" >> "$CUBECL_DEBUG_LOG"'


def sh(script):
    return "--", "sh", "-c", script


def contents(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def launches(cubectl, *paths):
    return cubectl("profile", "summary", *paths, "--json").json["launches"]


def waiting_run(*flags):
    """A recorder whose program has launched once, and ends when its stdin does."""
    command = [*CUBECTL, "run", *flags, *sh(f"{LAUNCH}; echo ready; cat")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def test_force_leaves_the_user_s_files_and_does_not_read_them(cubectl):
    dump = f'{LAUNCH}; touch "$CUBECL_DEBUG_SPIRV/$$.spv"'
    cubectl("run", "-o", "a", "--spirv", *sh(dump))
    mine = {"a/mine.log": b"| 9s         | Mine\n", "a/run-7.log": b"x", "a/spirv/mine.spv": b"y"}
    for name, data in mine.items():
        Path(name).write_bytes(data)
    assert cubectl("run", "-o", "a", "--force", *sh(LAUNCH)).status == 0
    assert contents("a").keys() - mine.keys() == {"a/run.json", "a/run-1.log"}
    assert (mine.items() <= contents("a").items(), launches(cubectl, "a")) == (True, 1)


@pytest.mark.parametrize(("program", "status"), [("./no-interpreter", 127), ("./a", 126)])
def test_a_program_that_cannot_start_leaves_the_earlier_run(cubectl, program, status):
    Path("no-interpreter").write_text("#!/no/such/shell\n")
    Path("no-interpreter").chmod(0o755)
    cubectl("run", "-o", "a", "--repeat", "2", *sh(LAUNCH))
    before = contents("a")
    assert cubectl("run", "-o", "a", "--force", "--", program).status == status
    assert contents("a") == before
    assert cubectl("run", "--", program).status == status
    assert sorted(os.listdir("runs")) == [".gitignore", "latest"]


def test_a_run_that_fails_keeps_the_one_that_it_was_to_replace(cubectl):
    cubectl("run", "-o", "a", "--repeat", "3", *sh(LAUNCH))
    for _ in range(2):
        assert "a/.previous" in cubectl("run", "-o", "a", "--force", *sh("exit 101")).stderr
        assert launches(cubectl, "a/.previous") == 3
    cubectl("run", "-o", "a", "--force", *sh(LAUNCH))
    assert sorted(os.listdir("a")) == ["run-1.log", "run.json"]


def test_a_record_cannot_name_a_file_outside_its_folder(cubectl):
    cubectl("run", "-o", "a", *sh(LAUNCH))
    Path("precious").touch()
    record = json.loads(Path("a/run.json").read_text()) | {"modules": ["../precious"]}
    Path("a/run.json").write_text(json.dumps(record))
    assert cubectl("run", "-o", "a", "--force", *sh(LAUNCH)).status == 2
    assert Path("precious").exists()


def test_two_runs_cannot_share_a_folder(cubectl):
    with waiting_run("-o", "a") as first:
        second = cubectl("run", "-o", "a", "--force", *sh(LAUNCH))
        first.communicate()
    assert (first.returncode, second.status, "another run" in second.stderr) == (0, 2, True)
    assert launches(cubectl, "a") == 1


def test_a_child_that_outlives_its_repeat_adds_nothing(cubectl):
    os.mkfifo("go")
    os.mkfifo("done")
    late = '(cat go; echo "| 9s         | Late" >&3; echo > done) >/dev/null &'
    cubectl("run", "-o", "a", *sh(f'{LAUNCH}; exec 3>> "$CUBECL_DEBUG_LOG"; {late}'))
    Path("go").write_text("")
    Path("done").read_text()
    assert launches(cubectl, "a") == 1


def test_what_a_killed_recorder_leaves_is_read_but_is_not_whole(cubectl):
    with waiting_run("-o", "a") as recorder:
        recorder.send_signal(signal.SIGKILL)
    result = cubectl("profile", "summary", "a", "--json")
    assert (result.json["launches"], "may be partial" in result.stderr) == (1, True)
    assert cubectl("profile", "export", "a", "--format", "baseline").status == 2


def test_latest_follows_a_run_into_another_folder(cubectl):
    cubectl("run", *sh(LAUNCH))
    cubectl("run", "-o", "elsewhere", "--repeat", "2", *sh(LAUNCH))
    assert (launches(cubectl), launches(cubectl, "runs")) == (2, 1)


def test_the_program_s_output_can_be_kept_out_of_the_json(cubectl):
    result = cubectl("run", "--json", "--program-output", "stderr", *sh(f"{LAUNCH}; echo hello"))
    assert (result.json["launches"], "hello" in result.stderr) == (1, True)


# Logs like CubeCL 0.12 when the log is on, and else records like a probe.
DEVICE = f"""
import os, sys
sys.path.insert(0, {str(ROOT)!r})
from tests.profile.probe_files import Process
if log := os.environ.get("CUBECL_DEBUG_LOG"):
    open(log, "w").write("| 50µs       | KernelBinop | AddOp_0a1b2c3d\\n")
    sys.exit(int(sys.argv[1]))
process = Process()
process.launch("kernel_binop_c_f32_n_4_0a1b2c3d", 1600)
open(os.environ["CUBECTL_PROBE_FILE"], "ab").write(process.data())
open("memory.log", "a").write(
    "Number of allocations: 1 Bytes in use: 1 B Bytes used for padding: 0 B "
    "Total bytes reserved: 9 B\\n"
)
"""


def on_device(cubectl, *flags, logged_status=0):
    program = "--", sys.executable, "-c", DEVICE, logged_status
    return cubectl("run", "--timer", "gpu", "--json", *flags, *program)


def test_a_warm_up_names_the_kernels_of_later_runs_too(cubectl):
    names = [
        on_device(cubectl, *flags).json["hot_spot"] for flags in ([], ["--warmup-runs", "1"], [])
    ]
    assert names == ["KernelBinop | f32", "KernelBinop | AddOp", "KernelBinop | AddOp"]


def test_a_warm_up_that_the_log_breaks_goes_without_it(cubectl):
    result = on_device(cubectl, "--warmup-runs", "1", logged_status=101)
    assert (result.status, result.json["total_ns"], result.json["runs"]) == (0, 1600, 1)


def test_the_gpu_timer_turns_cubecl_s_off_and_keeps_its_memory_log(cubectl):
    Path("cubecl.toml").write_text('memory.logger = { level = "full", file = "memory.log" }\n')
    for _ in range(2):
        on_device(cubectl)
    reports = cubectl("profile", "timeline", "--json").json["memory_log"]
    assert [report["reserved_bytes"] for report in reports] == [9]
    Path("cubecl.toml").write_text('profiling.logger.level = "medium"')
    result = cubectl("run", "--timer", "gpu", *sh('echo "[$CUBECL_DEBUG_LOG]"'))
    assert (result.stdout[:3], "neither CUDA nor Vulkan" in result.stderr) == ("[0]", True)


def test_without_a_compiler_the_gpu_timer_says_so_before_anything_runs(cubectl, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    result = cubectl("run", "--timer", "gpu", *sh("touch ran"))
    assert (result.status, "compiler" in result.stderr, os.listdir()) == (2, True, [])


def test_another_backend_is_no_base_even_under_the_log(cubectl, monkeypatch):
    for backend in ("cuda", "vulkan"):
        monkeypatch.setenv("BURN_DEVICE", backend)
        cubectl("run", "-o", backend, "--repeat", "3", *sh(f"{LAUNCH}; {LAUNCH}"))
    result = cubectl("profile", "diff", "cuda", "vulkan", "--check")
    assert (result.status, "vulkan" in result.stderr) == (2, True)
