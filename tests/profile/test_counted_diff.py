"""The gate on counted work."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from cubectl.profile.comparison.baseline import baseline_text
from cubectl.profile.comparison.measurements import Measurements
from cubectl.profile.comparison.reducing import reduce_counts
from cubectl.profile.lines.model import Frame
from cubectl.profile.model.names import KernelName
from cubectl.profile.work.model import CountedRun, VariantWork, Work
from tests.support import RECORDINGS

WORK = Work(launches=10, instructions=1000, flops=500, bytes_read=800, bytes_written=400)


def variant(name, lines=(), **changes):
    stacks = {(Frame("k.rs", line),): count for line, count in dict(lines).items()}
    return VariantWork(
        KernelName.parse(name), (1, 1, 1), {(1, 1, 1): WORK._replace(**changes)}, stacks
    )


def write(name, *runs, device="llvmpipe (LLVM 21)"):
    counts = reduce_counts([CountedRun(name, tuple(run), (device,)) for run in runs])
    Path(name).write_text(baseline_text(Measurements((), counts=counts)))


def gate(cubectl, *options):
    return cubectl("profile", "diff", "base", "new", "--check", "--json", *options)


BIG = variant("Big", instructions=10**9, flops=10**9, bytes_read=10**9, bytes_written=10**9)


@pytest.mark.parametrize("metric", ["instructions", "flops", "bytes_read", "bytes_written"])
@pytest.mark.parametrize(
    ("factor", "verdict"), [(1.005, "same"), (1.02, "slower"), (0.9, "faster")]
)
def test_one_run_a_side_decides_at_one_percent(cubectl, metric, factor, verdict):
    write("base", [BIG, variant("Small")])
    write("new", [BIG, variant("Small", **{metric: round(getattr(WORK, metric) * factor)})])
    result = gate(cubectl)
    verdicts = {kernel["name"]: kernel["verdict"] for kernel in result.json["kernels"]}
    assert (result.status, verdicts) == (verdict == "slower", {"Big": "same", "Small": verdict})
    assert gate(cubectl, "--threshold", "5%").status == 0


def test_a_variant_and_an_added_kernel_fail_too(cubectl):
    big = replace(BIG, name=KernelName.parse("Fuse_0000000a"))
    write("base", [big, variant("Fuse_0000000b")])
    write("new", [big, variant("Fuse_0000000c", instructions=1100)])
    assert gate(cubectl).json["reasons"] == ["Fuse_0000000c instructions +10.0%"]
    write("new", [big, variant("Fuse_0000000b"), BIG])
    assert gate(cubectl).json["reasons"] == ["all kernels instructions +100.0%"]


def test_the_line_that_gained_is_named_although_others_moved(cubectl):
    write("base", [variant("K", {5: 700, 6: 300})])
    write("new", [variant("K", {5: 50, 6: 700, 7: 300}, instructions=1050)])
    (kernel,) = gate(cubectl).json["work"]["kernels"]
    assert kernel["lines"] == [{"line": "k.rs:5", "base_instructions": 0, "new_instructions": 50}]
    write("new", [variant("K", {5: 700, 6: 350}, instructions=1050)])
    assert "most of all at k.rs:6" in cubectl("profile", "diff", "base", "new").stdout


def test_work_that_differs_between_runs_must_differ_in_all(cubectl):
    write("base", [variant("Racy")], [variant("Racy", instructions=1200)])
    write("new", [variant("Racy", instructions=1150)])
    assert gate(cubectl).status == 0
    write("new", [variant("Racy", instructions=1300)])
    assert gate(cubectl).status == 1


def test_other_work_on_another_device_says_nothing_of_the_program(cubectl):
    write("base", [variant("K")], device="llvmpipe (LLVM 15)")
    write("new", [variant("K")])
    assert gate(cubectl).status == 0
    write("new", [variant("K", instructions=900)])
    assert (gate(cubectl).status, "(LLVM 15), now llvmpipe" in gate(cubectl).stderr) == (2, True)


def test_a_kernel_that_is_no_longer_counted_is_no_gain(cubectl):
    write("base", [variant("K")])
    write("new", [replace(variant("K", instructions=0), not_counted="it is too large")])
    assert (gate(cubectl).status, gate(cubectl).json["gate"]) == (1, "undecided")


@pytest.mark.parametrize(
    ("budget", "status"),
    [
        ({"kernel": "K", "max_instructions": 2000}, 0),
        ({"kernel": "K", "max_instructions": 1999}, 1),
        ({"kernel": "K_0000000a", "max_launches": 10}, 0),
        ({"max_bytes_read": "2400"}, 0),
        ({"max_bytes_read": "2KiB"}, 1),
        ({"kernel": "*", "max_median": "1s"}, 1),
    ],
)
def test_budgets(cubectl, budget, status):
    write("run", [variant("K_0000000a"), variant("K_0000000b"), variant("Other")])
    Path("cubectl.yaml").write_text(json.dumps({"profile": {"budgets": [budget]}}))
    assert cubectl("profile", "check", "run").status == status


def test_a_real_counted_run_against_its_baseline(cubectl):
    run = RECORDINGS / "counted" / "burn"
    assert cubectl("profile", "export", run, "--format", "baseline", "-o", "b.json").status == 0
    result = cubectl("profile", "diff", "b.json", run, "--check", "--json")
    assert (result.status, result.json["work"]["overall"]["change"]) == (0, 0)
    baseline = json.loads(Path("b.json").read_text())
    name, smallest = min(baseline["work"].items(), key=lambda v: v[1]["runs"][0]["instructions"])
    for work in smallest["runs"]:
        work["instructions"] = int(work["instructions"] / 1.02)
    Path("b.json").write_text(json.dumps(baseline))
    result = cubectl("profile", "check", run, "--baseline", "b.json")
    assert (result.status, name[-8:] in result.stdout) == (1, True)
