"""Origins of real Burn jobs on lavapipe, against closed forms and Burn's own counts."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from cubectl.profile.advice import batching, feeding, gradients, keeping, repeating, waiting
from cubectl.profile.advice.case import Case, Circumstances
from cubectl.profile.host.building import graph_of
from cubectl.profile.model.origins import main_origin
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.origins.naming import by_module
from cubectl.profile.origins.shares import shares_of
from cubectl.profile.timeline.account import accounts_of
from cubectl.profile.timeline.analysis import device_timeline
from tests import real_app, real_jobs
from tests.origins.support import in_use_at_syncs, place, places_in, read, row_at
from tests.support import DEV_CACHE
from tests.workflow.test_compare import commit, git

pytestmark = pytest.mark.real


@pytest.fixture(scope="session")
def program():
    return real_jobs.build()


@pytest.fixture(autouse=True)
def _project(lavapipe, monkeypatch):
    Path("Cargo.toml").touch()  # CubeCL keeps its caches beside the nearest one.
    monkeypatch.setenv("BURN_DEVICE", "vulkan")
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(DEV_CACHE / "shaders"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(DEV_CACHE / "user-cache"))


@pytest.fixture
def record(cubectl, program):
    def run(words, *flags):
        done = cubectl("run", "--origins", *flags, "--", program, *words.split())
        assert done.status == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def layers(cubectl):
    def run(view, *flags):
        found = cubectl("profile", "layers", "--by", view, *flags, "--json").json
        assert found["unattributed_ns"] == 0
        assert sum(r["device_ns"] for r in found["rows"] if not r["depth"]) == found["total_ns"]
        return found

    return run


@pytest.mark.parametrize("heavy", [1, 2, 3, 4])
def test_the_layer_that_is_four_times_as_wide_has_four_times_the_work(record, layers, heavy):
    batch, width = 256, 64
    record(f"ladder --heavy {heavy} --batch {batch} --width {width} --steps 12")
    flops = {row["field"]: row["flops"] for row in layers("module")["rows"] if row["field"]}
    expected = {}
    for rung in range(4):
        one_pass = 2 * batch * width * width * (4 if rung + 1 == heavy else 1)
        # The input needs no gradient.
        expected[f"rungs[{rung}].up"] = one_pass * (3 if rung else 2)
        expected[f"rungs[{rung}].down"] = one_pass * 3
    assert flops == expected
    rungs = [row_at(layers("tree"), f"ladder: {number}") for number in range(1, 5)]
    trace, times = read(Path("runs/latest")), np.zeros((4, 12), int)
    for origin, time, _, _, step in shares_of(trace, trace.step_ids + 1):
        if step and (field := by_module(origin).field):
            times[int(field[len("rungs[")]), step - 1] += time
    # The least of the steps, since lavapipe shares its processors with all else.
    assert times.min(axis=1).argmax() + 1 == heavy
    assert all(rung["phases"]["forward_ns"] and rung["phases"]["backward_ns"] for rung in rungs)


def test_the_bytes_in_use_are_burn_s_own_count(cubectl, record):
    batch, width = 256, 128
    output = record(f"ladder --batch {batch} --width {width} --steps 8 --memory --leak")
    found = cubectl("profile", "memory", "--json").json
    counted = [int(size) for size in re.findall(r"memory \w+: (\d+)", output)]
    # Burn also counts wgpu's few kB of uniforms.
    assert in_use_at_syncs(Path("runs/latest")) == pytest.approx(counted, rel=0.02)
    kept, weights = 4 * batch * width, 8 * 4 * width * width
    assert found["split"]["parameters_bytes"] == weights
    assert found["split"]["optimizer_state_bytes"] == 2 * weights
    assert sum(holder["bytes"] for holder in found["holders"]) == found["peak_bytes"]
    [leak] = found["leaks"]
    assert (leak["place"], leak["bytes_per_step"]) == (place("mistake: leak"), kept)


def test_a_learner_s_loaders_phases_and_validation_stand_apart(cubectl, record, layers):
    record("learner --steps 6 --epochs 2 --workers 2")
    assert cubectl("profile", "timeline", "--json").json["steps"]["count"] == 12
    found = layers("line")
    normalising, convolving = (row_at(found, f"learner: {n}") for n in ("normalise", "convolution"))
    assert normalising["phases"]["data_ns"] == normalising["device_ns"]
    batch, side, width = 4, 16, 32
    first, second = (2 * batch * side * side * width * 9 * channels for channels in (3, width))
    assert convolving["flops"] == 2 * first + 3 * second


def test_accumulated_batches_are_one_step_and_a_kept_graph_names_its_keeper(
    cubectl, record, layers
):
    record("accumulation --steps 8 --layers 1 --micro-batches 3 --micro-read --kept-graph")
    assert cubectl("profile", "timeline", "--json").json["steps"]["count"] == 8
    found = layers("module")
    assert "encoder.layers[0].mha.query" in {row["field"] for row in found["rows"]}
    reads = {str(c["place"]): c["count"] for c in found["calls"] if c["kind"] == "read-back"}
    assert reads[str(place("mistake: micro-read"))] == 3
    leaks = cubectl("profile", "memory", "--json").json["leaks"]
    assert place("mistake: kept-graph") in places_in(leaks[0]["stack"])


def test_a_decoder_s_read_backs_and_compilations_name_their_lines(record, layers):
    record("decoder --steps 10 --layers 3 --layer-check")
    calls = layers("line")["calls"]
    [checks] = (c for c in calls if c["place"] == place("mistake: layer-check"))
    assert (checks["kind"], checks["count"]) == ("read-back", 3)
    assert all(c["place"] for c in layers("line", "--whole-run")["calls"])
    assert "compilation" in {c["kind"] for c in layers("line", "--whole-run")["calls"]}


def test_a_threaded_server_s_launches_all_get_their_lines(record, layers):
    steps, threads, batch, width = 12, 3, 4, 32
    record(f"server --steps {steps} --threads {threads} --reload")
    found = layers("line", "--whole-run")
    assert row_at(found, "server: layer")["flops"] == steps * threads * 2 * 2 * batch * width**2
    uploads = [c for c in found["calls"] if c["kind"] == "upload"]
    assert any(place("mistake: reload") in places_in(call["stack"]) for call in uploads)


def test_results_are_the_same_with_the_hooks_on_and_off(record, program):
    words = "accumulation --steps 4 --layers 1"
    alone = subprocess.check_output([program, *words.split()], text=True)
    values = re.findall(r"value (\S+)", alone)
    assert len(set(values)) == 4
    assert re.findall(r"value (\S+)", record(words)) == values


def test_a_window_has_origins_and_the_memory_from_before_it(cubectl, record):
    record("ladder --steps 6")  # Fills the shader cache.
    record("ladder --steps 1000000", "--skip", "3s", "--for", "3s", "--then", "stop")
    found = cubectl("profile", "layers", "--by", "module", "--json").json
    assert found["steps"]
    assert found["unattributed_ns"] == 0
    assert "rungs[3].down" in {row["field"] for row in found["rows"]}
    split = cubectl("profile", "memory", "--json").json["split"]
    assert split["parameters_bytes"] >= 8 * 4 * 32 * 32


def test_cargo_s_command_is_built_and_recorded(cubectl, program, monkeypatch, tmp_path):
    project = real_jobs.project()
    for name, value in project.variables.items():
        monkeypatch.setenv(name, value)
    lock = (project.folder / "Cargo.lock").read_bytes()
    monkeypatch.chdir(project.folder)
    done = cubectl("run", "--origins", "-o", tmp_path / "run", "--", *project.command, "ladder")
    assert done.status == 0, done.stderr
    assert (project.folder / "Cargo.lock").read_bytes() == lock
    found = cubectl("profile", "layers", tmp_path / "run", "--by", "line", "--json").json
    assert row_at(found, "ladder: optimizer")["phases"]["optimizer_ns"]
    assert os.fsencode(project.folder) not in (tmp_path / "run/run-1.stacks.json").read_bytes()


def test_compare_names_the_line_that_got_slower(cubectl, program, monkeypatch, tmp_path):
    project = real_jobs.project()
    for name, value in project.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CUBECTL_COMPARE__CACHE", str(tmp_path / "checkouts"))
    real_app.copy_project(real_jobs.SOURCE, "0.22", Path("project"))
    # Under the same name, Cargo would take this program for the other tests' too.
    for name in ("Cargo.toml", "Cargo.lock"):
        text = (project.folder / name).read_text()
        Path("project", name).write_text(text.replace('"burn_jobs"', '"compared_jobs"'))
    monkeypatch.chdir("project")
    git("init")
    commit()
    source, product = Path("src/ladder.rs"), "(hidden.clone() * hidden).mean()"
    costly = "hidden.clone().matmul(hidden.transpose()).mean()"
    source.write_text("// Moves every line down.\n" + source.read_text().replace(product, costly))
    job = ["ladder", "--batch", "512", "--steps", "6"]
    done = cubectl(
        "compare", "HEAD", "--origins", "--repeat=3", "--json", "--", *project.command, *job
    )
    first = done.json["origins"][0]
    assert costly in source.read_text().splitlines()[first["place"]["line"] - 1]
    assert first["base_place"]["line"] == first["place"]["line"] - 1


def test_only_data_that_stays_the_same_recurs(cubectl, record):
    record("accumulation --layers 1 --steps 12 --constant-upload")
    trace, prints = read(Path("runs/latest")), defaultdict(set)
    for span in trace.hooks.doing(Doing.CONTENT):
        prints[main_origin(trace.cause(int(span["cause"]))).place].add(int(span["value"]))
    assert len(prints.pop(real_jobs.line_of("mistake: constant-upload"))) == 1
    assert max(map(len, prints.values())) == 7


def test_samples_name_the_line_that_a_loader_spends_its_time_at(cubectl, record):
    record("learner --slow-loader --augment-us 600000 --workers 1 --steps 8 --width 8")
    found = next(f for f in cubectl("explain", "--json").json["findings"] if f["kind"] == "loader")
    assert found["place"] == vars(real_jobs.line_of("mistake: slow-loader"))


def test_the_line_that_keeps_a_server_s_results_is_found_in_the_source(cubectl, record):
    shutil.copytree(real_jobs.SOURCE / "src", "src")
    record("server --history --steps 16")
    [first, *_] = cubectl("explain", "--json").json["findings"]
    assert (first["kind"], first["place"]) == ("leak", vars(real_jobs.line_of("mistake: history")))


def latest_case():
    [account] = accounts_of(trace := read(Path("runs/latest")))
    graph = graph_of(trace, account.steps, account.lane.place)
    return Case(account, device_timeline(account), graph, Circumstances())


def suspects():
    """Before they are weighed, which a busy machine would sway."""
    case = latest_case()
    finders = [batching.loops_within_a_step, repeating.same_results, repeating.new_models]
    finders += [feeding.uploads, gradients.unused_gradients, waiting.waits_for_the_device]
    return [one for finder in finders for one in finder(case)]


def test_without_a_kept_graph_a_backward_pass_has_less_to_tidy_up(record):
    record("accumulation --layers 1 --steps 24 --kept-graph")
    [kept] = keeping.unused_graphs(case := latest_case())
    gone = case.graph.pieces[kept.change.pieces == 0]
    passes = case.hooks.doing(Doing.BACKWARD)
    assert kept.kind == "kept_graph"
    assert np.isin(passes["end"][-8:-4], gone["end"]).all()


def test_a_model_that_is_made_once_is_not_waited_for(record):
    record("encoder --steps 12 --new-model")
    [anew] = repeating.new_models(case := latest_case())
    assert anew.change.dropped.sum() >= case.graph.step_count


def test_summing_a_loop_s_gradients_makes_it_no_recurrence(record):
    record("accumulation --layers 1 --row-loop")
    [loop] = (one for one in suspects() if one.kind == "small_launches")
    assert (vars(loop.line.place), loop.is_predictable) == (place("mistake: row-loop"), True)


@pytest.mark.parametrize(("flag", "count"), [("", 1), ("--one-value-changes", 0)])
def test_a_large_upload_with_one_new_value_does_not_recur(record, flag, count):
    record(f"accumulation --layers 1 --constant-upload {flag}")
    assert [one.kind for one in suspects()].count("recurring_upload") == count


@pytest.mark.parametrize("flag", ["teacher", "thawed-teacher"])
def test_gradients_that_no_optimizer_takes_name_their_module_s_call(record, flag):
    record(f"accumulation --layers 1 --{flag}")
    places = [vars(one.line.place) for one in suspects() if one.kind == "unused_gradients"]
    assert places == [place("mistake: thawed-teacher")] * (flag != "teacher")


@pytest.mark.parametrize(
    ("flags", "count"),
    [("", 0), ("thawed-model", 1), ("thawed-model whole", 1), ("thawed-model discard", 0)],
)
def test_weights_need_no_gradients_where_only_the_input_s_is_used(record, flags, count):
    record(" --".join(["saliency", *flags.split()]))
    places = [vars(one.line.place) for one in suspects() if one.kind == "unused_gradients"]
    assert places == [place("mistake: thawed-model")] * count


@pytest.mark.parametrize(
    ("flag", "comment", "words"),
    [
        ("head-loop", "mistake: head-loop", "a loop of 8 turns cuts"),
        ("head-layers", "mistake: head-layers", "a loop of 8 turns starts each from"),
        ("sample-loop", "mistake: sample-loop", "a loop of 4 turns cuts"),
        ("same-prompt", "mistake: same-prompt", "computes the same"),
        ("same-prompt --elsewhere", "mistake: same-prompt", "computes the same"),
        ("new-model", "mistake: new-model", "makes Encoder anew"),
        ("round-trip", "mistake: round-trip", "reads 16.0 KiB a step back, and uploads"),
        ("table-read", "encoder: table", "reads a value back once"),
        ("lookalikes", "encoder: recurrence", "small operations"),
    ],
)
def test_the_flow_of_tensors_tells_a_mistake_from_its_lookalikes(record, flag, comment, words):
    record(f"encoder --steps 12 --{flag}")
    found = suspects()
    [own] = (one for one in found if words in one.evidence)
    assert vars(own.line.place) == place(comment)
    assert [one for one in found if one.is_predictable] == [own] * (flag != "lookalikes")
