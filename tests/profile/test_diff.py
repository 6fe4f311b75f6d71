import json
import random
import shutil
from pathlib import Path

import pytest

from tests.profile.logs import write_log, write_runs
from tests.support import RECORDINGS, ROOT

JITTER = (1, 1.01, 0.99, 1.02, 0.98)
V1_RUN = ROOT / "tests" / "stored" / "v1" / "run"


def verdicts(result):
    return {kernel["name"]: kernel["verdict"] for kernel in result.json["kernels"]}


def jittered(factors=JITTER, **times):
    return [{k: round(ns * f) for k, ns in times.items()} for f in factors]


def write_side(folder, launches, factors=JITTER):
    for number, factor in enumerate(factors, start=1):
        write_log(f"{folder}/{number}.log", *((name, round(ns * factor)) for name, ns in launches))


def gate(cubectl, *options):
    result = cubectl("profile", "diff", "base", "new", "--check", "--json", *options)
    if overall := result.json["overall"]:
        parts = sum(cause["delta_ns"] for cause in result.json["causes"])
        assert parts == overall["new_ns"] - overall["base_ns"]
    return result


def causes(result):
    return [(cause["kind"], cause["name"], cause["delta_ns"]) for cause in result.json["causes"]]


def copy_run(name, **changes):
    shutil.copytree(V1_RUN, name)
    record = json.loads(Path(name, "run.json").read_text())
    changes = {key: value(record[key]) for key, value in changes.items()}
    Path(name, "run.json").write_text(json.dumps(record | changes))


def test_each_verdict_in_order_of_time_lost_or_gained(cubectl):
    write_runs("base", *jittered(Up=1000, Down=9000, Flat=5000, Gone=700))
    write_runs("new", *jittered(Up=2000, Down=3000, Flat=5050, Born=300))
    result = gate(cubectl)
    assert list(verdicts(result).items()) == [
        *{"Down": "faster", "Up": "slower", "Gone": "removed"}.items(),
        *{"Born": "added", "Flat": "same"}.items(),
    ]
    assert result.json["overall"]["change"] == pytest.approx(10350 / 15700 - 1)
    assert (result.status, cubectl("profile", "diff", "base", "new").status) == (1, 0)
    assert cubectl("profile", "diff", "base", "base", "--check").status == 0
    comment = cubectl("profile", "diff", "base", "new", "--format", "markdown").stdout
    assert comment.startswith("**Verdict: slower: Up +100%**")
    assert "Kernels: 1 slower, 1 faster, 1 added, 1 removed, 1 same" in comment


def test_the_threshold_holds_for_a_kernel_and_for_the_run(cubectl):
    write_runs("base", *jittered(A=1000))
    write_runs("new", *jittered(A=1200))
    Path("cubectl.yaml").write_text("profile: {baseline: base, log: new, threshold: 25%}")
    result = cubectl("profile", "diff", "--json", "--check")
    assert (result.status, verdicts(result)) == (0, {"A": "same"})
    assert cubectl("profile", "diff", "--check", "--threshold", "0.1").status == 1


class TestTheWholeRun:
    def test_a_kernel_that_is_replaced_by_a_slower_one(self, cubectl):
        write_runs("base", *jittered(Tiled=1000, Sum=100))
        write_runs("new", *jittered(Naive=5000, Sum=100))
        result = gate(cubectl)
        assert (result.status, causes(result)) == (1, [("swapped", "Naive", 20_000)])
        assert "Tiled → Naive" in cubectl("profile", "diff", "base", "new").stdout

    def test_more_launches(self, cubectl):
        write_side("base", [("Hot", 2000), ("Cold", 1000)] * 11)
        write_side("new", [*[("Hot", 2000)] * 3, ("Cold", 1000)] * 11)
        result = gate(cubectl)
        assert (result.status, set(verdicts(result).values())) == (1, {"same"})
        assert causes(result) == [("more_launches", "Hot", 44_000)]

    def test_more_launches_of_the_only_kernel(self, cubectl):
        write_side("base", [("Hot", 2000)] * 20)
        write_side("new", [("Hot", 2000)] * 60)
        assert gate(cubectl).status == 1

    def test_many_kernels_that_are_each_a_little_slower(self, cubectl):
        for side, factor in (("base", 1), ("new", 1.08)):
            noises = [[0.9, 0.95, 1, 1.05, 1.1][n % 5] for n in range(64)]
            runs = [
                {f"K{k}": round(1e4 * factor * noises[k + n]) for k in range(60)} for n in range(5)
            ]
            write_runs(side, *runs)
        result = gate(cubectl)
        assert (result.status, set(verdicts(result).values())) == (1, {"unclear"})
        assert {kind for kind, *_ in causes(result)} == {"slower"}

    def test_some_launches_of_a_small_kernel(self, cubectl):
        for side, ns in (("base", 100), ("new", 300)):
            write_side(side, [*[("Big", 10**6), ("Few", 100)] * 3, ("Few", ns)] * 8)
        result = gate(cubectl)
        assert (result.status, verdicts(result)) == (1, {"Few": "slower", "Big": "same"})

    @pytest.mark.parametrize("rebuilt", [0, 100], ids=["same hashes", "other hashes"])
    def test_one_small_variant_of_twelve(self, cubectl, rebuilt):
        times = [10**6, *range(1000, 2100, 100)]
        write_side("base", [(f"Fuse_{n:08x}", ns) for n, ns in enumerate(times)] * 6)
        times[-1] *= 3
        write_side("new", [(f"Fuse_{n + rebuilt:08x}", ns) for n, ns in enumerate(times)] * 6)
        result = gate(cubectl)
        assert (result.status, verdicts(result)) == (1, {"Fuse": "same"})
        assert result.json["variants"][0]["name"] == f"Fuse_{11 + rebuilt:08x}"

    def test_other_hashes_alone_are_no_change(self, cubectl):
        for side, order in (("base", range(12)), ("new", range(11, -1, -1))):
            write_side(side, [(f"Fuse_{n + len(side) * 16:08x}", 1000 << n) for n in order] * 6)
        result = gate(cubectl, "--group-by", "variant")
        assert (result.status, list(verdicts(result).values())) == (0, ["same"] * 12)

    def test_a_driver_s_names_are_paired_with_a_log_s_by_hash(self, cubectl):
        write_side("base", [("Binop | f32_0000000a", 1000), ("Binop | f32_0000000b", 10**5)] * 6)
        write_side("new", [("Binop | AddOp_0000000a", 3000), ("Binop | MulOp_0000000b", 10**5)] * 6)
        assert gate(cubectl).json["reasons"] == ["Binop | AddOp_0000000a +200%"]

    def test_fusing_two_launches_into_one_is_no_regression(self, cubectl):
        kept = ("Fuse_0000000a", 1000)
        write_side("base", [kept, ("Fuse_0000000b", 1000), ("Fuse_0000000c", 1000)] * 9)
        write_side("new", [kept, ("Fuse_0000000d", 1500)] * 9)
        result = gate(cubectl)
        assert (result.status, result.json["overall"]["verdict"]) == (0, "faster")

    def test_launches_that_each_became_a_first_launch(self, cubectl):
        write_side("base", [("Fuse_0000000a", 1000), ("Sum", 1000)] * 20)
        write_side(
            "new", [one for n in range(20) for one in ((f"Fuse_{n:08x}", 9000), ("Sum", 1000))]
        )
        result = gate(cubectl)
        assert (result.status, result.json["gate"]) == (1, "undecided")

    def test_wall_time_is_told_and_can_be_gated(self, cubectl):
        copy_run("base")
        copy_run("new", repeats=lambda old: [r | {"wall_ns": r["wall_ns"] * 2} for r in old])
        checked = cubectl("profile", "check", "new", "--baseline", "base")
        assert (checked.status, "but wall time is" in checked.stdout) == (0, True)
        assert gate(cubectl, "--gate-wall").json["reasons"] == ["wall time +100%"]


class TestCoarseTimers:
    STEP = 65_536

    def ticking(self, folder, ticks_in_ten, least=0):
        for run in range(5):
            ticks = [least + (n % 10 < ticks_in_ten) for n in range(run, 201 + run)]
            write_log(f"{folder}/{run}.log", *(("K", self.STEP * tick) for tick in ticks))

    @pytest.mark.parametrize("least", [0, 1], ids=["zeros", "ties"])
    def test_sums_show_what_medians_cannot(self, cubectl, least):
        self.ticking("base", 1, least)
        self.ticking("new", 4, least)
        result = gate(cubectl)
        assert (result.status, verdicts(result)) == (1, {"K": "slower"})
        assert cubectl("profile", "diff", "base", "base", "--check").status == 0

    @pytest.mark.parametrize(
        ("before", "after", "verdict", "status"),
        [(320, 320, "same", 0), (320, 352, "unclear", 0), (1600, 1984, "slower", 1)],
    )
    def test_equal_medians_are_known_to_one_step(self, cubectl, before, after, verdict, status):
        write_side("base", [("K", before), ("Other", 96)] * 9, [1] * 5)
        write_side("new", [("K", after), ("Other", 96)] * 9, [1] * 5)
        result = gate(cubectl)
        assert (result.status, verdicts(result)["K"]) == (status, verdict)

    def test_round_times_are_no_step(self, cubectl):
        write_side("base", [("K", 10**6)] * 9, [1] * 5)
        write_side("new", [("K", 2 * 10**6)] * 9, [1] * 5)
        assert verdicts(gate(cubectl)) == {"K": "slower"}


class TestAPassWasChecked:
    def test_one_run_is_judged_by_the_spread_of_five(self, cubectl):
        write_runs("base", *jittered(A=1000))
        write_runs("new", {"A": 1900})
        assert (gate(cubectl).status, verdicts(gate(cubectl))) == (1, {"A": "slower"})
        write_runs("new", {"A": 1010})
        assert gate(cubectl).status == 0

    def test_one_run_a_side_is_unclear_unless_far_beyond_noise(self, cubectl):
        write_runs("base", {"Near": 1000, "Far": 1000})
        write_runs("new", {"Near": 1400, "Far": 9000})
        result = gate(cubectl)
        assert verdicts(result) == {"Far": "slower", "Near": "unclear"}
        assert "at least 3 runs" in result.stderr

    @pytest.mark.parametrize("noise", [[1], [0.6, 1, 1.4]])
    def test_a_large_change_that_cannot_be_decided(self, cubectl, noise):
        write_runs("base", *jittered(noise, A=1000))
        write_runs("new", *jittered(noise, A=1600))
        result = gate(cubectl)
        assert (result.status, result.json["gate"]) == (1, "undecided")
        assert f" {result.json['overall']['runs_needed']} repeats" in result.json["reasons"][0]

    def test_a_wide_interval_is_not_the_same(self, cubectl):
        write_runs("base", *jittered([0.2, 1, 5], A=1000))
        write_runs("new", *jittered([0.2, 1, 5], A=1010))
        result = gate(cubectl)
        assert (result.status, verdicts(result)) == (1, {"A": "unclear"})

    @pytest.mark.parametrize("side", ["base", "new"])
    @pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.2, 1)])
    def test_one_disturbed_run_neither_hides_nor_feigns(self, cubectl, side, factor, status):
        for name, ns in (("base", 1000), ("new", 1000 * factor)):
            write_runs(name, *jittered([*JITTER[:4], 8 if name == side else 1], A=ns))
        assert gate(cubectl).status == status

    @pytest.mark.parametrize(
        "damage",
        [lambda old: [*old[:4], old[4] | {"status": 139}], lambda old: old[:4]],
        ids=["crashed", "recorder killed"],
    )
    def test_a_broken_run(self, cubectl, damage):
        copy_run("base")
        copy_run("new", repeats=damage)
        Path("cubectl.yaml").write_text("profile: {budgets: [{kernel: '*', max_launches: 999}]}")
        result = gate(cubectl)
        assert (result.status, result.json["new_runs"]) == (2, 4)
        assert cubectl("profile", "check", "new").status == 2
        assert cubectl("profile", "export", "new", "--format", "baseline", "-o", "b").status == 2
        assert not Path("b").exists()

    def test_another_runtime_or_device(self, cubectl):
        write_runs("base", *jittered(**{"A | CpuRuntime": 1000}))
        write_runs("new", *jittered(**{"A | CudaRuntime": 100}))
        result = gate(cubectl)
        assert (result.status, "CpuRuntime, now CudaRuntime" in result.stderr) == (2, True)
        copy_run("t4", machine=lambda old: old | {"gpus": "T4"})
        assert cubectl("profile", "diff", "t4", V1_RUN, "--check").status == 2
        assert cubectl("profile", "diff", "t4", V1_RUN).status == 0
        copy_run("cpu", variables=lambda old: old | {"CUBECL_WGPU_DEFAULT_DEVICE": "Cpu"})
        assert cubectl("profile", "diff", "cpu", V1_RUN, "--check").status == 2

    @pytest.mark.parametrize(("gpus", "status"), [("none found", 2), ("T4", 0)])
    def test_a_software_device_with_more_processors_is_another(self, cubectl, gpus, status):
        copy_run("base", machine=lambda old: old | {"gpus": gpus, "usable_cpus": "1"})
        copy_run("new", machine=lambda old: old | {"gpus": gpus, "usable_cpus": "8"})
        result = cubectl("profile", "diff", "base", "new", "--check")
        assert (result.status, "usable_cpus 1, now 8" in result.stderr) == (status, True)

    def test_other_arguments_earn_a_note_and_the_runs_are_named(self, cubectl):
        copy_run("base", commit=lambda _: "1a2b3c4d" * 5, started=lambda _: "2020-01-01T00:00:00Z")
        copy_run("new", command=lambda old: [*old, "--wide"])
        result = cubectl("profile", "check", "new", "--baseline", "base")
        assert (result.status, "other arguments" in result.stderr) == (0, True)
        assert "days ago at commit 1a2b3c4d1a" in result.stderr

    def test_the_latest_run_is_not_checked_against_itself(self, cubectl):
        copy_run("runs/before")
        Path("runs/latest").symlink_to("before")
        result = cubectl("profile", "check", "--baseline", "runs/before")
        assert (result.status, "is the base itself" in result.stdout) == (2, True)

    def test_a_run_without_a_log_is_no_faster_for_it(self, cubectl):
        copy_run("base")
        copy_run("new", repeats=lambda old: [r | {"log": None, "wall_ns": 10**8} for r in old])
        for log in Path("new").glob("*.gz"):
            log.unlink()
        assert (gate(cubectl).status, gate(cubectl).json["wall"]["verdict"]) == (2, "faster")

    def test_nothing_in_common(self, cubectl):
        write_runs("base", {"A": 1})
        write_runs("new", {"B": 1})
        assert gate(cubectl).status == 2
        assert cubectl("profile", "diff", "base", RECORDINGS / "0.10" / "minimal.log").status == 2


def test_a_table_s_warm_up_is_not_taken_for_a_change(cubectl):
    logs = RECORDINGS / "0.5" / "medium.log", RECORDINGS / "0.5" / "basic.log"
    assert set(verdicts(cubectl("profile", "diff", *logs, "--json")).values()) == {"unclear"}


@pytest.mark.parametrize(
    ("base", "new", "count"),
    [
        ("0.10/medium.log", "0.10/full.log", 5),
        ("0.10/medium.log", "0.12/medium.log", 5),
        ("0.5/full.log", "0.12/full.log", 5),
        ("0.5/medium.log", "0.12/medium.log", 4),
        ("cuda-0.10/everything.log", "0.10/medium.log", 5),
    ],
)
def test_kernels_match_across_levels_and_releases(cubectl, base, new, count):
    result = cubectl("profile", "diff", RECORDINGS / base, RECORDINGS / new, "--json")
    assert [kernel["change"] is not None for kernel in result.json["kernels"]] == [True] * count


def test_three_times_the_particles(cubectl, shared_data):
    logs = shared_data / "logs"
    found = verdicts(cubectl("profile", "diff", logs / "same", logs / "slower", "--json"))
    slower = [name.split()[0] for name, verdict in found.items() if verdict == "slower"]
    assert (slower, len(found)) == (["PfLikKernel"], 2)
    assert cubectl("profile", "diff", logs / "same", logs / "same", "--check").status == 0


@pytest.mark.parametrize(
    ("name", "base_ns", "new_ns"),
    [("shapes", 17_200_000, 49_200_000), ("fused", 16_518_000, 46_518_000)],
)
def test_what_a_median_hides(cubectl, shared_data, name, base_ns, new_ns):
    shutil.copytree(shared_data / "faults" / name, ".", dirs_exist_ok=True)
    result = gate(cubectl)
    assert (result.status, set(verdicts(result).values())) == (1, {"slower"})
    assert (result.json["overall"]["base_ns"], result.json["overall"]["new_ns"]) == (
        base_ns,
        new_ns,
    )


def test_burn_s_variants_are_named_and_described(cubectl, shared_data):
    logs = [shared_data / "logs" / f"burn-0.22-{name}.log.gz" for name in ("medium", "wasteful")]
    rows = cubectl("profile", "diff", *logs, "--group-by", "variant", "--json").json["kernels"]
    added = [row["description"] for row in rows if row["verdict"] == "added"]
    assert (len(added), sum("Tanh" in ops for ops in added)) == (12, 11)
    assert sum(row["verdict"] == "removed" for row in rows) == 5
    assert "Add (Tanh Exp Log) × 14 Tanh" in cubectl("profile", "diff", *logs, "--all").stdout


class TestSteps:
    STEP = (("Load", 1000), ("Mul", 4000), ("Mul", 4000), ("Sum", 2000))

    def write(self, folder, steps, step=STEP):
        write_side(folder, [*[("Init", 9000)] * 6, *step * steps])

    @pytest.mark.parametrize(("before", "after"), [(5, 60), (60, 5)])
    def test_runs_of_different_length_compare_and_it_is_said(self, cubectl, before, after):
        self.write("base", before)
        self.write("new", after)
        cubectl("profile", "export", "base", "--format", "baseline", "-o", "b.json")
        for base in ("base", "b.json"):
            result = cubectl("profile", "diff", base, "new", "--check", "--json")
            assert (result.status, result.json["overall"]["change"]) == (0, pytest.approx(0))
            assert f"the base has {before} steps and the new side {after}" in result.stderr

    def test_a_shorter_run_hides_no_launches_in_each_step(self, cubectl):
        self.write("base", 60)
        self.write("new", 20, (*self.STEP, ("Mul", 4000)))
        result = gate(cubectl)
        assert (result.status, causes(result)) == (1, [("more_launches", "Mul", 60 * 4000)])

    def test_more_steps_are_more_work_if_asked_or_under_one_command(self, cubectl):
        self.write("base", 20)
        self.write("new", 60)
        assert gate(cubectl, "--by", "run").status == 1
        for side in ("base", "new"):
            record = json.loads((V1_RUN / "run.json").read_text())
            for number, repeat in enumerate(record["repeats"], start=1):
                repeat["log"] = f"{number}.log"
            Path(side, "run.json").write_text(json.dumps(record))
        assert (gate(cubectl).status, gate(cubectl, "--by", "step").status) == (1, 0)

    @pytest.mark.parametrize("inner", [1, 4, 30])
    def test_an_inner_loop_that_grew_is_no_longer_run(self, cubectl, inner):
        self.write("base", 6, (*self.STEP * inner, ("Update", 1000)))
        self.write("new", 6, (*self.STEP * 3 * inner, ("Update", 1000)))
        assert gate(cubectl).status == 1

    @pytest.mark.parametrize("kernels", [2, 3, 8])
    def test_launches_in_no_order_have_no_length(self, cubectl, kernels):
        for side, count in (("base", 30), ("new", 90)):
            launches = [(f"K{n}", 1000) for n in range(kernels)] * count
            random.Random(count).shuffle(launches)
            write_side(side, launches)
        assert gate(cubectl).status == 1

    def test_by_step_needs_steps(self, cubectl):
        write_side("base", [(f"K{n}", 100) for n in range(9)])
        assert cubectl("profile", "diff", "base", "base", "--by", "step").status == 2


def test_real_device_times(cubectl):
    clean, stalled = (RECORDINGS / "burn" / f"cuda-{name}" for name in ("clean", "host_stall"))
    result = cubectl("profile", "diff", clean, stalled, "--json")
    assert (result.json["timer"], result.json["step"]["change"] > 0.5) == ("cuda", True)
    assert abs(result.json["overall"]["change"]) < 0.05
    assert not {"added", "removed", "slower"} & set(verdicts(result).values())
    shapes = cubectl("profile", "diff", stalled, stalled, "--json", "--group-by", "shape").json
    assert all(row["name"].startswith(f"{row['kernel']} [") for row in shapes["kernels"])
    assert cubectl("profile", "diff", clean, stalled, "--check", "--gate-wall").status == 1
    other = cubectl("profile", "diff", clean, RECORDINGS / "burn" / "vulkan-clean")
    assert (other.status, "timer cuda" in other.stderr, "timer vulkan" in other.stderr) == (
        2,
        True,
        True,
    )
