"""The account against a simulator that knows the true causes, and each view against the others."""

import html
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.profile import analyze_timeline
from cubectl.profile.model import columns
from cubectl.profile.steps.model import StepRule
from cubectl.profile.timeline import lane
from cubectl.profile.timeline.account import accounts_of
from cubectl.profile.timeline.run_figures import run_figures
from cubectl.workflow.inputs.reading import Inputs
from tests.profile.probe_files import Process
from tests.profile.simulator import ACTIONS, CALL, Machine, played, trained
from tests.support import RECORDINGS

MS = 10**6
BOTH = pytest.mark.parametrize("form", ["kineto", "probe"])


def parts_of(timeline):
    return {part.cause: part.ns for part in timeline.account.parts if part.ns}


@settings(max_examples=150)
@given(st.lists(ACTIONS, max_size=12), st.integers(1, 4))
def test_every_nanosecond_has_its_true_cause(actions, steps):
    machine = played(actions, steps)
    for form in ("kineto", "probe"):
        [account] = accounts_of(trace := machine.trace(form))
        found, steady = parts_of(analyze_timeline([trace])), account.steady_time
        true = machine.truth(int(steady.starts[0]) // 1000, int(steady.ends[-1]) // 1000)
        assert (len(account.starts), sum(found.values())) == (steps, account.total_ns)
        assert (account.rows.sum(axis=1) == account.durations_ns).all()
        if form == "probe":
            # It has no end for a launch call, so one that no gap waits for may pass for own code.
            moved = true.get("launching", 0) - found.get("launching", 0)
            assert 0 <= moved <= 1000 * CALL * len(machine.work)
            true |= {"launching": true.get("launching", 0) - moved}
            true |= {"own_code": true.get("own_code", 0) + moved}
        assert found == {cause: ns for cause, ns in true.items() if ns}


@settings(max_examples=30)
@given(st.lists(ACTIONS, min_size=4, max_size=12))
def test_the_size_of_a_piece_changes_nothing(actions):
    trace = played(actions, 4).trace("kineto")
    [whole] = accounts_of(trace)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "PIECE", 3)
        patch.setattr(lane, "PIECE", 3)
        [pieced] = accounts_of(trace)
    assert pieced.rows.tolist() == whole.rows.tolist()


@settings(max_examples=40)
@given(st.lists(st.integers(0, 50), max_size=40))
def test_sorting_in_pieces_is_a_stable_sort(values):
    keys, order = np.array(values, np.int64), np.arange(len(values))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "PIECE", 4)
        columns.sort_together(keys, order)
    assert order.tolist() == sorted(range(len(values)), key=values.__getitem__)


def test_a_gap_is_split_and_another_thread_s_wait_is_no_cause():
    def each(machine, _):
        machine.spend(3000)
        machine.spend(1000, "compiling")

    events = json.loads(trained(4, each).kineto())
    watchdog = {"ph": "X", "cat": "cuda_runtime", "name": "cudaEventSynchronize", "pid": 40}
    events["traceEvents"].append(watchdog | {"tid": 41, "ts": 0, "dur": 10**6})
    machine = Machine()
    machine.kineto = lambda: json.dumps(events).encode()
    timeline = analyze_timeline([machine.trace("kineto")])
    per_step = {cause: ns // timeline.steps.steady for cause, ns in parts_of(timeline).items()}
    assert (per_step["own_code"], per_step["compiling"], per_step["blocked"]) == (3 * MS, MS, 5000)


def loading(machine, _):
    with machine.range("enumerate(DataLoader)#next"):
        machine.spend(500)


def reading_thrice(machine, _):
    for _ in range(3):
        machine.launch("peak", 10)
        machine.read_back()
        machine.spend(200)


FAULTS = {
    "periodic_stall": (lambda m, step: m.spend(9000 * (step % 4 == 3)), "period", 4, 2250),
    "every second": (lambda m, step: m.spend(1500 * (step % 2)), "period", 2, 750),
    "slowdown": (lambda m, step: m.spend(6000 * (step >= 18)), "onset", 19, 1500),
    "growth": (lambda m, step: m.spend(30 * step), "slope_ns", 30_000, 345),
    "stalls": (lambda m, step: m.spend(24_000 * (step in (7, 20))), "count", 2, 2000),
    "host_stall": (loading, "range", "enumerate(DataLoader)#next", 500),
    "allocating": (lambda m, _: m.spend(700, "allocating"), "cause", None, 700),
    "read_back": (reading_thrice, "count", 4, 640),
    "pageable_upload": (lambda m, _: m.upload(1 << 24, 900, True), "cause", None, 900),
    "communication": (lambda m, _: m.launch("ncclDevKernel_SendRecv", 3000), "cause", None, 3000),
    "graph_gaps": (lambda m, _: m.graph(*[("node", 1)] * 101), "cause", None, 300),
}


@BOTH
@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named_alone_with_its_figures(fault, marked, form):
    each, key, value, lost_us = FAULTS[fault]
    timeline = analyze_timeline([trained(each=each, marked=marked).trace(form)])
    [finding] = timeline.verdict.findings
    assert finding.fault == fault.replace("every second", "periodic_stall")
    assert getattr(finding, key) == value
    assert finding.lost_per_step_ns == pytest.approx(1000 * lost_us, rel=0.1)
    assert (timeline.steps.count, timeline.steps.alternatives) == (24, ())
    assert timeline.steps.source == ("markers" if marked else "repetition")


@BOTH
def test_what_loses_little_is_no_advice_and_the_rest_is_ranked(form):
    def each(machine, step):
        machine.spend(20, "allocating")
        loading(machine, step)
        machine.launch("ncclKernel_AllReduce", 3000)

    verdict = analyze_timeline([trained(each=each).trace(form)]).verdict
    assert verdict.bound == "communication"
    assert [finding.fault for finding in verdict.findings] == ["communication", "host_stall"]


def test_noise_is_no_trend():
    for seed in range(30):
        noise = np.random.default_rng(seed).lognormal(5, 0.5, 40).astype(int).tolist()
        machine = trained(40, lambda machine, step, noise=noise: machine.spend(noise[step]))
        assert analyze_timeline([machine.trace("probe")]).verdict.findings == (), seed


def test_ranks_are_one_job_with_a_straggler(cubectl):
    def rank(number, compute):
        def each(machine, _):
            machine.launch("matmul", compute)
            machine.launch("ncclKernel_AllReduce", 5100 - compute)

        Path(f"{number}.json").write_bytes(trained(6, each, rank=number).kineto())

    for number, compute in enumerate([1000, 5000, 2000]):
        rank(number, compute)
    timeline = cubectl("profile", "timeline", ".", "--json").json
    ranks = [(one["rank"], one["waits_ns"], one["is_straggler"]) for one in timeline["ranks"]]
    assert ranks == [(0, 4 * MS, False), (1, 0, True), (2, 3 * MS, False)]
    finding = timeline["verdict"]["findings"][0]
    assert (finding["fault"], finding["rank"], finding["lost_ns"]) == ("straggler", 1, 24 * MS)
    assert timeline["runs"] == cubectl("profile", "summary", ".", "--json").json["runs"] == 1
    # The same rank again is another run.
    assert cubectl("profile", "timeline", "0.json", "0.json", "--json").json["runs"] == 2


@BOTH
def test_device_time_by_range(cubectl, form):
    def each(machine, _):
        with machine.range("encoder"):
            machine.launch("matmul", 700)
            with machine.range("attention"):
                machine.launch("matmul", 50)

    Path("run").write_bytes(getattr(trained(5, each), form)())
    summary = cubectl("profile", "summary", "run", "--group-by", "range", "--json").json
    rows = {row["name"]: row["total_ns"] // 5000 for row in summary["kernels"]}
    assert rows == {"ProfilerStep": 2000, "encoder": 700, "attention": 50}


@pytest.mark.parametrize("damage", ["lost", "no times"])
def test_steps_that_lack_records_are_set_apart(cubectl, damage):
    events = json.loads(trained(6).kineto())["traceEvents"]
    kernels = [event for event in events if event["cat"] == "kernel"][10:17]
    for event in kernels:
        event |= {"cat": "other"} if damage == "lost" else {"ts": 0, "dur": 0}
    Path("trace").write_text(json.dumps({"traceEvents": events}))
    result = cubectl("profile", "timeline", "trace", "--json")
    steps, largest = result.json["steps"], result.json["account"]["parts"][0]
    assert (steps["count"], steps["set_apart"]) == (6, [3, 4])
    assert largest == {"cause": "kernels", "ns": 4 * 2 * MS}
    assert result.json["span_ns"] < 13 * MS
    assert ("7 of 30 launch calls" if damage == "lost" else "7 launches have no") in result.stderr


def test_memory_of_processes_adds_up_only_while_both_run():
    def process(pid, at):
        one = Process(pid)
        one.now = at
        one.allocate(100)
        one.launch("a", 1000)
        return one.data()

    for later, peak in ((1500, 200), (5000, 100)):
        machine = Machine()
        machine.probe = lambda later=later: process(1, 1000) + process(2, later)
        assert run_figures(machine.trace("probe")).peak_memory_bytes == peak


@pytest.mark.parametrize("run", sorted(path.name for path in (RECORDINGS / "burn").iterdir()))
def test_all_views_of_a_run_agree(cubectl, run):
    path = RECORDINGS / "burn" / run
    timeline = cubectl("profile", "timeline", path, "--json").json
    steps, account = timeline["steps"], timeline["account"]
    parts = {part["cause"]: part["ns"] for part in account["parts"]}
    assert sum(parts.values()) == account["total_ns"]
    assert account["total_ns"] // steps["steady"] == steps["mean_ns"]

    gated = run_figures(next(Inputs([path]).read()), StepRule())
    busy = parts["kernels"] + parts["communication"] + parts["copies"]
    assert gated.lanes[0].idle_share == pytest.approx(1 - busy / account["total_ns"])
    assert f"idle for {gated.lanes[0].idle_share:.0%}" in timeline["verdict"]["text"]
    assert gated.lanes[0].totals.median_ns == steps["median_ns"]
    assert gated.peak_memory_bytes == timeline["memory"]["peak_bytes"]

    summary = cubectl("profile", "summary", path, "--per-step", "--json").json
    assert summary["steps"] == steps["steady"]
    assert summary["total_ns"] == pytest.approx(parts["kernels"], rel=0.01)
    page = html.unescape(cubectl("report", path, "-o", "-").stdout)
    terminal = cubectl("profile", "timeline", path).stdout
    assert timeline["verdict"]["text"] in page
    assert timeline["verdict"]["text"] in terminal
    is_leaking = any(
        one["fault"] in ("leak", "recompiling") for one in timeline["verdict"]["findings"]
    )
    assert timeline["memory"]["levels_off"] or is_leaking
