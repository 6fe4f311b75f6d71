"""`profile work` on counts and times that are made up, and on recordings from an H100."""

import csv
import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import cbor2
import numpy as np
import pytest

from cubectl.errors import InputError
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.trace import SETUP, Trace
from cubectl.profile.work.calibration import Measured, peaks_among
from cubectl.profile.work.document import read_counts
from cubectl.profile.work.model import CountedRun, Peaks, VariantWork, Work
from cubectl.profile.work.rates import Medians, rates_of
from cubectl.profile.work.summary import Timing, summarize_work
from tests.support import RECORDINGS

COUNTED = RECORDINGS / "counted"
PEAKS = Peaks(gflops=1000, matrix_gflops=10_000, gb_per_s=100)
GRID = (1, 1, 1)


def name(kernel, suffix="00000001"):
    return KernelName(f"{kernel}_{suffix}", f"{kernel}_{suffix}", kernel)


def run_of(*variants):
    return CountedRun("run", tuple(VariantWork(n, GRID, shapes) for n, shapes in variants))


@pytest.mark.parametrize(
    ("work", "median_ns", "peaks", "bound", "shares"),
    [
        (Work(2, flops=2_000_000, bytes_read=2_000_000), 20_000, PEAKS, "memory", (0.05, 0.5)),
        (Work(1, flops=11e6, bytes_written=1e6), 22_000, PEAKS, "arithmetic", (0.5, 1 / 2.2)),
        (Work(1, flops=11e6, bytes_written=1e6), 22_000, Peaks(), "memory", (None, None)),
        (Work(1, flops=5e7, matrix_flops=5e7, bytes_read=1e6), 2e4, PEAKS, "memory", (0.25, 0.5)),
        (Work(100, flops=100, bytes_read=100), 10_000, PEAKS, "launch", (1e-7, 1e-6)),
    ],
)
def test_bounds_and_shares(work, median_ns, peaks, bound, shares):
    rates = rates_of([(work, median_ns)], peaks, launch_ns=5000)
    assert rates.bound == bound
    assert (rates.gflops_share, rates.gb_per_s_share) == pytest.approx(shares)


def test_each_variant_and_grid_is_paired_with_its_own_median():
    small, large, other = name("Add"), name("Add", "00000002"), name("Other")
    setups = np.zeros(3, SETUP)
    setups["grid"] = [GRID, (2, 1, 1), GRID]
    trace = Trace(
        name="timed",
        variants=(small, large),
        variant_ids=np.int32([0, 0, 0, 0, 1]),
        durations_ns=np.int64([10, 20, 9000, 100, 1000]),
        starts_ns=np.arange(5),
        setups=setups,
        setup_ids=np.int32([0, 0, 0, 1, 2]),
    )
    (medians := Medians()).add(trace)
    run = run_of(
        (small, {GRID: Work(6, 1, flops=60), (2, 1, 1): Work(1, 1, flops=200)}),
        (large, {GRID: Work(1, 1, flops=960)}),
        (other, {GRID: Work(1, 1)}),
    )
    summary = summarize_work([run], Timing(medians))
    add, untimed = summary.kernels
    assert (add.time_ns, add.gflops, add.variants) == (6 * 20 + 100 + 1000, 1, 2)
    assert [(shape.time_ns, shape.flops) for shape in add.shapes] == [(1120, 1020), (100, 200)]
    assert untimed.time_ns is summary.total.time_ns is None


def test_variants_that_differ_between_runs_are_named():
    steady, racing = (name("Steady"), {GRID: Work(1, 10)}), name("Racing")
    runs = [run_of(steady, (racing, {GRID: Work(1, count)})) for count in (5, 5, 6)]
    assert summarize_work(runs, Timing()).unrepeatable == (racing.variant,)
    assert summarize_work(runs[:2], Timing()).unrepeatable == ()
    assert summarize_work([runs[0], run_of(steady)], Timing()).unrepeatable == (racing.variant,)


def test_only_the_device_s_own_whole_calibration_counts():
    def entry(mode, operations, device="Card-A"):
        value = {"ops_count": operations, "duration": {"secs": 1, "nanos": 0}}
        namespace = f"throughput/0.11.4/probe-v2/wgpu-spirv-_spirv_{device}_mem1_par1"
        return Measured(namespace, cbor2.dumps({"mode": mode}), cbor2.dumps(value))

    single = {"ComputeDirect": {"dtype": {"Float": "F32"}}}
    entries = [
        entry(single, 7 * 10**9),
        entry(single, 9 * 10**9, device="Card-A-Ti"),
        entry({"ComputeDirect": {"dtype": {"Float": "F16"}}}, 14 * 10**9),
        entry({"Memory": {"access": "Copy", "bytes": 1 << 30}}, 10**9),
        entry({"Memory": {"access": "Read", "bytes": 1 << 20}}, 10**11),
        entry("Launch", 1),
        entry(single, 0)._replace(value=b"\xff\x00"),
    ]
    assert peaks_among(entries, "Card A") == Peaks(gflops=7, gb_per_s=4)


def test_burn_s_tuned_matmul_on_an_h100(cubectl):
    work = cubectl("profile", "work", COUNTED / "matmul", "--json").json
    [matmul] = work["kernels"]
    assert (matmul["launches"], matmul["flops"]) == (5, 5 * 2 * 4096**3)
    assert matmul["bytes_written"] == 5 * 4 * 4096**2
    assert matmul["gflops_share"] == pytest.approx(matmul["gflops"] / work["peaks"]["gflops"])
    # Beside the card's nominal peaks.
    assert 0.8 < work["peaks"]["gflops"] / 67_000 < 1
    assert 0.8 < work["peaks"]["gb_per_s"] / 3350 < 1
    assert matmul["bound"] == "arithmetic"


def test_configured_peaks_beat_measured_ones(cubectl):
    Path("cubectl.yaml").write_text("work: {peak_gb_per_s: 1000, launch_time: 1s}")
    [matmul] = cubectl("profile", "work", COUNTED / "matmul", "--json").json["kernels"]
    assert matmul["gb_per_s_share"] == pytest.approx(matmul["gb_per_s"] / 1000)
    assert matmul["bound"] == "launch"


def test_burn_s_training_has_the_launches_of_its_timed_repeat(cubectl):
    work, timed = (
        cubectl("profile", command, COUNTED / "burn", "--group-by", "shape", "--json").json
        for command in ("work", "summary")
    )
    launches = [{k["name"]: k["launches"] for k in one["kernels"]} for one in (work, timed)]
    assert launches[0] == launches[1]
    assert (work["not_counted"], work["notes"]) == ([], [])
    tokens, width, layers = 16 * 128, 256, 2
    forward = 2 * tokens * (layers * (12 * width**2 + 2 * 128 * width) + width**2)
    matmuls = sum(k["flops"] for k in work["kernels"] if k["name"].startswith("Matmul"))
    # Backward is twice that, but for three gradients of the input. Four of each layer's products
    # in attention have a side of 64, which is padded to a tile of 128.
    unneeded, padding = 3 * 2 * tokens * width**2, layers * 4 * 2 * tokens * 128 * width
    assert matmuls == 4 * (3 * forward - unneeded + padding)


def test_formats_filters_and_what_is_left_out(cubectl):
    arguments = ["profile", "work", COUNTED / "burn", "--group-by", "base"]
    kernels = cubectl(*arguments, "--json").json["kernels"]
    rows = list(csv.DictReader(cubectl(*arguments, "--format", "csv").stdout.splitlines()))
    assert [(r["name"], int(r["flops"])) for r in rows] == [
        (k["name"], k["flops"]) for k in kernels
    ]
    shown = cubectl(*arguments, "--match", "reduce", "--format", "markdown").stdout
    assert "| ReduceKernel |" in shown
    assert f"Not shown: {len(kernels) - 1} kernels" in shown
    assert "before the driver optimizes them" in cubectl(*arguments, "--sort", "time").stdout
    assert cubectl(*arguments, "--match", "nothing").status == 1


def test_a_run_without_counts_says_how_to_get_them(cubectl):
    result = cubectl("profile", "work", RECORDINGS / "0.10" / "medium.log")
    assert (result.status, "run --count" in result.stderr) == (2, True)


def test_a_recorder_that_was_killed_is_named_as_the_cause(cubectl):
    run = Path(shutil.copytree(COUNTED / "matmul", "run"))
    record = json.loads((run / "run.json").read_text())
    record["repeats"][1]["ended"] = False
    (run / "run.json").write_text(json.dumps(record))
    (run / "run-2.counts.json").unlink()
    result = cubectl("profile", "work", run)
    assert (result.status, "cubectl was killed" in result.stderr) == (2, True)


def test_a_kernel_that_is_not_counted_is_named_and_not_shown_as_free(cubectl):
    path = Path(shutil.copytree(COUNTED / "burn", "run"), "run-2.counts.json")
    record = json.loads(path.read_text())
    record["variants"][0]["not_counted"] = "it is odd"
    path.write_text(json.dumps(record))
    result = cubectl("profile", "work", "run", "--group-by", "variant", "--json")
    [missing] = result.json["not_counted"]
    assert missing["name"] not in [kernel["name"] for kernel in result.json["kernels"]]
    assert "is not counted: it is odd" in result.stderr


def test_damaged_counts_are_refused_or_read():
    text = (COUNTED / "matmul" / "run-2.counts.json").read_text()
    pieces, refused = ["", "-1", "null", "[]", "{}", '"x"', "1e999", "[[[9],1]]", "0"], 0
    for seed in range(150):
        generator = random.Random(seed)
        start = generator.choice([at + 1 for at, c in enumerate(text) if c in ":["])
        end = generator.choice([at for at in range(start, len(text)) if text[at] in ",}]"][:2])
        Path("counts").write_text(text[:start] + generator.choice(pieces) + text[end:])
        refused += 1
        with suppress(InputError):
            summarize_work([read_counts(Path("counts"))], Timing())
            refused -= 1
    assert 50 < refused < 150
