"""What earlier releases stored still opens. The files in stored/ are never regenerated."""

import json

from tests.support import ROOT

V1 = ROOT / "tests" / "stored" / "v1"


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
