import json
import re
import shlex
from pathlib import Path

import pytest

from tests.profile.logs import write_log, write_runs


def export(cubectl, source, *options):
    result = cubectl("profile", "export", source, "--format", "baseline", *options)
    assert result.status == 0, result.stderr
    return result.stdout


def write_fused(folder, slowest=900):
    for run in range(5):
        times = [slowest + run, *range(100, 111)]
        write_log(f"{folder}/{run}.log", *[(f"Fuse_{n:08x}", t) for n, t in enumerate(times)] * 4)


@pytest.mark.parametrize(("grouping", "rows"), [("kernel", 1), ("variant", 12), ("base", 1)])
def test_a_baseline_compares_as_its_runs_do(cubectl, grouping, rows):
    write_fused("base")
    write_fused("new", slowest=2700)
    Path("b.json").write_text(text := export(cubectl, "base", "--group-by", grouping))
    assert (len(json.loads(text)["kernels"]), export(cubectl, "b.json")) == (rows, text)
    by_file = cubectl("profile", "diff", "b.json", "new", "--json").json
    by_runs = cubectl("profile", "diff", "base", "new", "--json", "--group-by", grouping).json
    for key in ("kernels", "variants", "overall", "causes", "gate"):
        assert by_file[key] == by_runs[key]
    assert cubectl("profile", "check", "base", "--baseline", "b.json").status == 0
    failed = cubectl("profile", "check", "new", "--baseline", "b.json")
    assert (failed.status, "Fuse_00000000 +200%" in failed.stdout) == (1, True)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("stored", "asked"), [("auto", "5"), ("5", "auto"), ("0", "auto")])
def test_both_sides_have_the_baseline_s_warm_up(cubectl, version, stored, asked):
    for run in range(5):
        write_log(f"run/{run}.log", *(("A", ns + run) for ns in range(1900, 1000, -100)))
    baseline = json.loads(export(cubectl, "run", "--warmup", stored))
    if version == 1:
        kept = ("format", "cubecl", "machine", "runs", "wall_ns", "kernels")
        baseline = {"version": 1} | {key: baseline[key] for key in kept}
    Path("b.json").write_text(json.dumps(baseline))
    result = cubectl("profile", "diff", "b.json", "run", "--warmup", asked, "--json")
    assert (result.json["kernels"][0]["change"], result.json["overall"]["change"]) == (0, 0)
    assert f"profile.warmup {stored}" in result.stderr


def test_two_baselines_with_different_warm_ups_do_not_compare(cubectl):
    write_runs("run", {"A": 1})
    export(cubectl, "run", "-o", "a.json")
    export(cubectl, "run", "-o", "b.json", "--warmup", "2")
    assert cubectl("profile", "diff", "a.json", "b.json").status == 2


@pytest.mark.parametrize("baseline", ["base/1.log", "base", "perf base.json"])
def test_the_fix_accepts_the_change_and_spares_recordings(cubectl, baseline):
    write_runs("base", {"A": 1000})
    write_runs("new", {"A": 9000})
    export(cubectl, "base", "-o", "perf base.json")
    before = Path("base/1.log").read_bytes()
    fix = cubectl("profile", "check", "new", "--baseline", baseline, "--json").json["checks"][0]
    _, *words = shlex.split(re.search("run `(.*)`", fix["fix"])[1])
    assert (cubectl(*words).status, Path("base/1.log").read_bytes()) == (0, before)
    assert cubectl("profile", "check", "new", "--baseline", words[-1]).status == 0


def test_another_release_earns_a_warning_and_another_timer_is_refused(cubectl):
    write_runs("base", {"A": 1})
    baseline = json.loads(export(cubectl, "base"))
    for name, changes in {"a": {"cubecl": "0.9.0"}, "b": {"cubecl": "0.10.0"}}.items():
        Path(name).write_text(json.dumps(baseline | changes))
    result = cubectl("profile", "check", "b", "--baseline", "a")
    assert (result.status, "another release: CubeCL 0.9.0, now 0.10.0" in result.stderr) == (
        0,
        True,
    )
    Path("a").write_text(json.dumps(baseline | {"timer": "cuda"}))
    result = cubectl("profile", "diff", "a", "base")
    assert (result.status, re.findall(r"timer (\w+)\)", result.stderr)) == (2, ["cuda", "log"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 4}, "upgrade"),
        ({"version": 1.0}, "fix: write 1"),
        ({"version": "one"}, "fix: write 3"),
        ({"runs": 2}, "one value for each"),
        ({"parts": {"A_1": {"kernel": "B"}}}, "one value for each"),
    ],
)
def test_a_damaged_baseline(cubectl, change, words):
    write_runs("base", {"A": 1})
    Path("a.json").write_text(json.dumps(json.loads(export(cubectl, "base")) | change))
    result = cubectl("profile", "diff", "a.json", "base")
    assert (result.status, words in result.stderr) == (2, True)
