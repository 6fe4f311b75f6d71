import io
import random
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.profile import Log, read_launches, read_log
from cubectl.profile.exports.log_table import cubecl_table
from cubectl.profile.model.table_row import Row
from cubectl.profile.steps.finding import find_steps
from tests.profile import programs
from tests.profile.logs import trace, write_log
from tests.profile.probe_files import TO_HOST, Process
from tests.profile.simulator import Machine
from tests.support import RECORDINGS

LAYER = ["Matmul", "Add", "Norm", "Matmul", "Gelu"]
FORWARD = ["Embed", *LAYER * 3, "Loss"]
STEP = [*FORWARD, *["Matmul", "Mul", "Matmul", "Sum"] * 3, *["Adam"] * 6]


def steps_of(names):
    steps = find_steps(read_log(io.BytesIO(trace(*((name, 10) for name in names)).encode())))
    return steps and (len(steps), steps.launches)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (STEP * 20, (20, 35)),
        (STEP * 3, (3, 35)),
        (["Prng"] * 9 + FORWARD + ["Zero"] * 5 + STEP[17:] + STEP * 19, (20, 35)),
        (["Load"] * 200 + STEP * 20 + ["Save"] * 3, (20, 35)),
        ((STEP * 5 + FORWARD) * 4, (20, 35)),
        ((STEP * 2 + FORWARD) * 10, (20, 35)),
        ((STEP * 10 + FORWARD * 6) * 3, (30, 35)),
        ((STEP * 25 + ["Metrics", "Argmax"]) * 4, (100, 35)),
        (["Embed", *LAYER * 12, "Head"] * 50, (50, 62)),
        (["Wide"] * 13 + ["Narrow"] * 13 + ["Narrow", "Add"] * 40, (40, 2)),
        ([*"AABABBAB"] * 30, (30, 8)),
        (["One"] * 30, (30, 1)),
    ],
    ids=[
        *("plain", "three", "another first", "preamble", "evaluation", "frequent evaluation"),
        *("long evaluation", "rare metrics", "layers", "trials", "no kernel comes once", "one"),
    ],
)
def test_steps_are_found(names, expected):
    assert steps_of(names) == expected


@pytest.mark.parametrize("kernels", [2, 3, 8, 50, 10**6])
def test_chance_makes_no_steps(kernels):
    for seed in range(5):
        chosen = random.Random(seed)
        assert steps_of([f"K{chosen.randrange(kernels)}" for _ in range(600)]) is None


@settings(max_examples=50)
@given(st.lists(st.sampled_from("ABCDEF"), min_size=5, max_size=40), st.integers(8, 30))
def test_any_step_with_a_kernel_of_its_own_is_found(body, count):
    assert steps_of(["Setup"] * 3 + [*body, "Loss", "Update"] * count)[0] == count


def test_the_host_s_waits_tell_steps_from_layers_and_where_they_begin():
    process = Process()
    for _ in range(4):
        for name in ["embed", *["matmul", "add", "norm"] * 30, "head"]:
            process.launch(name, 100)
        process.copy(TO_HOST, 4, 10)
        process.idle(5000)
    process.launch("embed", 100)
    steps = find_steps(process.trace())
    assert (steps.first.tolist(), steps.launches) == ([0, 92, 184, 276], 92)


def test_real_burn_has_the_steps_that_its_tables_show(cubectl, shared_data):
    for name, first, later in (("medium", 178, 164), ("wasteful", 180, 166)):
        log = shared_data / "logs" / f"burn-0.22-{name}.log.gz"
        listing = cubectl("profile", "timeline", log, "--step", 1, "--json").json
        assert (listing["steps"], len(listing["launches"])) == (20, first)
        summary = cubectl("profile", "summary", log, "--per-step", "--json").json
        assert summary["launches"] == later * summary["steps"]


def test_step_at_overrides_and_no_repetition_is_said(cubectl):
    log = write_log("a.log", *((name, 10) for name in STEP * 4))
    listing = cubectl("profile", "timeline", log, "--step", 1, "--step-at", "Gelu", "--json").json
    assert (listing["steps"], listing["launches"][0]["name"]) == (12, "Gelu")
    assert cubectl("profile", "timeline", log, "--step", 5).status == 2
    assert cubectl("profile", "summary", log, "--per-step", "--step-at", "Nothing").status == 1
    result = cubectl("profile", "summary", write_log("b.log", ("A", 1), ("B", 1)), "--per-step")
    assert (result.status, "do not repeat" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "launches"),
    [("cuda-clean", 268), ("cuda-read_back", 270), ("cuda-recompiling", 272), ("vulkan-leak", 293)],
)
def test_burn_s_steps_are_found_however_soon_it_stops(name, launches):
    with (RECORDINGS / "burn" / name / "run-1.probe.gz").open("rb") as stream:
        whole = read_launches(stream)
    ends = find_steps(whole).stop
    for count in (4, 5, 6, 7, 9, 12, 17, 23):
        columns = ("variant_ids", "durations_ns", "starts_ns", "setup_ids")
        part = replace(whole, **{key: getattr(whole, key)[: ends[count - 1]] for key in columns})
        as_a_log = Log("", part.variants, part.variant_ids, part.durations_ns, [], {}, 0, 0, (), ())
        for steps in map(find_steps, (part, as_a_log)):
            assert (len(steps), steps.launches) == (count, launches)


def random_training(seed):
    """A program that reads its loss in each step; how many steps it has, and of what."""
    chosen, process = random.Random(seed), Process()
    names = [f"k{number}" for number in range(chosen.choice([4, 8, 20]))]
    layers = chosen.choice([1, 2, 4, 12])
    forward = [*chosen.choices(names, k=chosen.randint(2, 8)) * layers, "loss"]
    backward = [f"{name}_back" for name in chosen.choices(names, k=chosen.randint(2, 10))]
    step = [*forward, *backward * layers, *["adam"] * chosen.choice([1, 2 * layers])]
    count, every = chosen.choice([10, 20, 50]), chosen.choice([5, 10, 1000])
    evaluation = chosen.choice([forward, ["eval_a", "eval_b"], [*forward, "argmax", "mean"]])
    trials = [f"candidate{number // 13}" for number in range(13 * chosen.randint(0, 4))]
    first = [
        step[0],
        *trials,
        *forward[1:],
        *["zero"] * chosen.randint(0, 5),
        *step[len(forward) :],
    ]
    passes = [["init"] * chosen.randint(0, 30)]
    for number in range(1, count + 1):
        passes += [step if number > 1 else first, *[evaluation] * (number % every == 0)]
    for launches in passes:
        for name in launches:
            process.idle(chosen.randint(500, 900))
            process.launch(name, 1000)
        process.copy(TO_HOST, 4, 100)
        process.idle(20_000)
    return process.trace(), count, len(step)


def test_random_training_programs_on_a_device():
    for seed in range(100):
        launches, *expected = random_training(seed)
        steps = find_steps(launches)
        assert [len(steps), steps.launches] == expected, seed


@pytest.mark.parametrize("kind", programs.KINDS)
def test_everyday_programs_without_markers(kind):
    for seed in range(15):
        launches, count = programs.program(kind, seed)
        assert len(find_steps(launches)) == count, seed


def test_two_readings_are_both_said_and_can_be_chosen(cubectl):
    micro_batch = [programs.UPLOAD, *STEP[:-6]]
    events = [*micro_batch * 4, "Apply", programs.READ] * 12
    Path("run").write_bytes(programs.recorded(events, random.Random(1)).data())
    result = cubectl("profile", "timeline", "run", "--json")
    steps = result.json["steps"]
    assert (steps["count"], [one["count"] for one in steps["alternatives"]]) == (12, [48])
    assert "--steps N" in result.stderr
    steps = cubectl("profile", "timeline", "run", "--steps", 48, "--json").json["steps"]
    assert (steps["count"], steps["source"], steps["alternatives"]) == (48, "option", [])
    result = cubectl("profile", "timeline", "run", "--steps", 7)
    assert (result.status, "12, 48" in result.stderr) == (2, True)


def test_one_pass_through_layers_is_not_surely_steps():
    events = [programs.UPLOAD, "embed", *LAYER * 24, "head", programs.READ]
    steps = find_steps(programs.recorded(events, random.Random(1)).trace())
    assert [len(other) for other in steps.alternatives] == [1]


@pytest.mark.parametrize(
    ("names", "source", "count"),
    [
        (["train_step", "forward"], "markers", 6),
        (["iteration {}", "forward"], "markers", 6),
        (["frame", "forward"], "markers", 6),
        (["epoch", "Optimizer.step#Adam.step"], "markers", 6),
        (["layer.{}", "attention"], None, 0),
    ],
)
def test_which_ranges_are_steps(names, source, count):
    machine = Machine()
    for number in range(6):
        with machine.range(names[0].format(number)):
            for _ in range(1 + number % 3 if source else 2):
                machine.launch("a", 10)
            with machine.range(names[1]):
                machine.launch("b", 10)
    steps = find_steps(machine.trace("kineto"))
    assert (steps and steps.source, len(steps or ())) == (source, count)


def test_a_step_that_the_host_only_queued_is_timed_on_the_device():
    machine = Machine()
    for number in range(5):
        with machine.range(f"ProfilerStep#{number}"):
            machine.launch("a", 10_000)
    assert np.median(find_steps(machine.trace("kineto")).durations_ns) == 10**7


def test_threads_on_their_own_streams_are_a_server(cubectl):
    process, chosen = Process(), random.Random(3)
    for stream in (1, 2, 3):
        at = 1000 * stream
        for _ in range(30):
            # Requests arrive now and then, and the wait for one is no part of its latency.
            at += 900_000
            for name in ["embed", *["matmul"] * chosen.randint(3, 5), "head"]:
                process.launch(name, 50_000, at=at, stream=stream)
                at += 50_000
            process.block(6, struct.pack("<QQQIHH", at, at + 1000, 4, stream, 0, TO_HOST))
    Path("run").write_bytes(process.data())
    steps = cubectl("profile", "timeline", "run", "--json").json["steps"]
    assert (steps["count"], steps["median_ns"], steps["p99_ns"]) == (90, 301_000, 351_000)
    assert steps["requests_per_second"] == pytest.approx(3 / 1.2e-3, rel=0.06)


def test_a_log_s_tables_mark_its_steps(cubectl):
    sizes, lines, tables = [3, 3, 3, 7], "", ""
    for size in sizes:
        table = cubecl_table([Row("Load", 1, 10), Row("Mix", size, 10 * size)]) + "\n"
        lines += trace(("Load", 10), *[("Mix", 10)] * size) + table
        tables += table
    for text in (lines, tables):
        Path("a.log").write_text(text)
        summary = cubectl("profile", "summary", "a.log", "--per-step", "--json").json
        assert (summary["steps"], summary["launches"]) == (4, 20)


def test_two_layers_that_are_each_checked_are_one_step(cubectl):
    """`burn_jobs decoder --layer-check` on lavapipe, without origins."""
    run = RECORDINGS / "origins" / "two-checked-layers.probe.gz"
    found = cubectl("profile", "timeline", run, "--json").json["steps"]
    assert (found["count"], len(found["alternatives"])) == (8, 1)
