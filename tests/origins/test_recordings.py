"""Real recordings of tests/burn_jobs, and real traces of PyTorch's."""

import gzip
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from cubectl.profile.model.pipeline import Doing, Work
from tests.origins.support import in_use_at_syncs, read
from tests.support import DEV_CACHE, RECORDINGS

RUNS = sorted(path.parent for path in RECORDINGS.glob("origins/*/run.json"))
LADDER, LEARNER, DECODER, SERVER = (
    RECORDINGS / "origins" / f"vulkan-{name}" for name in ("ladder", "learner", "decoder", "server")
)


def line_with(run, comment):
    """By the text that the run keeps, as the jobs may have changed since."""
    [program] = json.loads((run / "run-1.stacks.json").read_text())["programs"]
    [(file, line)] = {(f[1], f[2]) for f in program["frames"] if (f[4] or "").endswith(comment)}
    return {"file": file, "line": line}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_all_time_is_attributed_and_every_view_adds_up(cubectl, run, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    summary = cubectl("profile", "summary", run, "--per-step", "--json").json
    for view in ("tree", "line", "module", "operation", "phase"):
        found = cubectl("profile", "layers", run, "--by", view, "--json").json
        assert found["total_ns"] == round(summary["total_ns"] / summary["steps"])
        assert (
            sum(row["device_ns"] for row in found["rows"] if not row["depth"]) == found["total_ns"]
        )
        assert all(sum(row["phases"].values()) == row["device_ns"] for row in found["rows"])
    for command in ("layers", "memory"):
        lines = cubectl("profile", command, run, terminal=(80, 24)).stdout.splitlines()
        assert len(lines) <= 24
        assert max(map(len, lines)) <= 80


def test_the_ladder_s_modules_have_their_fields_and_flops(cubectl):
    rows = cubectl("profile", "layers", LADDER, "--by", "module", "--json").json["rows"]
    modules = {row["field"]: row for row in rows if row["module"] == "Linear"}
    one_pass = 2 * 128 * 64 * 64
    assert len(modules) == 8
    assert modules["rungs[1].down"]["flops"] == 12 * one_pass
    assert modules["rungs[0].up"]["flops"] == 2 * one_pass
    assert modules["rungs[2].up"]["place"] == line_with(LADDER, "rung: up")


@pytest.mark.parametrize("run", [run for run in RUNS if run.name.endswith("ladder")])
def test_the_bytes_in_use_are_burn_s_own_count(run):
    counted = re.findall(r"memory \w+: (\d+)", (run / "output.txt").read_text())
    assert in_use_at_syncs(run) == pytest.approx(list(map(int, counted)), rel=0.02)


def test_the_peak_is_split_and_a_leak_names_its_line(cubectl):
    found = cubectl("profile", "memory", LADDER, "--json").json
    weights = 4 * 14 * 64 * 64
    assert found["split"]["parameters_bytes"] == weights
    assert found["split"]["optimizer_state_bytes"] == 2 * weights
    sizes = [holder["bytes"] for holder in found["holders"]]
    assert (sum(sizes), sizes) == (found["peak_bytes"], sorted(sizes, reverse=True))
    [leak] = found["leaks"]
    assert (leak["place"], leak["bytes_per_step"]) == (line_with(LADDER, "mistake: leak"), 32768)
    [leak] = cubectl("profile", "memory", SERVER, "--json").json["leaks"]
    assert leak["buffers_per_step"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("run", [LEARNER, DECODER])
def test_a_job_that_keeps_nothing_has_no_leak(cubectl, run):
    assert cubectl("profile", "memory", run, "--json").json["leaks"] == []


@pytest.mark.parametrize(("run", "count"), [(LADDER, 8), (LEARNER, 10), (DECODER, 8)])
def test_steps_are_the_program_s_own(cubectl, run, count):
    assert cubectl("profile", "timeline", run, "--json").json["steps"]["count"] == count


def test_validation_is_in_no_step():
    trace = read(LEARNER)
    is_apart = [any(one.is_validation for one in trace.cause(n)) for n in trace.cause_ids.tolist()]
    assert any(is_apart)
    assert set(trace.step_ids[is_apart]) == {-1}


def test_a_kernel_names_its_lines(cubectl):
    found = cubectl("profile", "summary", LADDER, "--match", "Matmul*", "--json").json
    [lines] = found["lines"].values()
    assert sum(line["share"] for line in lines) == pytest.approx(1)
    expected = [line_with(LADDER, f"rung: {name}") for name in ("up", "down")]
    assert all(line["place"] in expected for line in lines)
    [kernel] = cubectl("profile", "kernels", LADDER, "--match", "Matmul*", "--json").json["kernels"]
    assert kernel["lines"] == lines


def test_exports_carry_the_stacks(cubectl, oracle, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(DEV_CACHE / "go"))  # Go builds the tool on first use.
    total = cubectl("profile", "layers", LADDER, "--whole-run", "--json").json["total_ns"]
    folded = cubectl("profile", "export", LADDER, "--format", "folded").stdout.splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == total
    where = "{file}:{line}".format(**line_with(LADDER, "rung: up"))
    assert any(f"Rung::forward {where};" in line and "[backward]" in line for line in folded)
    events = json.loads(cubectl("profile", "export", LADDER, "--format", "trace").stdout)
    own = [e["args"] for e in events["traceEvents"] if e.get("args", {}).get("line") == where]
    assert {args["phase"] for args in own} == {"forward", "backward", "other"}
    cubectl("profile", "export", LADDER, "--format", "pprof", "-o", "p.gz")
    assert where in oracle("go", "tool", "pprof", "-top", "-lines", "-nodefraction=0", "p.gz")


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_work_follows_the_pipeline(run):
    trace = read(run)
    hooks, roles = trace.hooks, np.array([thread.role for thread in trace.hooks.threads])
    times = [*map(trace.hook_column, ("asked", "sent", "start")), trace.issued_ns()]
    assert (np.diff(times, axis=0) >= 0).all()
    operations = hooks.tasks[hooks.tasks["work"] == Work.OPERATION]
    assert (set(roles[operations["sender"]]), set(roles[operations["thread"]])) == (
        {"program"},
        {"fusion"},
    )
    assert (hooks.tasks["work"] == Work.LAUNCH).sum() == len(hooks.launches)
    assert set(roles[hooks.doing(Doing.WAITING_FOR_REPLY)["value"]]) == {"fusion", "device"}
    assert all(build.has_fusion for build in hooks.builds.values())


def test_damaged_files_give_an_answer_or_an_error(cubectl):
    shutil.copytree(SERVER, "run")
    whole = gzip.decompress(Path("run/run-1.hooks.gz").read_bytes())
    chance = random.Random(1)
    for _ in range(25):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for _ in range(300):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 127, 255])
        Path("run/run-1.hooks").write_bytes(data)
        for command in ("layers", "memory"):
            done = cubectl("profile", command, "run")
            assert done.status in (0, 2)
            assert "Traceback" not in done.stderr


def test_stacks_that_are_missing_or_newer_are_named(cubectl):
    shutil.copytree(SERVER, "run")
    stacks = Path("run/run-1.stacks.json")
    stacks.write_text(stacks.read_text().replace('"version":1', '"version":2', 1))
    assert "upgrade cubectl" in cubectl("profile", "layers", "run").stderr
    stacks.unlink()
    assert cubectl("profile", "summary", "run").status == 0
    assert "run-1.stacks.json is missing" in cubectl("profile", "layers", "run").stderr


def test_a_run_without_origins_says_how_to_get_them(cubectl):
    run = RECORDINGS / "burn" / "cuda-leak"
    done = cubectl("profile", "layers", run)
    assert (done.status, "--origins" in done.stderr) == (2, True)
    found = cubectl("profile", "memory", run, "--json").json
    assert found["source"] == "driver"
    assert found["steps"][-1]["end_bytes"] > found["steps"][0]["end_bytes"]


def test_pytorch_s_modules_and_passes(cubectl, shared_data):
    bert = shared_data / "traces" / "kineto-bert.json.gz"
    rows = cubectl("profile", "layers", bert, "--by", "module", "--json").json["rows"]
    assert (rows[0]["module"], rows[0]["launches"]) == ("Linear", 26)
    resnet = shared_data / "traces" / "kineto-data-loader.json.gz"
    rows = cubectl("profile", "layers", resnet, "--json").json["rows"]
    [norms] = (row for row in rows if row["name"] == "aten::batch_norm")
    # ResNet-50 has 53, and each launches one kernel in each pass.
    assert norms["launches"] == 106
    assert norms["phases"]["forward_ns"] + norms["phases"]["backward_ns"] == norms["device_ns"]


def test_burn_s_phases_are_those_of_the_same_model_in_pytorch(cubectl):
    def shares(name):
        path = RECORDINGS / "origins" / name
        found = cubectl("profile", "layers", path, "--by", "phase", "--json").json
        return {row["name"]: row["device_ns"] / found["total_ns"] for row in found["rows"]}

    burn, pytorch = shares("cuda-ladder"), shares("torch-ladder.json.gz")
    assert burn == pytest.approx(pytorch, abs=0.05)
    # Of 41 equal matmuls' worth, the backward pass has 27.
    assert burn["backward"] == pytest.approx(27 / 41, abs=0.02)


def test_a_pytorch_backward_kernel_belongs_to_its_forward_function(cubectl):
    trace = RECORDINGS / "origins" / "torch-ladder.json.gz"
    row = cubectl("profile", "layers", trace, "--by", "line", "--json").json["rows"][0]
    assert (row["name"], row["place"]["file"]) == ("forward", "torch_ladder.py")
    assert row["phases"]["backward_ns"] > 2 * row["phases"]["forward_ns"] > 0
