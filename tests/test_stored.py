"""What earlier releases stored still opens. The files in stored/ are never regenerated."""

import json

import pytest

from tests.support import RECORDINGS, ROOT

V1, V2 = (ROOT / "tests" / "stored" / version for version in ("v1", "v2"))


def test_a_config_with_every_key(cubectl):
    shown = cubectl("config", "show", "--json", "--config", V1 / "cubectl.yaml").json["settings"]
    assert sum(setting["origin"] != "default" for setting in shown.values()) == 63
    assert shown["profile.budgets"]["value"][0]["max_p95"] == "2000000000ns"


def test_a_run(cubectl):
    baseline = json.loads(cubectl("profile", "export", V1 / "run", "--format", "baseline").stdout)
    assert (baseline["runs"], len(baseline["wall_ns"]), baseline["cubecl"]) == (
        5,
        5,
        "0.12.0-pre.1",
    )
    assert baseline["kernels"]["Orbit | f32"]["launches"] == [20] * 5


def test_a_baseline(cubectl):
    diff = cubectl("profile", "diff", V1 / "baseline.json", V1 / "run", "--json").json
    slower = [kernel["name"] for kernel in diff["kernels"] if kernel["verdict"] == "slower"]
    assert (diff["base_runs"], len(diff["kernels"]), slower) == (5, 5, ["Orbit | f32"])


def test_a_baseline_of_a_run_that_autotuned_passes_against_that_run(cubectl):
    result = cubectl("profile", "diff", V1 / "autotuned.json", V1 / "autotuned.log.gz", "--json")
    assert (result.json["gate"], result.json["overall"]["change"]) == ("pass", 0)
    assert {kernel["change"] for kernel in result.json["kernels"]} <= {0, None}


def test_a_run_of_the_gpu_timer(cubectl):
    summary = cubectl("profile", "summary", V2 / "run", "--per-step", "--json").json
    assert (summary["timer"], summary["launches"] / summary["steps"]) == ("cuda", 268)
    assert summary["hot_spot"] == "ReduceKernel | TensorArgs"


@pytest.mark.parametrize("name", ["self-timed", "ranks"])
def test_a_baseline_passes_against_its_run_though_that_is_now_read_otherwise(cubectl, name):
    result = cubectl("profile", "diff", V2 / f"{name}.json", V2 / name, "--json")
    assert (result.json["gate"], result.json["overall"]["change"]) == ("pass", 0)


def test_a_baseline_of_the_gpu_timer(cubectl):
    diff = cubectl("profile", "diff", V2 / "baseline.json", RECORDINGS / "cuda" / "slow", "--json")
    slower = [kernel["name"] for kernel in diff.json["kernels"] if kernel["verdict"] == "slower"]
    assert slower == ["Orbit | f32"]


def test_a_baseline_with_the_figures_of_steps_and_copies(cubectl):
    baseline = ROOT / "tests" / "stored" / "v3" / "baseline.json"
    diff = cubectl("profile", "diff", baseline, RECORDINGS / "cuda" / "base", "--json").json
    assert (diff["gate"], diff["mean_step"]["verdict"]) == ("pass", "same")
    assert [usage["verdict"] for usage in diff["usage"]] == ["same"] * 3


def test_a_window_with_issue_times(cubectl):
    run = ROOT / "tests" / "stored" / "v3" / "run"
    timeline = cubectl("profile", "timeline", run, "--json").json
    assert (timeline["steps"]["launches"], timeline["memory"]["peak_bytes"]) == (268, 304_376_832)
    assert cubectl("profile", "export", run, "--format", "baseline").status == 0
