"""cubectl against real CubeCL, end to end."""

import os
import subprocess
from pathlib import Path

import pytest

from tests import real_app
from tests.support import DEV_CACHE, find_oracle

pytestmark = pytest.mark.real
ORBIT = "Orbit | f32 | WgpuRuntime"


@pytest.fixture(autouse=True)
def _cold_autotune_cache():
    Path("Cargo.toml").touch()  # CubeCL keeps the cache beside the nearest one.


def start(app, **variables):
    command = [app.binary, "--steps", "2"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def test_the_main_job(cubectl, cubecl_app):
    result = cubectl("run", "--timer", "log", "--", cubecl_app.binary, "--steps", "12")
    assert result.stdout.startswith("gelu(0.5) = 0.3457\n")
    assert (result.status, "autotuned" in result.stderr) == (0, True)
    kernels = {k["name"]: k for k in cubectl("profile", "summary", "--json").json["kernels"]}
    assert (kernels[ORBIT]["launches"], len(kernels)) == (12, 5)
    compiled = cubectl("profile", "kernels", "--json").json["kernels"]
    assert {one["language"] for kernel in compiled for one in kernel["variants"]} == {"spirv"}
    assert cubectl("profile", "autotune", "--json").json["tunings"][0]["winner"].startswith("tile")


def test_a_bare_run_is_timed_on_the_device_in_one_start(cubectl, cubecl_app):
    result = cubectl("run", "--", cubecl_app.binary, "--steps", "12", "--no-tune")
    assert (result.status, result.stdout.count("gelu(0.5)")) == (0, 1)
    assert sorted(os.listdir("runs/latest")) == ["run-1.probe", "run.json"]
    assert cubectl("profile", "timeline", "--json").json["steps"]["count"] == 12


def test_our_table_is_the_program_s(cubectl, cubecl_app):
    cubectl("run", "--timer", "log", "--", cubecl_app.binary, "--steps", "3", "--no-tune")
    table = cubectl("profile", "summary", "--format", "cubecl").stdout
    assert table.count("\n") == 11
    assert table in Path("runs/latest/run-1.log").read_text()


@pytest.mark.parametrize("timer", ["log", "gpu"])
def test_the_slow_knob_is_found(cubectl, cubecl_app, timer):
    run = ["run", "--timer", timer, "--warmup-runs", 1, "--repeat", 5, "-o"]
    cubectl(*run, "base", cubecl_app.binary, "--no-tune")
    # Kernels run on the CPU here, so the change is far beyond what other work can hide.
    cubectl(*run, "new", cubecl_app.binary, "--no-tune", "--rounds", 1000)
    result = cubectl("profile", "diff", "base", "new", "--check", "--json")
    first = result.json["kernels"][0]
    assert (result.status, first["name"], first["verdict"]) == (1, ORBIT, "slower")


def test_the_old_spelling_is_translated(cubectl, cubecl_app, monkeypatch):
    monkeypatch.setenv("CUBECL_DEBUG_LOG", "a.log")
    monkeypatch.setenv("CUBECL_DEBUG_OPTION", "debug|profile-full")
    start(cubecl_app)
    assert "CubeCount" not in Path("a.log").read_text()
    for name, value in cubectl("config", "env", "--json").json["variables"].items():
        monkeypatch.setenv(name, value)
    start(cubecl_app)
    assert "CubeCount" in Path("a.log").read_text()


def test_cubecl_obeys_the_exported_toml(cubectl, cubecl_app):
    Path("cubectl.yaml").write_text("debug: {log: a.log, option: profile-full}")
    cubectl("config", "export", "-o", "cubecl.toml")
    start(cubecl_app)
    assert "CubeCount" in Path("a.log").read_text()
    assert (
        cubectl("profile", "summary", "--match", "Orbit", "--json").json["kernels"][0]["launches"]
        == 2
    )


@pytest.mark.parametrize(
    ("toml", "variables"),
    [
        ("", {}),
        ("compilation.cache = true", {}),
        ('compilation.cache = "target"\nunknown.key = 1', {}),
        ('autotune.logger = { level = "basic", stdout = true }', {}),
        ("streaming.max_streams = 256", {}),
        ("\ufeffstreaming = {\n  max_streams = 2,\n}", {}),
        ("", {"CUBECL_DEBUG_LOG": ""}),
        ("", {"CUBECL_WGPU_MAX_TASKS": "many"}),
        ("", {"CUBECL_AUTOTUNE_LEVEL": "many"}),
    ],
)
def test_doctor_foretells_panics(cubectl, cubecl_app, monkeypatch, toml, variables):
    Path("cubecl.toml").write_text(toml)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert ("panics" in cubectl("doctor").stdout) == ("panicked" in start(cubecl_app).stderr)


@pytest.mark.parametrize(
    "toml", ["", 'compilation.cache = "target"', "memory.pools = 1", "a.b = 1"]
)
def test_doctor_foretells_a_skipped_file(cubectl, lavapipe, toml):
    Path("cubecl.toml").write_text(toml)
    skipped = "Ignoring" in start(real_app.build_with_debug_info("0.12")).stderr
    assert (
        "skips the whole file" in cubectl("doctor", "--cubecl", "0.12.0-pre.1").stdout
    ) == skipped


def test_a_second_run_with_spirv_compiles_nothing(cubectl, lavapipe, monkeypatch, tmp_path):
    monkeypatch.chdir(real_app.build_with_debug_info("0.10").folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(DEV_CACHE / "xdg"))
    command = [find_oracle("cargo"), "run", "--", "--steps", "3"]
    for name in ("first", "second"):
        result = cubectl("run", "--spirv", "-o", tmp_path / name, "--", *command)
        assert result.status == 0, result.stderr
    assert ("Compiling" in result.stderr, "Finished" in result.stderr) == (False, True)
    page = cubectl("report", tmp_path / "second", "-o", "-").stdout
    assert not any(words in page for words in ("No Rust lines", "by name alone"))
    assert "F::tanh(inner)" in page
    assert cubectl("doctor", "--json").json["findings"] == []


def test_the_observer_recipe(cubectl, lavapipe):
    app = real_app.build_with_debug_info("0.12", "--features", "trace-log")
    # To CubeCL this value means off, as if it had no profiling log. To the recipe it is a file.
    assert start(app, CUBECL_DEBUG_LOG="false").returncode == 0
    result = cubectl("profile", "summary", "false", "--group-by", "base", "--json").json
    assert {k["name"]: k["launches"] for k in result["kernels"]}["Orbit"] == 2
    assert result["total_ns"] > 0
