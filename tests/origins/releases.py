"""What CI has no time for, such as other releases and features: `make test-releases`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from cubectl.profile.readers.probe_blocks import iter_blocks
from cubectl.workflow.recording.origins.building import hooked
from tests import real_app, real_jobs
from tests.origins.support import place, row_at
from tests.support import DEV_CACHE


@pytest.fixture
def record(cubectl, lavapipe, monkeypatch, tmp_path):
    def run(folder, command, variables=()):
        monkeypatch.chdir(folder)
        settings = {"BURN_DEVICE": "vulkan", "MESA_SHADER_CACHE_DIR": str(DEV_CACHE / "shaders")}
        for name, value in (settings | dict(variables)).items():
            monkeypatch.setenv(name, value)
        done = cubectl("run", "--origins", "-o", tmp_path / "run", "--", *command)
        assert done.status == 0, done.stderr
        return lambda *words: cubectl("profile", *words, tmp_path / "run", "--json").json

    return run


@pytest.mark.parametrize(("release", "has_fusion"), [("0.22", 0), ("0.23", 1), ("0.23", 0)])
def test_burn(record, release, has_fusion):
    if release == "0.22":
        project = real_jobs.project(features=["fusion"] * has_fusion)
        folder, cargo, variables = project.folder, project.command[:-1], project.variables
    else:
        folder = real_app.copy_project(real_jobs.SOURCE, release, DEV_CACHE / "apps" / "jobs-0.23")
        features = [] if has_fusion else ["--no-default-features"]
        cargo, variables = ["cargo", "run", "--release", *features], {}
    report = record(folder, [*cargo, "--", "ladder", "--heavy", "3", "--leak"], variables)

    found = report("layers", "--by", "module")
    flops = {row["field"]: row["flops"] for row in found["rows"]}
    one_pass = 2 * 4 * 32 * 32
    assert (flops["rungs[2].up"], flops["rungs[3].up"]) == (12 * one_pass, 3 * one_pass)
    assert found["unattributed_ns"] == 0
    assert row_at(report("layers", "--by", "line"), "rung: up")["phases"]["backward_ns"]
    memory = report("memory")
    assert memory["split"]["parameters_bytes"] >= 14 * 4 * 32 * 32
    assert [leak["place"] for leak in memory["leaks"]] == [place("mistake: leak")]


@pytest.mark.parametrize("words", ["accumulation --layers 1", "decoder", "ladder", "server"])
def test_results_are_those_of_a_plain_build(cubectl, lavapipe, monkeypatch, words):
    monkeypatch.setenv("BURN_DEVICE", "vulkan")
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(DEV_CACHE / "shaders"))
    Path("Cargo.toml").touch()
    plain = real_jobs.build_plain()
    assert b"cubectl_hook" not in plain.read_bytes()
    alone = subprocess.check_output([plain, *words.split()], text=True)
    done = cubectl("run", "--origins", "--", real_jobs.build(), *words.split())
    # Rust prints a float with all the digits that tell it from its neighbours.
    values = re.findall(r"value (\S+)", alone)
    assert len(values) == 8
    assert re.findall(r"value (\S+)", done.stdout) == values


def test_plain_cubecl_s_launches_have_their_own_stacks(record):
    report = record(real_app.lay_out("0.12-debug", "0.12").folder, ["cargo", "run"])
    found = report("layers", "--by", "line", "--whole-run")
    launches = report("summary")
    assert found["unattributed_ns"] == 0
    assert all(row["place"] for row in found["rows"])
    trials = sum(one["launches"] for one in launches["apart"] if one["role"] == "trial")
    assert trials
    assert sum(row["launches"] for row in found["rows"]) == launches["launches"] - trials


def test_a_threaded_program_never_hangs(lavapipe, monkeypatch):
    program = real_jobs.build()
    monkeypatch.setenv("BURN_DEVICE", "vulkan")
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(DEV_CACHE / "shaders"))
    monkeypatch.setenv(
        "CUBECTL_HOOKS_LIBRARY", str(hooked([str(program)], os.environ, print).library)
    )
    monkeypatch.setenv("CUBECTL_HOOKS_FILE", str(file := Path("hooks").absolute()))
    for _ in range(200):
        file.write_bytes(b"")
        command = [program, "server", "--threads", "4", "--steps", "3", "--layers", "1"]
        subprocess.run(command, check=True, timeout=120, stdout=subprocess.DEVNULL)
        with file.open("rb") as stream:
            assert [block.kind for block in iter_blocks(stream)][-1] == 11
