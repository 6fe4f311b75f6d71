import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cubectl.workflow.recording.provenance import usable_cpus
from tests.support import CUBECTL, RECORDINGS

LAUNCH = 'echo "| 2ms        | Gelu | f32" >> "$CUBECL_DEBUG_LOG"'


def sh(script):
    return "--", "sh", "-c", script


def record_of(folder="runs/latest"):
    return json.loads(Path(folder, "run.json").read_text())


def test_each_repeat_has_a_fresh_log_that_summary_reads_back(cubectl):
    result = cubectl("run", "--repeat", "3", "--json", *sh(f"{LAUNCH}; {LAUNCH}")).json
    assert (result["runs"], result["launches"], result["total_ns"]) == (3, 6, 12_000_000)
    assert Path(result["folder"]) == Path("runs/latest").resolve()
    assert [repeat["files"]["log"] for repeat in record_of()["repeats"]] == [
        f"run-{n}.log" for n in "123"
    ]
    assert cubectl("profile", "summary", "--json").json["kernels"] == result["kernels"]
    assert "Gelu | f32" in cubectl("run", *sh(LAUNCH)).stdout
    assert cubectl("profile", "summary", "--json").json["launches"] == 1
    assert cubectl("profile", "summary", "runs", "--json").json["launches"] == 7


def test_the_record_has_provenance_and_no_foreign_variable(cubectl, monkeypatch, oracle):
    oracle("git", "init", "--quiet")
    oracle("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "--allow-empty", "-m", "t")
    monkeypatch.setenv("API_TOKEN", "hunter2")
    monkeypatch.setenv("CUBECL_AUTOTUNE_LEVEL", "0")
    Path("cubectl.yaml").write_text(json.dumps({"run": {"command": ["sh", "-c", LAUNCH]}}))
    assert cubectl("run", "-o", "mine").status == 0
    record = record_of("mine")
    assert (record["version"], record["commit"]) == (3, oracle("git", "rev-parse", "HEAD").strip())
    assert record["variables"].keys() == {"CUBECL_AUTOTUNE_LEVEL", "CUBECL_DEBUG_OPTION"}
    assert record["repeats"][0]["wall_ns"] > 0
    assert "hunter2" not in json.dumps(record)


def test_the_record_counts_the_processors_that_taskset_leaves():
    one = str(min(os.sched_getaffinity(0)))
    subprocess.run(["taskset", "-c", one, *CUBECTL, "run", "-o", "mine", *sh(LAUNCH)], check=True)
    assert record_of("mine")["machine"]["usable_cpus"] == "1"


@pytest.mark.parametrize(
    ("text", "most"), [("150000 100000\n", 1), ("50000 100000\n", 1), ("max 100000\n", 4096)]
)
def test_a_container_s_quota_limits_the_processors(text, most):
    Path("cpu.max").write_text(text)
    assert usable_cpus(Path("cpu.max")) == min(most, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize(
    ("release", "option"), [("0.5", "debug|profile-medium"), ("0.10", "profile-medium")]
)
def test_variables_are_spelled_for_the_release(cubectl, release, option):
    result = cubectl("run", "--cubecl", release, *sh('echo "$CUBECL_DEBUG_OPTION"'))
    assert result.stdout.splitlines()[0] == option


def test_a_release_without_a_profiling_log_is_named(cubectl):
    warnings = cubectl("run", "--cubecl", "0.12.0-pre.3", "--", "true").stderr
    assert "CubeCL 0.12.0-pre.3 has no profiling log" in warnings


def test_the_user_s_sinks_still_get_the_log(cubectl, monkeypatch):
    Path("cubecl.toml").write_text('[profiling]\nlogger = { level = "basic", file = "own.log" }')
    cubectl("run", "--repeat", "2", *sh(LAUNCH))
    assert Path("own.log").read_text().count("Gelu") == 2
    monkeypatch.setenv("CUBECL_DEBUG_LOG", "stderr")
    assert "| 2ms        | Gelu" in cubectl("run", *sh(LAUNCH)).stderr


def test_a_nul_is_no_path_and_no_argument(cubectl):
    Path("cubecl.toml").write_text('profiling.logger.file = "a\\u0000"')
    result = cubectl("run", *sh(LAUNCH))
    assert (result.status, "cannot copy the log" in result.stderr) == (0, True)
    Path("cubectl.yaml").write_text('run: {command: [echo, "a\\0"]}')
    assert cubectl("run").status == 2


def test_the_program_keeps_its_arguments_streams_and_status():
    command = [
        *CUBECTL,
        "run",
        *sh(f'{LAUNCH}; cat; echo "$@"; exit 7'),
        "sh",
        "--json",
        "--",
        "-h",
    ]
    done = subprocess.run(command, input="typed\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[:2]) == (7, ["typed", "--json -- -h"])
    assert "Gelu | f32" in done.stdout


def test_a_crash_ends_the_repeats_and_keeps_the_log(cubectl):
    result = cubectl("run", "--repeat", "3", *sh(f"{LAUNCH}; kill -SEGV $$"))
    assert (result.status, len(record_of()["repeats"])) == (128 + signal.SIGSEGV, 1)
    assert "Gelu | f32" in result.stdout
    assert "ended with status 101" in cubectl("run", *sh("exit 101")).stderr


WAITER = f"""
import os, signal, sys, time
os.system({LAUNCH!r})
seen = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: seen.append(1))
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.5)
sys.exit(40 + len(seen))
"""
WAIT = [*CUBECTL, "run", "--repeat", "2", "--", sys.executable, "-c", WAITER]


def interruptible():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job starts with it ignored.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program(number):
    options = {"start_new_session": True, "preexec_fn": interruptible, "text": True}
    with subprocess.Popen(WAIT, stdout=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert "Gelu | f32" in process.stdout.read()
    assert process.returncode == 41


@pytest.mark.parametrize("sender", ["group", "timeout"])
def test_a_signal_to_the_whole_group_reaches_the_program_once(sender):
    options = {"start_new_session": True, "text": True}
    with subprocess.Popen(WAIT, stdout=subprocess.PIPE, **options) as process:
        process.stdout.readline()
        if sender == "timeout":
            process.terminate()
        os.killpg(process.pid, signal.SIGTERM)
        process.communicate()
    assert process.returncode == 41


@pytest.mark.parametrize("size", [5, 300_000])
def test_each_run_reads_the_same_stdin(size):
    Path("input").write_bytes(data := os.urandom(size))
    command = [*CUBECTL, "run", "--warmup-runs", "1", "--repeat", "2", *sh("cat >> seen")]
    with open("input", "rb") as file:
        subprocess.run(command, stdin=file, check=True)
    subprocess.run(command, input=data, check=True)
    assert Path("seen").read_bytes() == data * 6


def test_what_no_run_reads_of_a_pipe_is_left_in_it():
    run = [*CUBECTL, "run", "--repeat", "2", *sh('read line; echo "$line" >> seen')]
    subprocess.run(["sh", "-c", '"$@"; cat > left', "sh", *run], input=b"one\ntwo\n", check=True)
    assert (Path("seen").read_text(), Path("left").read_text()) == ("one\none\n", "two\n")


@pytest.mark.parametrize("is_typed", [True, False])
def test_an_interrupt_on_a_terminal_reaches_the_program_once(is_typed):
    keyboard, terminal = pty.openpty()

    def on_terminal():
        interruptible()
        os.login_tty(terminal)

    with subprocess.Popen(WAIT, preexec_fn=on_terminal) as process:
        shown = b""
        while b"ready" not in shown:
            shown += os.read(keyboard, 1024)
        os.write(keyboard, b"\x03") if is_typed else process.send_signal(signal.SIGINT)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert (process.returncode, len(record_of()["repeats"])) == (41, 1)


def test_warm_up_runs_are_discarded_but_for_autotune_s_decisions(cubectl):
    cold = f"cat '{RECORDINGS}/0.10/everything.log' >> \"$CUBECL_DEBUG_LOG\""
    program = sh(f"if mkdir cache 2>/dev/null; then {cold}; else {LAUNCH}; fi")
    assert "autotuned" in cubectl("run", *program).stderr
    Path("cache").rmdir()
    result = cubectl("run", "--warmup-runs", "2", "--json", *program)
    assert (result.json["launches"], "autotuned" in result.stderr) == (1, False)
    assert len(cubectl("profile", "autotune", "--json").json["tunings"]) == 1


def test_without_profiling_wall_times_are_compared(cubectl):
    for name in ("a", "b"):
        program = sh('test -z "$CUBECL_DEBUG_LOG$CUBECL_DEBUG_OPTION"')
        assert cubectl("run", "--no-profile", "-o", name, *program).status == 0
    assert [path.name for path in Path("a").iterdir()] == ["run.json"]
    diff = cubectl("profile", "diff", "a", "b", "--json").json
    assert diff["wall"]["base_ns"] == record_of("a")["repeats"][0]["wall_ns"]
    assert "--no-profile" in cubectl("profile", "summary", "a").stderr


DUMP = f'{LAUNCH}; echo "$CUBECL_DEBUG $CUBECL_DEBUG_SPIRV" > "$CUBECL_DEBUG_SPIRV/$$.spv"'


def dumped():
    (module,) = Path("runs/latest/spirv").iterdir()
    return module.read_text()


def test_dumps_come_through_one_path_and_are_not_mixed_up(cubectl):
    cubectl("run", "--spirv", *sh(DUMP))
    first = dumped()
    cubectl("run", "--spirv", *sh(DUMP))
    assert (dumped(), first[:3]) == (first, "1 /")


def test_where_lines_need_the_log_the_dumps_are_those_of_a_logged_warm_up(cubectl):
    compiled = f"cat '{RECORDINGS}/0.10/everything.log' >> \"$CUBECL_DEBUG_LOG\""
    dump = 'echo "probe: ${CUBECTL_PROBE_FILE:+on}" > "$CUBECL_DEBUG_SPIRV/kernel.spv"'
    cubectl("run", "--cubecl", "0.10", "--spirv", *sh(f"{compiled}; {dump}"))
    assert dumped() == "probe: \n"


def test_a_build_that_debug_symbols_would_break_goes_without(cubectl):
    Path("Cargo.lock").write_text('[[package]]\nname = "cubek-matmul"\nversion = "0.2.0"\n')
    assert "does not compile with CUBECL_DEBUG=1" in cubectl("run", "--spirv", *sh(DUMP)).stderr
    assert dumped().startswith(" /")


def test_an_earlier_run_is_not_lost(cubectl):
    cubectl("run", "-o", "a", "--repeat", "2", *sh(LAUNCH))
    Path("a/notes.txt").touch()
    assert cubectl("run", "-o", "a", *sh(LAUNCH)).status == 2
    assert cubectl("run", "-o", "a", "--force", "--", "no-such-program").status == 127
    assert len(record_of("a")["repeats"]) == 2
    assert cubectl("run", "-o", "a", "--force", *sh(LAUNCH)).status == 0
    assert sorted(os.listdir("a")) == ["notes.txt", "run-1.log", "run.json"]
    assert cubectl("run").status == 2
