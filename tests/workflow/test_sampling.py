"""`run --sample` from end to end, under a mock driver whose modules are a real cubin."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from cubectl.probes import cuda
from tests.probes.mock_cuda import machine, program
from tests.support import ROOT

CUBIN = ROOT / "tests" / "profile" / "lines" / "sm_90.cubin"
SHOW = 'load("second")(); print({k: v for k, v in os.environ.items() if k.startswith("CUBECL_")})'


def sample(code, *flags, cubin=CUBIN, **variables):
    command = ["run", "--sample", *flags, "--", *program(code)]
    return machine().cubectl(*command, MOCK_CUBIN=str(cubin), **variables)


def test_samples_reach_their_lines_and_the_run_keeps_the_text(cubectl):
    source = Path("cargo/registry/src/other-index/kernels-1.0.0/src/kernels.rs")
    source.parent.mkdir(parents=True)
    source.write_text("".join(f"line {number}\r\n" for number in range(1, 31)))
    result = sample('load("second")()', CARGO_HOME=os.path.abspath("cargo"), MOCK_DROPPED="5")
    assert result.returncode == 0, result.stderr
    source.unlink()

    report = cubectl("profile", "lines", "--json").json
    # By sm_90.txt, for the first 24 instructions. Each was seen 7 times, and 3 more at the end.
    ours = "kernels-1.0.0/src/kernels.rs"
    assert {(row["file"], row["line"]): row["count"] for row in report["lines"]} == {
        (ours, 13): 10,
        (ours, 15): 100,
        (ours, 16): 10,
        (ours, 17): 100,
        (ours, 18): 10,
        ("/app/src/math.rs", 10): 10,
    }
    top = report["lines"][0]
    assert (top["text"], top["reason"], top["vendor_reason"]) == ("line 15", "a barrier", "barrier")
    assert (report["measure"], report["dropped"]) == ("samples", 5)
    folded = cubectl("profile", "lines", "--format", "folded").stdout
    assert f";{ours}:15;/app/src/math.rs:10 {round(1000 * 10 / 240)}\n" in folded
    assert cubectl("profile", "summary", "--json").json["launches"] == 1


def test_after_an_overflow_sampling_goes_on_at_a_wider_interval(cubectl):
    code = """
        load("second")()
        while ctypes.c_int.in_dll(driver, "period").value < 13:
            driver.cuCtxSynchronize()
            time.sleep(0.01)
    """
    assert "overflowed 1 time" in sample(code, "--no-profile", MOCK_PERIOD="13").stderr
    # 3 samples of each instruction at a quarter of the interval, and then 10.
    assert cubectl("profile", "lines", "--json").json["total"] == 24 * (3 / 4 + 10)


def test_modules_with_the_same_machine_code_each_keep_their_lines(cubectl):
    """CUPTI gives them one CRC."""
    Path("twin.cubin").write_bytes(CUBIN.read_bytes().replace(b"second", b"2-twin"))
    sample('launch = load("second"); os.putenv("MOCK_CUBIN", "twin.cubin"); load("twin"); launch()')
    assert all(row["line"] for row in cubectl("profile", "lines", "--json").json["lines"])


@pytest.mark.parametrize(
    ("release", "config", "expected"),
    [
        ("0.10", "", {"CUBECL_DEBUG", "CUBECL_DEBUG_LOG", "CUBECL_DEBUG_OPTION"}),
        ("0.10", '[compilation]\nlogger = { level = "full", file = "a.log" }', {"CUBECL_DEBUG"}),
        ("0.11", "", set()),
        ("0.12.0-pre.1", "", {"CUBECL_DEBUG"}),
    ],
)
def test_each_release_gets_what_its_lines_need(release, config, expected):
    Path("cubecl.toml").write_text(config)
    printed = sample(SHOW, "--no-profile", "--cubecl", release).stdout
    last_run = [line for line in printed.splitlines() if line.startswith("{")][-1]
    assert set(json.loads(last_run.replace("'", '"'))) == expected


def test_without_rust_lines_a_logged_warm_up_gives_the_cuda_text(cubectl):
    unnamed = Path("unnamed.cubin").absolute()
    old, new = (
        b"src\0\0far.rs\0\1\0\0math.rs\0\1\0\0kernels.rs",
        b"\0\0f\0\1\0\0m\0\1\0\0default_program",
    )
    unnamed.write_bytes(CUBIN.read_bytes().replace(old, b"s" * (len(old) - len(new)) + new))
    source = [f"// {number}" for number in range(1, 21)]
    source[12] = 'extern "C" __global__ void second(float* out) {'
    block = "[START_KERNEL_COMPILATION]\nname: app::Second\nid: KernelId {}\nsource:\n```cpp\n"
    block += "\n".join(source) + "\n```\n[END_KERNEL_COMPILATION]\n"
    code = f"""
        if "CUBECL_DEBUG_LOG" in os.environ:
            open(os.environ["CUBECL_DEBUG_LOG"], "a").write({block!r})
        load("second")()
    """
    assert sample(code, "--cubecl", "0.11", cubin=unnamed).returncode == 0
    report = cubectl("profile", "lines", "--json").json
    assert report["language"] == "generated"
    assert [(row["line"], row["text"]) for row in report["lines"][:2]] == [
        (15, "// 15"),
        (17, "// 17"),
    ]
    assert "CubeCL 0.12" in cubectl("profile", "lines").stdout


@pytest.mark.parametrize(
    ("error", "cause", "fix"),
    [
        ("35", "restricted to administrators", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("27", "this GPU cannot be sampled", "--timer gpu"),
    ],
)
def test_a_gpu_that_cannot_be_sampled_is_refused_before_the_program_runs(error, cause, fix):
    result = sample("print('ran')", MOCK_FAIL="cuptiPCSamplingEnable", MOCK_ERROR=error)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert fix in result.stderr
    assert not Path("runs").exists()


def test_kernels_without_line_info_are_an_error_with_the_fix(cubectl):
    sample('load("second")()', cubin=os.devnull)
    result = cubectl("profile", "lines")
    assert result.status == 2
    assert all(words in result.stderr for words in ("line info", "--sample", "--count"))


def test_without_a_driver_it_points_to_count(cubectl, monkeypatch):
    monkeypatch.setattr(cuda, "has_driver", lambda: False)
    result = cubectl("run", "--sample", "--", "true")
    assert result.status == 2
    assert "--count" in result.stderr


def test_on_0_10_the_program_s_clang_format_keeps_the_lines():
    source = "#line 3\na;\nb;\n"
    code = f"import subprocess; subprocess.run('clang-format', input={source!r}, text=True)"
    result = sample(code, "--cubecl", "0.10")
    assert result.stdout.startswith("#line 3\na;\n#line 3\nb;\n")
    assert "no samples" in result.stderr


def test_each_statement_keeps_its_rust_line(oracle):
    source = """#define TWICE(x) x; \\
x
int main() {
#line 11 "a.rs"
int a = __LINE__;
int b = sum(__LINE__,
  0);
if (a) {
int c = __LINE__;
#line 30 "a.rs"
}

int d = __LINE__;
}
"""
    shim = ["sh", cuda.KEEP_LINES]
    Path("kept.c").write_bytes(subprocess.check_output(shim, input=source.encode()))
    numbers = [word.strip(";,sum(") for word in oracle("cc", "-E", "-P", "kept.c").split()]
    assert [number for number in numbers if number.isdigit()] == ["11", "11", "11", "30"]
    plain = source.replace("#line", "//")
    assert subprocess.check_output(shim, input=plain, text=True) == plain
