"""Origins on the releases and features that CI has no time to build: `make test-releases`."""

import pytest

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
        project = real_jobs.project()
        folder, cargo, variables = project.folder, project.command[:-1], project.variables
    else:
        folder = real_app.copy_project(real_jobs.SOURCE, release, DEV_CACHE / "apps" / "jobs-0.23")
        cargo, variables = ["cargo", "run", "--release"], {}
    features = [] if has_fusion else ["--no-default-features"]
    report = record(
        folder, [*cargo, *features, "--", "ladder", "--heavy", "3", "--leak"], variables
    )

    found = report("layers", "--by", "module")
    flops = {row["field"]: row["flops"] for row in found["rows"]}
    one_pass = 2 * 4 * 32 * 32
    assert (flops["rungs[2].up"], flops["rungs[3].up"]) == (12 * one_pass, 3 * one_pass)
    assert found["unattributed_ns"] == 0
    assert row_at(report("layers", "--by", "line"), "rung: up")["phases"]["backward_ns"]
    memory = report("memory")
    assert memory["split"]["parameters_bytes"] >= 14 * 4 * 32 * 32
    assert [leak["place"] for leak in memory["leaks"]] == [place("mistake: leak")]


def test_plain_cubecl_s_launches_have_their_own_stacks(record):
    report = record(real_app.lay_out("0.12-debug", "0.12").folder, ["cargo", "run"])
    found = report("layers", "--by", "line", "--whole-run")
    launches = report("summary")
    assert found["unattributed_ns"] == 0
    assert all(row["place"] for row in found["rows"])
    trials = sum(one["launches"] for one in launches["apart"] if one["role"] == "trial")
    assert trials
    assert sum(row["launches"] for row in found["rows"]) == launches["launches"] - trials
