"""Beside the kernels: steps, memory, copies, and the evidence that any pass needs."""

import json
import shutil
from pathlib import Path

import pytest

from tests.profile.logs import write_runs
from tests.profile.probe_files import FILL, TO_DEVICE, TO_HOST, WAIT, Process
from tests.support import RECORDINGS, ROOT

MS, MIB = 10**6, 1 << 20
JITTER = (1, 1.01, 0.99, 1.02, 0.98)
KERNELS = ("embed", "attend", "project", "norm", "update")


def program(factor=1, *, pid=7, steps=24, host=MS, stall=0, reads=1, upload=4096, **more):
    process = Process(pid)
    process.allocate(more.get("memory", 460 * MIB))
    for step in range(steps):
        process.copy(TO_DEVICE, upload, 1000)
        for name in KERNELS:
            is_moved = name == "norm" and more.get("moved")
            if is_moved == "copy":
                process.copy(FILL, 1, 3 * MS)
            else:
                process.launch(name, None if is_moved else round(MS * factor))
        for _ in range(reads):
            process.copy(TO_HOST, 4, 1000)
            process.idle(1000, None if more.get("no_waits") else WAIT)
        process.idle(round(host * factor) + stall * (step % 4 == 3))
    return process.data()


def write(side, factors=JITTER, **changes):
    Path(side).mkdir(exist_ok=True)
    for number, factor in enumerate(factors):
        Path(side, f"{number}.probe").write_bytes(program(factor, **changes))


def ruling(cubectl, base="base", new="new", *options):
    result = cubectl("profile", "diff", base, new, "--check", "--json", *options)
    return result.status, [reason["kind"] for reason in result.json["ruling"]["reasons"]]


def configure(**profile):
    Path("cubectl.yaml").write_text(json.dumps({"profile": profile}))


@pytest.mark.parametrize(
    ("changes", "kind", "setting"),
    [
        ({"host": 9 * MS}, "clock", "gate_step_time"),
        ({"stall": 30 * MS}, "clock", "gate_step_time"),
        ({"memory": 2200 * MIB}, "peak_memory", "gate_peak_memory"),
        ({"reads": 35}, "read_backs", "gate_read_backs"),
        ({"upload": 409_600}, "uploads", "gate_uploads"),
    ],
)
def test_each_mistake_fails_by_default_and_has_a_setting(cubectl, changes, kind, setting):
    write("base")
    write("new", **changes)
    cubectl("profile", "export", "base", "--format", "baseline", "-o", "b.json")
    for base in ("base", "b.json"):
        status, kinds = ruling(cubectl, base)
        assert (status, set(kinds)) == (1, {kind})
    assert ruling(cubectl, "new", "base") == (0, [])
    configure(**{setting: False})
    assert ruling(cubectl) == (0, [])


def test_a_longer_run_has_no_more_read_backs_in_a_step(cubectl):
    write("base")
    write("new", steps=96)
    assert ruling(cubectl) == (0, [])
    write("new", steps=12, reads=2)
    assert ruling(cubectl) == (1, ["read_backs"])


@pytest.mark.parametrize(("moved", "kind"), [("copy", "device_time"), ("untimed", "untimed")])
def test_work_that_leaves_the_timed_kernels_does_not_vanish(cubectl, moved, kind):
    configure(gate_step_time=False)
    write("base")
    write("new", moved=moved)
    status, kinds = ruling(cubectl)
    assert (status, kind in kinds) == (1, True)


def test_the_same_copies_are_no_more_read_backs_however_the_waits_fall(cubectl):
    write("base", reads=8, no_waits=True)
    write("new", reads=8)
    assert ruling(cubectl) == (0, [])


def test_one_repeat_passes_only_what_did_not_rise(cubectl):
    write("base", [1])
    for factor, status in ((1.02, 0), (1.27, 1)):
        write("new", [factor])
        assert ruling(cubectl)[0] == status


def test_the_second_process_is_gated_too(cubectl):
    for side, host in (("base", MS), ("new", 20 * MS)):
        Path(side).write_bytes(program(steps=48) + program(pid=8, host=host))
    assert ruling(cubectl)[0] == 1
    configure(budgets=[{"max_step_time": "10ms"}])
    assert [cubectl("profile", "check", side).status for side in ("base", "new")] == [0, 1]


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"max_step_time": "20ms"}, 1),
        ({"max_step_time": "40ms"}, 0),
        ({"max_step_median": "7ms"}, 0),
        ({"max_step_mean": "20ms"}, 1),
        ({"max_step_p95": "100ms"}, 1),
        ({"max_step_slowest": "127ms"}, 0),
    ],
)
def test_a_budget_sees_a_stall_in_every_fourth_step(cubectl, limit, status):
    write("run", [1], stall=120 * MS)
    configure(budgets=[limit])
    assert cubectl("profile", "check", "run").status == status


def test_with_step_at_doubled_work_is_not_a_longer_run(cubectl):
    for side, steps in (("base", 24), ("new", 48)):
        shutil.copytree(RECORDINGS / "burn" / "cuda-clean", side)
        next(Path(side).glob("*.probe.gz")).unlink()
        Path(side, "run-1.probe").write_bytes(program(steps=steps))
    assert ruling(cubectl, "base", "new", "--step-at", "embed")[0] == 1


def test_sides_that_were_cut_differently_do_not_pass(cubectl):
    write("base")
    Path("new").mkdir()
    for number in range(5):
        process = Process()
        for name in KERNELS:
            for _ in range(24):
                process.launch(name, MS)
                process.idle(MS)
        Path(f"new/{number}.probe").write_bytes(process.data())
    assert ruling(cubectl) == (1, ["cut_differently"])


def test_repeats_that_recorded_nothing(cubectl):
    shutil.copytree(ROOT / "configs" / "demo" / "before", "new")
    for number in (2, 3, 4, 5):
        Path(f"new/run-{number}.probe").touch()
    assert ruling(cubectl, ROOT / "configs" / "demo" / "before") == (2, ["empty_repeats"])
    configure(budgets=[{"max_peak_memory": "9GiB"}])
    assert cubectl("profile", "check", "new").status == 2
    assert cubectl("profile", "export", "new", "--format", "baseline").status == 2


def test_an_uncounted_run_against_a_counted_baseline(cubectl):
    base = RECORDINGS / "counted" / "burn"
    shutil.copytree(base, "new")
    record = json.loads(Path("new/run.json").read_text())
    record["repeats"] = [one for one in record["repeats"] if one["measure"] == "time"]
    Path("new/run.json").write_text(json.dumps(record))
    assert ruling(cubectl, base) == (2, ["only_base_counted"])


def test_a_diff_starts_with_its_ruling_and_fits_a_screen(cubectl):
    for side, factor in (("base", 1), ("new", 2)):
        write_runs(side, *({f"K{n}": round(1e4 * factor * f) for n in range(60)} for f in JITTER))
    lines = cubectl("profile", "diff", "base", "new").stdout.splitlines()
    assert (lines[0].startswith("Verdict: slower: K"), len(lines) <= 24) == (True, True)
    assert any(line.startswith("Left out: 58 reasons") for line in lines)
    assert cubectl("profile", "diff", "base", "new", "--all").stdout.count("\nslower") == 61


def test_everyday_burn_jobs(cubectl, shared_data):
    burn = shared_data / "burn"
    assert ruling(cubectl, burn / "finetune", burn / "finetune-leak") == (1, ["peak_memory"])
    status, kinds = ruling(cubectl, burn / "decode", burn / "decode-read-backs")
    assert (status, kinds[0]) == (1, "read_backs")
    configure(budgets=[{"max_step_time": "11ms"}])
    statuses = [cubectl("profile", "check", run).status for run in sorted(burn.glob("decode*"))]
    assert statuses == [0, 1]
    configure(budgets=[{"max_step_time": "20ms"}])
    assert cubectl("profile", "check", shared_data / "verdicts" / "periodic-stall").status == 1
