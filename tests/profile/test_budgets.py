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


def test_a_baseline_compares_as_its_runs_do(cubectl):
    write_runs("base", *({"B": 1000 + n, "A": 500 - n} for n in range(5)))
    write_runs("new", *({"B": 2000 + n, "A": 500 + n} for n in range(5)))
    cubectl("profile", "export", "base", "--format", "baseline", "-o", "perf/base.json")
    text = Path("perf/base.json").read_text()
    assert (json.loads(text)["version"], list(json.loads(text)["kernels"])) == (1, ["A", "B"])
    assert cubectl("profile", "export", "perf/base.json", "--format", "baseline").stdout == text
    diffs = (
        cubectl("profile", "diff", base, "new", "--json") for base in ("base", "perf/base.json")
    )
    assert next(diffs).json == next(diffs).json
    assert cubectl("profile", "check", "base", "--baseline", "perf/base.json").status == 0
    failed = cubectl("profile", "check", "new", "--baseline", "perf/base.json")
    assert (failed.status, "slower: B +100%" in failed.stdout) == (1, True)


def test_a_baseline_from_elsewhere_earns_a_warning(cubectl):
    write_runs("base", {"A": 1})
    baseline = json.loads(cubectl("profile", "export", "base", "--format", "baseline").stdout)
    for name, release, gpu in (("a.json", "0.9.0", "T4"), ("b.json", "0.10.0", "H200")):
        Path(name).write_text(json.dumps(baseline | {"cubecl": release, "machine": {"gpus": gpu}}))
    warnings = cubectl("profile", "check", "b.json", "--baseline", "a.json").stderr
    assert "another release: CubeCL 0.9.0, now 0.10.0" in warnings
    assert "another machine: gpus T4, now H200" in warnings


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "upgrade"),
        ({"runs": 2}, "one value for each"),
        ({"format": 1}, "not a base"),
    ],
)
def test_a_damaged_baseline(cubectl, change, words):
    write_runs("base", {"A": 1})
    baseline = json.loads(cubectl("profile", "export", "base", "--format", "baseline").stdout)
    Path("a.json").write_text(json.dumps(baseline | change))
    result = cubectl("profile", "diff", "a.json", "base")
    assert (result.status, words in result.stderr) == (2, True)
