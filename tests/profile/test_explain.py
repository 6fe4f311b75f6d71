"""Each finding, on a simulated Burn whose true gains are found by running it mended."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.profile.advice.case import Circumstances
from cubectl.profile.advice.explaining import explain
from cubectl.profile.advice.stacks import assigned, setting_apart
from cubectl.profile.advice.what_if import Question
from cubectl.profile.advice.wording import opening
from cubectl.profile.host.building import graph_of
from cubectl.profile.host.threads import host_time
from cubectl.profile.model.origins import Frame
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.timeline.account import accounts_of
from cubectl.profile.timeline.analysis import device_timeline
from tests import real_jobs
from tests.origins.support import read
from tests.profile.pipeline import MAIN, PROGRAM, Burn, line
from tests.profile.simulator import ACTIONS, played, trained
from tests.support import RECORDINGS

FORWARD = line(20)
PARAMETER = Frame("burn_core::module::Param::from_data")
FROM_DATA = Frame("burn_tensor::Tensor::from_data")
ROTARY = Frame("burn_nn::RotaryEncoding::forward", module="RotaryEncoding")
SORT = Frame("burn_tensor::Tensor::sort")
FILL = Frame("burn_tensor::Tensor::slice_fill")
PRINT = Frame("burn_tensor::Tensor::fmt")
SAVING = Frame("burn_pack::writer::Writer::write_tensors")


def in_the_model(number):
    return line(number, "app::Model::forward", "Model"), FORWARD


def job(*mistakes, kernel=10, trains=False, speed=None, steps=12, **options):
    """Steps of eight layers. Each mistake is on a line of its own."""
    burn, has = Burn(**options), mistakes.__contains__
    for burn.step in range(steps):
        if trains:
            burn.take_batch(line(60, "app::Batcher::batch"), time=9000 if has("loader") else 200)
        burn.upload(line(10), size=4096 if trains else 8, quiet=3000 * has("own loader"))
        for _ in range(6 * has("reload")):
            burn.upload(
                PARAMETER, line(70, "app::Model::load"), line(11), size=1 << 22, is_constant=True
            )
        if has("table") or has("second input"):
            burn.upload(line(16), size=1 << 24, is_constant=has("table"))
        if has("rotary"):
            burn.upload(ROTARY, *in_the_model(30), size=1 << 24, is_constant=True)
        if has("signs"):
            burn.upload(FROM_DATA, *in_the_model(30), size=8, is_constant=True)
        if has("pause"):
            start = burn.now[PROGRAM]
            burn.wait(PROGRAM, Doing.QUIET, start + 3000, burn.cause((line(18),)), 3_000_000)
        if has("parsing"):
            with burn.span(PROGRAM, Doing.LOAD):
                burn.upload(line(61, "app::Batcher::batch"), line(17), size=4096, quiet=3000)
        if has("cut sample"):
            seen = {"thread": PROGRAM, "doing": Doing.SAMPLE, "value": 0}
            time, seen["cause"] = burn.now[PROGRAM] + 1000, burn.cause((line(17),))
            burn.spans.append(seen | {"start": time, "end": time})
            burn.upload(line(63, "app::train"), line(17), size=4096, quiet=3000)
        if has("rows in a batcher"):
            with burn.span(PROGRAM, Doing.LOAD):
                for _ in range(1500):
                    burn.upload(line(62, "app::Batcher::batch"), line(17), size=64)
        for _ in range(64 * has("items")):
            burn.upload(line(12), size=64)
        for _ in range(16 if has("one by one") else has("act")):
            burn.upload(line(13), size=256)
            burn.operate(line(14), name="Matmul", shape=(8, 8), time=3)
            burn.operate(line(14), name="ArgMax", time=2)
            burn.read(line(14))
        if has("nap"):
            start = burn.now[PROGRAM]
            burn.wait(PROGRAM, Doing.QUIET, start + 3000, burn.cause((line(10),)))
            seen = {"thread": PROGRAM, "doing": Doing.SAMPLE, "value": 0}
            seen["cause"] = burn.cause((line(80, "app::augment"), line(15)))
            burn.spans.append(seen | {"start": start + 1000, "end": start + 1000})
        for layer in range(8):
            for number in range(30, 48):
                time = kernel / (speed if speed and number == 30 else 1)
                cause = burn.operate(*in_the_model(number), time=time, name=f"Op{number}")
                if trains or has("autodiff"):
                    burn.track(cause)
                if trains:
                    burn.track(cause, used_up=True)
            if has("check") or has("sync"):
                burn.read(*in_the_model(48), doing=Doing.READ if has("check") else Doing.SYNC)
            if has("constant") and not layer:
                burn.upload(*in_the_model(49), size=1 << 24, is_constant=True)
        for _ in range(40 if has("rows") else 1):
            burn.operate(*in_the_model(50), name="Slice", time=2)
            burn.operate(*in_the_model(50), name="Mean", time=2)
        for _ in range(60 * has("fills")):
            burn.upload(FILL, line(19), size=4, is_constant=True)
            burn.operate(FILL, line(19), name="SliceAssign", time=2)
        if has("growing"):
            size = 100 + burn.step
            burn.operate(*in_the_model(51), name="Cat", shape=(size,), time=size * 100 - 9900)
        if has("sort"):
            burn.read(SORT, line(25), size=4096)
            burn.upload(SORT, line(25), size=4096)
        for _ in range(3 if has("round trip") or has("next input") else 0):
            burn.read(line(27), size=4096)
            burn.upload(line(28 if has("round trip") else 26), size=4096)
            burn.operate(line(29))
        if has("wide rows"):
            burn.operate(*in_the_model(54), shape=(1, 100_000))
        if has("narrow"):
            burn.operate(*in_the_model(52), name="Sum", blocks=2, time=3000)
        if has("odd"):
            burn.operate(*in_the_model(53), name="Matmul", shape=(1023, 1023), time=3000)
        for number in range(30, 78) if has("evaluation") else ():
            burn.track(burn.operate(in_the_model(number)[0], line(21)))
        for number in range(30, 48) if has("rollout") and burn.step % 4 == 0 else ():
            for _ in range(8):
                burn.operate(in_the_model(number)[0], line(9), name=f"Op{number}")
        for _ in range(6 * (has("rare reads") and burn.step % 10 == 5)):
            burn.read(line(8))
        for _ in range(30 * has("print")):
            burn.operate(PRINT, line(6), name="Slice", time=2)
            burn.read(PRINT, line(6))
        if has("accuracy"):
            burn.read(line(7), size=1 << 17)
        if trains:
            with burn.span(PROGRAM, Doing.BACKWARD):
                cause = burn.operate(line(22), name="Adam", phase="optimizer")
                burn.wait(PROGRAM, Doing.QUIET, burn.now[PROGRAM] + 3000 * has("tidying"), cause)
        for _ in range(6 * has("saving")):
            burn.read(SAVING, line(24), size=1 << 22)
        if not trains or has("loss"):
            burn.read(line(23), size=1 << 24 if has("logits") or has("image") else 4)
        if has("logits"):
            burn.wait(PROGRAM, Doing.QUIET, burn.now[PROGRAM] + 4000, burn.cause((line(10),)))
    return burn.trace()


def explained(trace, *questions, **circumstances):
    [account] = accounts_of(trace)
    asked = [Question.parse(one) for one in questions]
    return explain(account, device_timeline(account), Circumstances(**circumstances), asked)


@pytest.mark.parametrize(
    ("mistake", "options", "kind", "number"),
    [
        ("check", {}, "read_back", 48),
        ("sync", {"kernel": 20}, "sync", 48),
        ("loss", {"trains": True, "kernel": 14}, "read_back", 23),
        ("logits", {}, "large_read_back", 23),
        ("reload", {}, "recurring_upload", 11),
        ("constant", {"kernel": 20}, "recurring_upload", 49),
        ("table", {"kernel": 20}, "recurring_upload", 16),
        ("print", {}, "read_back", 6),
        ("items", {}, "small_uploads", 12),
        ("rows", {}, "small_launches", 50),
        ("loader", {"trains": True}, "loader", 60),
        ("own loader", {"trains": True}, "loader", 10),
        ("parsing", {"trains": True}, "loader", 61),
        ("nap", {"trains": True}, "host_code", 15),
        ("cut sample", {"trains": True}, "loader", 63),
        ("saving", {"trains": True}, "large_read_back", 24),
    ],
)
def test_a_mistake_is_named_first_with_its_line_and_its_gain(mistake, options, kind, number):
    faulty, mended = explained(job(mistake, **options)), explained(job(**options))
    first, true_gain = faulty.findings[0], faulty.step_ns - mended.step_ns
    assert (first.kind, first.place.line, first.text) == (kind, number, f"line {number}")
    assert first.gain_ns == pytest.approx(true_gain, rel=0.25, abs=0.05 * faulty.step_ns)
    assert true_gain > 0.1 * faulty.step_ns
    assert faulty.replay_ns == pytest.approx(faulty.step_ns, rel=0.01)
    assert [one for one in mended.findings if one.gain_ns] == []


def test_items_that_are_taken_one_by_one_are_one_finding():
    faulty, mended = (explained(job(one, trains=True)) for one in ("one by one", "act"))
    [found] = (one for one in faulty.findings if one.gain_ns)
    assert (found.place.line, found.fix[-9:]) == (13, "one batch")
    assert found.gain_ns == pytest.approx(faulty.step_ns - mended.step_ns, abs=0.1 * faulty.step_ns)


def test_data_that_changes_is_no_recurring_upload():
    assert explained(job("second input", kernel=20)).findings == ()


def test_what_burn_s_own_layer_uploads_is_not_the_user_s_to_change():
    assert explained(job("rotary", kernel=20)).findings == ()


def test_what_an_operation_uploads_for_itself_is_told_as_its_loop():
    [found] = explained(job("fills")).findings
    assert (found.kind, found.place.line) == ("small_launches", 19)


def test_printing_a_tensor_is_no_loop_of_the_user_s():
    [found] = explained(job("print")).findings
    assert "`to_data()`" in found.fix


def test_short_steps_are_no_turns_of_a_loop():
    burn = Burn()
    for burn.step in range(30):
        for number in range(30, 36):
            burn.operate(line(number), name=f"Op{number}", time=2)
        burn.read(line(40))
    assert [one for one in explained(burn.trace()).findings if "a loop" in one.evidence] == []


def test_slow_early_steps_are_no_gain_of_a_fixed_size():
    burn = Burn()
    for burn.step in range(120):
        burn.upload(line(10), size=8, quiet=2000 * (5 < burn.step < 30))
        for number in range(200):
            burn.operate(*in_the_model(30 + number % 18), name=f"Op{number % 18}")
        burn.operate(*in_the_model(51), name="Cat", shape=(100 + burn.step,), time=5)
        burn.read(line(40))
    assert "growth" not in [one.kind for one in explained(burn.trace()).findings]


def test_time_within_the_backward_pass_is_not_the_program_s_own_code():
    assert "host_code" not in [one.kind for one in explained(job("tidying", trains=True)).findings]


def test_slow_steps_that_launch_more_are_promised_no_gain():
    trace = job("rollout", trains=True, steps=40)
    [stall] = (one for one in explained(trace).findings if one.kind == "periodic_stall")
    assert (stall.place.line, stall.gain_ns) == (9, None)
    assert "with 144 more launches" in stall.evidence
    [account] = accounts_of(trace)
    assert stall.fix in [one.fix for one in device_timeline(account).verdict.findings]


def test_reads_in_every_tenth_step_are_not_told_to_be_so():
    found = explained(job("rare reads", trains=True, steps=40, kernel=12)).findings
    [reads] = (one for one in found if one.kind == "read_back")
    assert ("in some steps" in reads.evidence, "tenth" in reads.fix) == (True, False)


@pytest.mark.parametrize("processors", [2, 3])
def test_any_gain_from_waiting_less_takes_enough_processors(processors):
    first = explained(job("accuracy", trains=True, kernel=14), processors=processors).findings[0]
    assert (first.kind, first.gain_ns is None) == ("large_read_back", processors == 2)


def test_an_upload_does_not_gain_what_else_its_line_computes():
    assert explained(job("signs", kernel=100)).findings == ()


@pytest.mark.parametrize(("number", "named"), [(16, 16), (19, 18), (2, 18)])
def test_a_sleep_is_named_if_it_is_shortly_before_the_next_operation(number, named):
    def find_line(pattern, _):
        return line(number) if re.search(pattern, "thread::sleep(pause);") else None

    first = explained(job("pause"), find_line=find_line).findings[0]
    assert (first.kind, first.place.line) == ("host_code", named)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("    let mut scores: Tensor<2> = a + b;", ["scores"]),
        ("let (out, _, mut state) = cell(x);", ["out", "state"]),
        ("model = Model::new();", ["model"]),
        ("assert!(a == b);", []),
    ],
)
def test_the_variables_that_a_line_sets(text, names):
    assert assigned(text) == names


def test_most_of_the_culprits_set_a_line_apart():
    evaluation, metric = (line(30), line(21), MAIN), (line(22), MAIN)
    training = [(line(30), line(20), MAIN)]
    assert setting_apart([(evaluation, 9), (metric, 2)], training) == line(21)
    assert setting_apart([(evaluation, 2), (metric, 2)], training) is None


@pytest.mark.parametrize(("mistake", "goes_back"), [("round trip", True), ("next input", False)])
def test_values_go_back_only_by_an_upload_further_down(mistake, goes_back):
    first = explained(job(mistake)).findings[0]
    assert (first.place.line, "uploads as much again" in first.evidence) == (27, goes_back)


@pytest.mark.parametrize(
    ("device", "processors", "is_crowded"),
    [("NVIDIA H100", 2, True), ("NVIDIA H100", 3, False), ("llvmpipe", 3, True)],
)
def test_waiting_less_gains_only_with_a_processor_for_each_thread(device, processors, is_crowded):
    found = explained(job("check", "reload", device=device), processors=processors)
    gains = {one.kind: one.gain_ns for one in found.findings}
    assert gains["recurring_upload"]
    assert (gains["read_back"] is None, bool(found.notes)) == (is_crowded, is_crowded)


def test_a_long_row_is_reduced_on_the_device_only_with_autotune():
    untuned, tuned = (
        explained(job("logits", "wide rows", features=("fusion", *more))).findings[0]
        for more in ((), ("autotune",))
    )
    assert (untuned.gain_ns, "autotune" in untuned.fix) == (None, True)
    assert (bool(tuned.gain_ns), "autotune" in tuned.fix) == (True, False)


@pytest.mark.parametrize("fusing", [3, 12, 30])
@pytest.mark.parametrize("kernel", [2, 10, 25])
@pytest.mark.parametrize("mistake", ["check", "sync"])
def test_the_queues_batches_form_anew_without_a_wait(mistake, kernel, fusing):
    options = {"kernel": kernel, "fusing": fusing}
    faulty, mended = (explained(job(*m, is_traced=False, **options)) for m in ([mistake], []))
    gain = explained(job(mistake, **options)).findings[0].gain_ns
    assert gain == pytest.approx(faulty.step_ns - mended.step_ns, abs=0.025 * faulty.step_ns)


def test_a_choice_that_the_program_goes_on_with_is_no_needless_read():
    assert "read_back" not in [one.kind for one in explained(job("act", trains=True)).findings]


def test_a_mistake_comes_before_a_general_remark():
    found = explained(job("check", "narrow")).findings
    assert [one.kind for one in found[:2]] == ["read_back", "few_blocks"]
    assert found[1].lost_ns > found[0].gain_ns


@pytest.mark.parametrize("mistake", ["items", "rows", "own loader"])
def test_a_mistake_that_the_device_hides_is_no_finding(mistake):
    options = {"trains": True, "kernel": 400}
    faulty, mended = explained(job(mistake, **options)), explained(job(**options))
    assert faulty.step_ns == pytest.approx(mended.step_ns, rel=0.01)
    assert (faulty.bound, faulty.thread, faulty.findings) == ("kernels", "gpu", ())
    assert faulty.heaviest[0].name == "Model"


@pytest.mark.parametrize(
    ("mistake", "options", "kind", "number", "words"),
    [
        ("narrow", {}, "few_blocks", 52, "`autotune`"),
        ("narrow", {"features": ("fusion", "autotune")}, "few_blocks", 52, "larger batch"),
        ("odd", {}, "slow_matmul", 53, "1024"),
        ("autodiff", {}, "needless_autodiff", 30, "`.autodiff()`"),
        ("image", {}, "large_read_back", 23, "if only a part is needed"),
        ("sort", {}, "read_back", 25, "stays on the device"),
    ],
)
def test_what_cannot_be_predicted_has_no_gain(mistake, options, kind, number, words):
    first = explained(job(mistake, **options)).findings[0]
    assert (first.kind, first.place.line, first.gain_ns) == (kind, number, None)
    assert words in first.fix


def test_the_first_line_whose_result_grows_is_named():
    found = explained(job("growing"))
    assert (found.findings[0].kind, found.findings[0].place.line) == ("growth", 51)
    assert found.findings[0].gain_ns == pytest.approx(550_000, rel=0.25)


def test_an_evaluation_under_autodiff_is_named_by_its_caller():
    found = explained(job("evaluation", trains=True, kernel=1, fusing=1, asking=30)).findings
    assert (found[0].kind, found[0].place.line) == ("needless_autodiff", 21)
    assert explained(job("evaluation", trains=True, kernel=100)).findings == ()


@pytest.mark.parametrize(
    ("options", "circumstances", "kind"),
    [
        ({"opt_level": "0"}, {}, "debug_build"),
        ({}, {"logging": "CUBECL_DEBUG_LOG"}, "logging"),
        ({"device": "llvmpipe"}, {"better_device": "NVIDIA L4"}, "software_device"),
    ],
)
def test_the_build_and_the_settings(options, circumstances, kind):
    found = explained(job(kernel=20, **options), **circumstances)
    assert [one.kind for one in found.findings] == [kind]


@pytest.mark.parametrize("options", [{"kernel": 40}, {"kernel": 1, "fusing": 0, "asking": 0.5}])
def test_fusion_is_advised_only_where_it_is_off(options):
    def kinds(features):
        trace = job(features=features, trains=True, **options)
        names = (name._replace(kernel="KernelBinop") for name in trace.variants)
        return [one.kind for one in explained(replace(trace, variants=tuple(names))).findings]

    assert ["fusion_off" in kinds(features) for features in ((), ("fusion",))] == [True, False]


@pytest.mark.parametrize("kernel", [5, 100])
def test_what_if(kernel):
    before, after = explained(job(kernel=kernel), "Op30=4x"), explained(job(kernel=kernel, speed=4))
    true_gain = before.step_ns - after.step_ns
    assert before.what_if[0].gain_ns == pytest.approx(true_gain, abs=0.005 * before.step_ns)
    by_line = explained(job(kernel=kernel), "main.rs:30 = 4X").what_if[0].gain_ns
    assert by_line >= before.what_if[0].gain_ns


@pytest.mark.parametrize(
    ("options", "bound"),
    [({"fusing": 30}, "fusion"), ({"fusing": 0.5, "kernel": 1}, "device"), ({"kernel": 90}, "gpu")],
)
def test_the_thread_that_bounds_a_step(options, bound):
    [account] = accounts_of(trace := job(trains=True, **options))
    found = host_time(graph_of(trace, account.steps, account.lane.place))
    fusion = next(one for one in found.threads if one.role == "fusion")
    assert found.bound == bound
    assert fusion.working_ns == pytest.approx(147_000 * options.get("fusing", 12), rel=0.1)
    critical = found.gpu_critical_ns + sum(one.critical_ns for one in found.threads)
    assert critical == pytest.approx(found.step_ns, rel=0.001)
    assert found.lines[0].place.file == "src/main.rs"


def test_busy_kernels_do_not_hide_the_thread_that_they_wait_for():
    found = explained(job(trains=True, fusing=30, kernel=20))
    assert (found.bound, found.thread) == ("kernels", "fusion")
    assert "Even so, the largest part" in list(opening(found))[1]
    assert [one.kind for one in found.findings] == ["small_launches"]


def test_a_thread_that_trains_is_no_loader_however_much_its_batcher_sends():
    [account] = accounts_of(trace := job("rows in a batcher", trains=True))
    found = host_time(graph_of(trace, account.steps, account.lane.place))
    assert [one.role for one in found.threads if one.name == "main"] == ["program"]


def test_the_account_s_host_time_is_split_by_thread():
    def largest(*mistakes, **options):
        return explained(job(*mistakes, trains=True, kernel=1, **options)).account.parts[0].cause

    assert (largest(fusing=40), largest("loader"), largest("own loader", fusing=2)) == (
        "fusion",
        "loading",
        "own_code",
    )


def test_a_replay_that_misses_the_step_gives_no_gain():
    trace = job("check")
    late = np.where(np.arange(len(trace.starts_ns)) % 146 == 70, 3_000_000, 0).cumsum()
    copies = trace.copies.copy()
    starts, leads = trace.starts_ns + late, trace.leads_ns + late
    found = explained(trace := replace(trace, starts_ns=starts, leads_ns=leads, copies=copies[:0]))
    assert abs(found.replay_ns / found.step_ns - 1) > 0.03
    assert {found.thread, *(one.gain_ns for one in found.findings)} == {None}
    assert "predicts no gain" in found.notes[0]
    [account] = accounts_of(trace)
    assert "not recorded" in host_time(graph_of(trace, account.steps, account.lane.place)).notes[0]


def loading(machine, _):
    with machine.range("enumerate(DataLoader)#next"):
        machine.spend(1500)


def reading(machine, _):
    for _ in range(4):
        machine.launch("peak", 300)
        machine.read_back()
        machine.spend(250)


def not_reading(machine, _):
    for _ in range(4):
        machine.launch("peak", 300)
        machine.spend(250)


@pytest.mark.parametrize("form", ["kineto", "probe"])
@pytest.mark.parametrize(("each", "mended"), [(loading, lambda *_: None), (reading, not_reading)])
def test_a_trace_without_origins_is_replayed(cubectl, form, each, mended):
    steps = []
    for name, one in (("mended", mended), ("faulty", each)):
        Path(name).write_bytes(getattr(trained(each=one), form)())
        steps.append((found := cubectl("explain", name, "--json").json)["step_ns"])
    assert found["findings"][0]["gain_ns"] == pytest.approx(steps[1] - steps[0], rel=0.1)
    assert found["replay_ns"] == pytest.approx(found["step_ns"], rel=0.005)
    assert "To fix" in cubectl("explain", "faulty").stdout
    assert "| Line | Code |" in cubectl("explain", "faulty", "--format", "markdown").stdout


def test_questions_and_their_errors(cubectl):
    Path("run").write_bytes(trained().kineto())
    found = cubectl("explain", "run", "--what-if", "matmul=2x", "--json").json
    assert (found["what_if"][0]["gain_ns"], found["findings"]) == (200_000, [])
    assert "Nothing was found" in cubectl("explain", "run").stdout
    questions = ("matmul", "matmul=0x", "nothing=2x", "src/main.rs:3=2x")
    assert [cubectl("explain", "run", "--what-if", one).status for one in questions] == [2, 2, 1, 2]
    assert cubectl("explain", "run", "--", "true").status == 2
    assert cubectl("profile", "host", "run", "--json").json["bound"] == "gpu"


@pytest.mark.parametrize(
    ("run", "kind", "mistake"),
    [
        ("vulkan-decoder", "read_back", "layer-check"),
        ("vulkan-server", "recurring_upload", "reload"),
        ("vulkan-encoder", "small_launches", "sample-loop"),
        ("vulkan-encoder", "repeated_work", "same-prompt"),
        ("vulkan-ladder", "leak", "leak"),
        ("cuda-no-cache", "growth", "no-cache"),
    ],
)
def test_real_burn_s_mistakes_are_named(cubectl, run, kind, mistake):
    found = cubectl("explain", RECORDINGS / "origins" / run, "--json").json
    own = next(one for one in found["findings"] if one["kind"] == kind)
    assert own["place"] == vars(real_jobs.line_of(f"mistake: {mistake}"))
    assert found["replay_ns"] == pytest.approx(found["step_ns"], rel=0.03)


@pytest.mark.parametrize(("changed", "has_text"), [(0, True), (2**32, False)])
def test_a_run_from_a_machine_without_the_sources_gets_their_text(cubectl, changed, has_text):
    shutil.copytree(RECORDINGS / "origins" / "vulkan-server", "run")
    stacks = json.loads((path := Path("run/run-1.stacks.json")).read_text())
    for frame in stacks["programs"][0]["frames"]:
        frame[4] = None
    path.write_text(json.dumps(stacks))
    Path("Cargo.toml").touch()
    shutil.copytree(real_jobs.SOURCE / "src", "src")
    os.utime("src/server.rs", (changed, changed))
    found = {one["kind"]: one for one in cubectl("explain", "run", "--json").json["findings"]}
    assert ("mistake: reload" in (found["recurring_upload"]["text"] or "")) == has_text


def test_kernels_from_the_cache_take_time_to_load(cubectl):
    found = cubectl("explain", RECORDINGS / "origins" / "cuda-no-cache", "--json").json
    first = found["findings"][0]
    assert (first["kind"], first["fix"][:21]) == ("growth", "feed only what is new")
    assert "compiling for new shapes" in first["evidence"]
    assert first["gain_ns"] > 0.02 * found["step_ns"]


def test_cubecl_s_own_staging_of_uploads_is_promised_no_gain(cubectl):
    run = RECORDINGS / "origins" / "cuda-encoder"
    timeline = cubectl("profile", "timeline", run, "--json").json
    assert "allocating" in timeline["verdict"]["text"]
    assert timeline["verdict"]["findings"] == []
    assert [f for f in cubectl("explain", run, "--json").json["findings"] if f["gain_ns"]] == []


def test_cleaning_the_pools_is_found_where_only_pinned_memory_is_made_anew(cubectl):
    shutil.copytree(RECORDINGS / "origins" / "cuda-cleanup", "run")
    shutil.copytree(real_jobs.SOURCE / "src", "src")
    Path("Cargo.toml").touch()
    found = cubectl("explain", "run", "--json").json
    [first, *_] = found["findings"]
    assert first["place"] == vars(real_jobs.line_of("mistake: cleanup"))
    assert (first["kind"], first["gain_ns"] > found["step_ns"] / 2) == ("allocating", True)


def test_what_is_kept_slows_allocating(cubectl):
    found = cubectl("explain", RECORDINGS / "origins" / "cuda-autodiff", "--json").json
    assert found["findings"][0]["kind"] == "needless_autodiff"
    assert found["findings"][0]["gain_ns"] > 0.05 * found["step_ns"]


@pytest.mark.parametrize("run", ["cuda-autodiff", "cuda-no-cache"])
def test_batches_that_are_formed_anew_are_the_recorded_ones(run):
    [account] = accounts_of(trace := read(RECORDINGS / "origins" / run))
    graph = graph_of(trace, account.steps, account.lane.place)
    assert graph.rebatched_ns == pytest.approx(graph.measured_ns, rel=0.03)


def test_a_server_s_threads_on_one_queue_are_told_apart(cubectl):
    found = cubectl("profile", "timeline", RECORDINGS / "origins" / "vulkan-server", "--json").json
    assert (found["steps"]["count"], found["steps"]["alternatives"]) == (24, [])
    threads = cubectl("profile", "host", RECORDINGS / "origins" / "vulkan-server", "--json").json
    names = {one["name"] for one in threads["threads"] if one["role"] == "program"}
    assert names >= {"server-0", "server-1", "server-2"}


def test_a_program_that_cargo_does_not_build_is_recorded_without_origins(cubectl):
    result = cubectl("explain", "--json", "--", sys.executable, "-c", "print('no GPU work')")
    assert (result.status, result.stdout) == (2, "")
    assert "going on without origins" in result.stderr
    assert "no GPU work" in result.stderr


@settings(max_examples=60)
@given(st.lists(ACTIONS, max_size=10), st.integers(1, 5), st.sampled_from(["kineto", "probe"]))
def test_an_unchanged_replay_gives_the_measured_step(actions, steps, form):
    found = explained(played(actions, steps).trace(form), "last=2x")
    assert found.replay_ns == pytest.approx(found.step_ns, rel=0.03)
    assert all(
        0 <= (one.gain_ns or 0) <= found.step_ns for one in (*found.findings, *found.what_if)
    )
