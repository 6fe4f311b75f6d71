"""Logs as collectors wrap them, as programs mix into them, and as runs pile up in them."""

import json
import os
from pathlib import Path

import pytest

from tests.profile.logs import summary_of, totals, trace
from tests.support import RECORDINGS

REAL = (RECORDINGS / "0.12" / "everything.log").read_text()

WRAPPERS = {
    "compose": lambda n, line: f"app-{n % 2 + 1}  | {line}",
    "actions": lambda n, line: f"2026-01-02T03:04:{n % 60:02}.{n:07}Z {line}",
    "cri": lambda n, line: f"2026-01-02T03:04:05.{n}+00:00 stdout F {line}",
    "syslog": lambda n, line: f"Jan  2 03:04:{n % 60:02} node7 train[4{n % 9}]: {line}",
    "slurm": lambda n, line: f"0: {line}",
    "mpirun": lambda n, line: f"[1,0]<stdout>:{line}",
    "bars": lambda n, line: f"| 12:00:{n % 60:02} | INFO | {line}",
    "suffix": lambda n, line: f"[{n}] {line} (pod=train-{n % 3})",
    "docker json": lambda n, line: json.dumps({"log": f"{line}\n", "stream": "stdout"}),
    "tracing json": lambda n, line: json.dumps({"fields": {"message": line}}, ensure_ascii=False),
    "journal": lambda n, line: json.dumps({"_PID": "7", "MESSAGE": line}),
    "other key": lambda n, line: json.dumps({"ts": n, "payload": line}),
    "logfmt": lambda n, line: f"ts={n} level=info msg={json.dumps(line, ensure_ascii=False)} a=b",
    "both": lambda n, line: f"app-1  | {json.dumps({'msg': f'[INFO] {line}'})}",
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("chunk_size", [1 << 23, 20_000])
def test_a_wrapped_log_reads_like_the_plain_one(cubectl, monkeypatch, wrap, chunk_size):
    plain = summary_of(REAL, group_by="variant")
    monkeypatch.setattr("cubectl.profile.readers.text_log.chunks.CHUNK_SIZE", chunk_size)
    wrapped = "".join(f"{wrap(n, line)}\n" for n, line in enumerate(REAL.splitlines()))
    assert summary_of(wrapped, group_by="variant") == plain
    for command in ("kernels", "autotune"):
        both = [cubectl("profile", command, "-", "--json", stdin=text) for text in (REAL, wrapped)]
        assert both[0].json == both[1].json


@pytest.mark.parametrize(
    "own",
    [
        "epoch 1 | 94.1ms | loss 0.3",
        "epoch 1 | 94.123456ms | loss 0.3",
        "epoch 1 | 94.123456ms | Loss",
        "epoch 1 | 94.1ms | Loss",
        "| 94.1ms | loss 0.3",
    ],
)
def test_the_program_s_own_lines_are_no_launches(own):
    text = f"{own}\n".join([trace(("Churn | f32", 2000))] * 4)
    assert totals(text) == {"Churn | f32": (4, 8000)}
    assert summary_of(text).notes == ()


def test_an_entry_may_follow_output_that_lacked_a_newline():
    assert totals(trace(("A", 5)) + "loading... " + trace(("B", 7))) == {"A": (1, 5), "B": (1, 7)}


def test_appended_runs_each_have_their_warm_up(cubectl):
    one = trace(("Skim", 3 * 10**8), ("Churn", 4 * 10**7), *[("Skim", 100), ("Churn", 2000)] * 9)
    for text, hot_spot in ((one, "Churn"), (REAL, "Orbit | f32")):
        single, result = (
            cubectl("profile", "summary", "-", "--json", stdin=text * n) for n in (1, 3)
        )
        assert (result.json["runs"], result.json["hot_spot"]) == (3, hot_spot)
        assert result.json["steady_ns"] == 3 * single.json["steady_ns"]
        assert "start 3 times" in result.stderr


def test_a_large_input_that_comes_again_is_no_new_run():
    one = trace(("Skim", 3 * 10**8), *[("Churn", 2000), ("Skim", 100)] * 9)
    assert summary_of(one * 3).kernels[0].steady_ns > 6 * 10**8


def test_a_kernel_launched_once_is_named_beside_the_hot_spot(cubectl):
    text = trace(*[("Drip", 20)] * 5, ("Dredge", 9 * 10**9))
    assert summary_of(text).never_steady == "Dredge"
    assert "But Dredge took longer" in cubectl("profile", "summary", "-", stdin=text).stdout


@pytest.mark.parametrize(("release", "trials"), [("0.10", 26), ("0.12", 14)])
def test_real_trials_are_apart_and_the_winner_keeps_its_launches(release, trials):
    summary = summary_of((RECORDINGS / release / "everything.log").read_text())
    blur = next(kernel for kernel in summary.kernels if kernel.name.startswith("Blur"))
    assert (summary.apart[0].launches, blur.steady_launches) == (trials, 12)


def test_the_program_s_loop_before_a_late_decision_is_no_trial():
    loop = [(name, 10) for name in "ABCDE"] * 30
    text = trace(*loop, *[("Wide", 99)] * 13, *[("Narrow", 9)] * 13) + "Fastest result n-key.\n"
    assert summary_of(text).apart[0].launches == 26


@pytest.mark.parametrize(
    ("name", "launches", "steady_ns", "hot_spot"),
    [
        ("appended", 60, 56_700_000, "Churn"),
        ("prefixed", 10, 10_000_000, "Churn"),
        ("own-lines", 10, 10_000_000, "Churn"),
        ("trials", 46, 20_000_000, "Narrow"),
    ],
)
def test_reported_shapes(cubectl, shared_data, name, launches, steady_ns, hot_spot):
    found = cubectl("profile", "summary", shared_data / "faults" / f"{name}.log", "--json").json
    assert (found["launches"], found["steady_ns"]) == (launches, steady_ns)
    assert found["hot_spot"].startswith(hot_spot)


MEMORY = (
    "Memory Usage Report:\n  Number of allocations: 3\n  Bytes in use: 1.50 MB\n"
    "  Bytes used for padding: 0 B\n  Total bytes reserved: 64.00 MB\n"
)
TUNING = "[2026-01-01T00:00:01Z INFO  cubecl_runtime::tune::tuner] Tuning Key { rows: 16 }\n"


def test_a_log_without_launches_says_what_it_holds_and_what_reads_that(cubectl):
    result = cubectl("profile", "summary", "-", stdin=MEMORY * 2 + TUNING)
    said = ("profiling is off", "1 tuner key", "2 memory reports", "1.50 MB in use of 64.00 MB")
    assert (result.status, [part for part in said if part not in result.stderr]) == (2, [])
    reports = cubectl("profile", "memory", "-", "--json", stdin=MEMORY).json["reports"]
    assert (reports[0]["in_use_bytes"], reports[0]["reserved_bytes"]) == (1_500_000, 64_000_000)
    tunings = cubectl("profile", "autotune", "-", "--json", stdin=TUNING).json["tunings"]
    assert tunings[0]["key"] == "Key { rows: 16 }"


@pytest.mark.parametrize(("file", "table"), [("cubecl.toml", ""), ("burn.toml", "cubecl.")])
def test_cubecl_s_own_config_names_the_log_unless_a_run_is_newer(cubectl, file, table):
    Path(file).write_text(f'[{table}profiling]\nlogger = {{ level = "medium", file = "k.log" }}')
    Path("k.log").write_text(trace(*[("A", 5)] * 3))
    assert cubectl("profile", "summary", "--json").json["launches"] == 3
    cubectl("run", "--", "sh", "-c", f"printf '{trace(('A', 5))}' >> $CUBECL_DEBUG_LOG")
    assert cubectl("profile", "summary", "--json").json["launches"] == 1
    os.utime("runs/latest/run.json", (0, 0))
    assert cubectl("profile", "summary", "--json").json["launches"] == 4


@pytest.mark.parametrize("tail", ["| 2.", "| 2ms    ", "| 2ms        | Chu"])
def test_a_log_cut_short_earns_a_warning(tail):
    summary = summary_of(trace(("Churn", 5), ("Churn", 5)) + tail)
    assert (summary.launches, "cut short" in summary.notes[0]) == (2, True)


def test_times_at_the_log_s_floor_point_to_the_gpu_timer():
    on_a_gpu = summary_of((RECORDINGS / "cuda-0.10" / "everything.log").read_text())
    assert any("--timer gpu" in note for note in on_a_gpu.notes)
    assert not any("--timer gpu" in note for note in summary_of(REAL).notes)
