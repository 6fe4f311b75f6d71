import json
from pathlib import Path

import pytest

from tests.profile.logs import write_log, write_runs
from tests.support import RECORDINGS


def check(cubectl, log, **budget):
    Path("cubectl.yaml").write_text(json.dumps({"profile": {"budgets": [budget]}}))
    return cubectl("profile", "check", log, "--json")


@pytest.mark.parametrize(
    ("key", "enough", "too_little"),
    [
        ("max_median", "20ns", "19ns"),
        ("max_p95", "30ns", "29ns"),
        ("max_total", "1us", "999ns"),
        ("max_share", "50%", "49.9%"),
        ("max_launches", 4, 3),
    ],
)
def test_budgets_are_inclusive_per_kernel_and_per_run(cubectl, key, enough, too_little):
    launches = [(name, ns) for name in ("Mul | f32", "Mul | f16") for ns in (940, 10, 20, 30)]
    for name in ("runs/1.log", "runs/2.log"):
        write_log(name, *launches)
    assert check(cubectl, "runs", kernel="Mul*", **{key: enough}).status == 0
    failed = check(cubectl, "runs", kernel="Mul", **{key: too_little})
    assert (failed.status, failed.json["checks"][0]["status"]) == (1, "fail")


def test_one_bad_run_fails(cubectl):
    write_runs("runs", {"A": 10}, {"A": 99}, {"A": 10})
    (result,) = check(cubectl, "runs", kernel="A", max_median="50ns").json["checks"]
    assert result["message"] == "median over 50ns: A has 99ns in run 2"


def test_a_budget_that_tests_nothing_fails(cubectl):
    assert check(cubectl, write_log("a.log", ("A", 1)), kernel="B*", max_launches=1).status == 1
    assert check(cubectl, RECORDINGS / "0.5" / "basic.log", kernel="*", max_p95="1s").status == 1
    assert cubectl("profile", "check", "a.log", "--no-config").status == 2
    assert "gone.log: No such file" in cubectl("profile", "check", "gone.log").stderr


def test_a_kernel_that_is_launched_once_is_held_to_the_budget(cubectl):
    write_log("a.log", ("Dredge", 5 * 10**9), ("Once", 10), *[("Drip", 10)] * 9)
    (result,) = check(cubectl, "a.log", kernel="*", max_median="1ms").json["checks"]
    assert result["message"] == "median over 1.00ms: Dredge has 5.00s in run 1, all in warm-up"
    assert check(cubectl, "a.log", kernel="*", max_median="5s").status == 0


def test_a_candidate_that_lost_has_no_median_to_limit(cubectl, shared_data):
    log = shared_data / "faults" / "trials.log"
    assert check(cubectl, log, kernel="*", max_median="1ms").status == 0
    assert check(cubectl, log, kernel="*", max_total="100ms").status == 1


def test_a_kernel_without_times_is_no_pass(cubectl):
    Path("a.log").write_text("| 1ms | A\n| 1ms | A\n| not measured | B\n")
    (result,) = check(cubectl, "a.log", kernel="*", max_total="1s").json["checks"]
    assert (result["status"], result["message"]) == ("fail", "no total is known for B")


def test_a_budget_finds_a_variant_by_its_name_or_operations(cubectl, shared_data):
    log = shared_data / "logs" / "burn-0.22-medium.log.gz"
    for pattern in ("ElemwiseFuse_3dac20af", "Div Erf Add", "*Erf Add Mul Div"):
        (result,) = check(cubectl, log, kernel=pattern, max_launches=19).json["checks"]
        assert "ElemwiseFuse_3dac20af: Div Erf Add Mul Div has 20" in result["message"]


@pytest.mark.parametrize(
    ("budget", "words"),
    [({"max_median": "1s"}, "needs a kernel"), ({"kernel": "A", "max_idle_share": 1}, "takes no")],
)
def test_a_limit_is_for_a_kernel_or_for_the_program(cubectl, budget, words):
    result = check(cubectl, write_log("a.log", ("A", 1)), **budget)
    assert (result.status, words in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("fault", "limit"),
    [
        ("host_stall", "step_time"),
        ("host_stall", "idle_share"),
        ("leak", "peak_memory"),
        ("read_back", "step_launches"),
    ],
)
def test_limits_of_the_program_agree_with_its_timeline(cubectl, fault, limit):
    run = RECORDINGS / "burn" / f"cuda-{fault}"
    timeline = cubectl("profile", "timeline", run, "--json").json
    steps, idle = timeline["steps"], 1 - timeline["steps"]["median_step"]["busy_share"]
    step_ns = max(steps["median_ns"], steps["mean_ns"])
    enough, too_little = {
        "step_time": (f"{step_ns}ns", f"{step_ns - 1}ns"),
        "idle_share": (idle + 0.05, idle - 0.05),
        "peak_memory": (timeline["memory"]["peak_bytes"], timeline["memory"]["peak_bytes"] - 1),
        "step_launches": (steps["launches"], steps["launches"] - 1),
    }[limit]
    statuses = [check(cubectl, run, **{f"max_{limit}": v}).status for v in (enough, too_little)]
    assert statuses == [0, 1]


def test_a_log_has_steps_and_no_clock(cubectl):
    log = write_log("a.log", *[("A", 1), ("B", 1), ("C", 1)] * 9)
    assert check(cubectl, log, max_step_launches=3).status == 0
    result = check(cubectl, log, max_step_time="1s")
    assert (result.status, "--timer gpu" in result.json["checks"][0]["fix"]) == (1, True)


def test_a_budget_holds_under_either_timer(cubectl, shared_data):
    for run in (
        shared_data / "logs" / "burn-0.22-medium.log.gz",
        RECORDINGS / "burn" / "cuda-clean",
    ):
        assert check(cubectl, run, kernel="KernelBinop | AddOp", max_launches=10**6).status == 0
