import csv
import io
import subprocess
from pathlib import Path

import pytest

from tests.profile.logs import summary_of, trace, write_log
from tests.support import CUBECTL, RECORDINGS

LAUNCHES = [
    *[("Cold | f32_0000000a", ns) for ns in (9000, 10, 20)],
    *[("Cold | f32_0000000b", ns) for ns in (7000, 30)],
    *[("Hot | f32", ns) for ns in (500, 100, 300, 200)],
    ("Hot | f16", 40),
]


@pytest.fixture
def summary(cubectl):
    write_log("a.log", *LAUNCHES)
    return lambda *flags: cubectl("profile", "summary", "a.log", *flags)


def names(result):
    return [kernel["name"] for kernel in result.json["kernels"]]


def test_warm_up_is_apart_but_in_the_totals(summary):
    result = summary("--json").json
    assert (result["launches"], result["total_ns"], result["hot_spot"]) == (10, 17200, "Hot | f32")
    keys = "launches", "total_ns", "first_ns", "min_ns", "median_ns", "p95_ns", "warmup_ns"
    assert [[kernel[key] for key in keys] for kernel in result["kernels"]] == [
        [4, 1100, 500, 100, 200, 300, 500],
        [5, 16060, 9000, 10, 20, 30, 16000],
        [1, 40, 40, None, None, None, 40],
    ]
    assert summary("--json", "--warmup", "0").json["hot_spot"] == "Cold | f32"
    assert "Hot spot: Hot | f32" in summary().stdout


def test_the_plain_sum_points_at_the_wrong_kernel(shared_data):
    blend, lik = summary_of((shared_data / "logs" / "filter-medium.log").read_bytes()).kernels
    assert blend.name.startswith("PfBlendKernel")
    assert (round(lik.share, 2), lik.warmup_launches) == (0.86, 2)


def test_a_large_launch_that_comes_again_is_not_warm_up():
    times = [900, 800, 1, 1, 1, 1, 1, 800]
    assert summary_of(trace(*(("A", ns) for ns in times))).kernels[0].warmup_launches == 1


def test_choosing_rows(summary):
    assert names(summary("--json", "--group-by", "base")) == ["Hot", "Cold"]
    assert len(names(summary("--json", "--group-by", "variant"))) == 4
    assert names(summary("--json", "--sort", "total", "--top", "1")) == ["Cold | f32"]
    assert names(summary("--json", "--match", "h*", "--sort", "name")) == ["Hot | f16", "Hot | f32"]
    top = summary("--json", "--top", "1").json
    assert (top["launches"], top["omitted"]["kernels"]) == (10, 2)
    assert "Not shown: 2 kernels" in summary("--top", "1").stdout
    assert summary("--match", "nothing").status == 1


def test_levels_name_kernels_alike():
    medium, full = (
        summary_of((RECORDINGS / "0.10" / name).read_bytes()) for name in ("medium.log", "full.log")
    )
    assert {k.name for k in medium.kernels} == {k.name for k in full.kernels}


def test_what_a_log_cannot_tell_is_said(cubectl):
    tables = cubectl("profile", "summary", RECORDINGS / "0.5" / "basic.log", "--json")
    assert tables.json["kernels"][0]["median_ns"] is None
    assert "no percentiles" in tables.stderr
    counts = cubectl("profile", "summary", RECORDINGS / "0.10" / "minimal.log", "--json")
    assert (counts.status, counts.json["total_ns"]) == (0, 0)
    assert {k["name"]: k["launches"] for k in counts.json["kernels"]}[
        "Gelu | f32 | WgpuRuntime"
    ] == 12


def test_names_stay_text(cubectl):
    write_log("a.log", ("=cmd() | <b>[red]\x07", 5))
    output = {
        kind: cubectl("profile", "summary", "a.log", "--format", kind).stdout
        for kind in ("table", "csv", "markdown", "cubecl")
    }
    assert not any("\x07" in text for text in output.values())
    assert "=cmd() | <b>[red]\\x07" in output["table"]
    assert next(csv.DictReader(io.StringIO(output["csv"])))["name"].startswith("'=cmd")
    assert r"=cmd() \| \<b\>\[red\]" in output["markdown"]


def test_the_default_input(cubectl, monkeypatch):
    def total():
        return cubectl("profile", "summary", "--json").json["total_ns"]

    assert "no run yet" in cubectl("profile", "summary").stderr
    write_log("runs/latest/run-1.log", ("A", 1))
    monkeypatch.setenv("CUBECL_DEBUG_LOG", "stdout")
    assert total() == 1
    monkeypatch.setenv("CUBECL_DEBUG_LOG", write_log("debug.log", ("A", 2)))
    assert total() == 2
    Path("cubectl.yaml").write_text(f"profile: {{log: {write_log('own.log', ('A', 3))}}}")
    assert total() == 3


def test_a_closed_pipe_ends_quietly():
    write_log("a.log", *((f"Kernel{n}", n) for n in range(5000)))
    command = [*CUBECTL, "profile", "summary", "a.log"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
