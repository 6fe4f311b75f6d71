"""The stated rules, on runs whose right answers are known because they are written so."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl.profile.model.origins import apportioned
from cubectl.profile.readers.hooks.causes import parse_operation
from tests.origins.hook_files import (
    BACKWARD,
    FUSION,
    OPTIMIZER,
    PROGRAM,
    Run,
    matmul,
    pair,
    unary,
    words,
)


def at(line, text=None, function="app::main"):
    return function, line, text or f"line {line}"


@pytest.fixture
def layers(cubectl):
    def report(run, *flags):
        return cubectl("profile", "layers", run.write(Path("run")), *flags, "--json").json

    return report


def by_line(found):
    return {row["place"]["line"]: row["device_ns"] for row in found["rows"]}


def test_a_fused_kernel_is_shared_by_work_and_a_view_has_none(layers):
    run = Run()
    operations = matmul(2, 5, 3), unary("Exp", 10), unary("Reshape", 99)
    run.launch(4000, *(run.origin(at(n), operation=one) for n, one in enumerate(operations, 1)))
    found = layers(run, "--by", "line")
    assert by_line(found) == {1: 3000, 2: 1000}
    assert [row["launches"] for row in found["rows"]] == [1, 0]


@pytest.mark.parametrize("differing", [{"seen": "app::Relu<f32>"}, {"grid": 2}])
def test_a_pair_that_differs_is_unattributed(layers, differing):
    run = Run()
    run.launch(100, run.origin(at(1)))
    run.launch(30, run.origin(at(2)), **differing)
    found = layers(run, "--by", "line")
    assert (by_line(found), found["unattributed_ns"], found["total_ns"]) == ({1: 100}, 30, 130)


def training(device="Test GPU", *, shift=0, exp_ns=1000, extra_ns=0):
    run = Run(device)
    product = run.origin(at(10 + shift, "a.matmul(b)"), operation=matmul(1000, 1000, 1000, "f16"))
    exp = run.origin(at(11 + shift + bool(extra_ns), "c.exp()"), operation=unary("Exp", 4))
    back = run.origin(at(20 + shift, "loss.backward()"), scopes=BACKWARD, forward=product)
    update = run.origin(at(21 + shift, "step()"), scopes=OPTIMIZER)
    for _ in range(9):
        run.launch(8000, product)
        if extra_ns:
            run.launch(extra_ns, run.origin(at(11 + shift, "d.exp()"), operation=unary("Exp", 4)))
        run.launch(exp_ns, exp)
        run.launch(5000, back)
        run.optimize(update, 600)
    return run


def test_a_backward_kernel_belongs_to_its_forward_line(layers):
    found = layers(training(), "--by", "line")
    assert by_line(found) == {10: 13000, 11: 1000, 21: 600}
    phases = found["rows"][0]["phases"]
    assert (phases["forward_ns"], phases["backward_ns"]) == (8000, 5000)


def test_rates_stand_beside_the_data_sheet_s_peak_or_the_setting(cubectl, layers, monkeypatch):
    found = layers(training("NVIDIA H100 80GB HBM3"), "--by", "operation")
    row = found["rows"][0]
    assert (row["flops"], row["gflops"]) == (2e9, 250_000)
    assert row["peak_share"] == pytest.approx(250 / 989.4)
    assert found["flops_utilisation"] == pytest.approx(2e9 / 15e-6 / 989.4e12, rel=0.001)
    monkeypatch.setenv("CUBECTL_WORK__PEAK_MATRIX_GFLOPS", "500000")
    found = cubectl("profile", "layers", "run", "--by", "operation", "--json").json
    assert found["rows"][0]["peak_share"] == 0.5


def test_an_unknown_device_has_no_peak(layers):
    assert layers(training())["flops_utilisation"] is None


def test_autotune_s_buffers_are_not_the_peak(cubectl):
    run = Run()
    origin, start = run.origin(at(1)), run.probe.now
    run.hooks.block(57, words(start - 5, start + 900, pair(origin, FUSION), start, PROGRAM))
    run.hooks.block(58, words(start + 500, start + 800, 0, pair(origin, FUSION), 26))
    run.hold(origin, 1 << 28, ns=300)
    run.hold(origin, 4096)
    run.probe.idle(1000)
    run.launch(10, origin)
    found = cubectl("profile", "memory", run.write(Path("run")), "--json").json
    assert (found["peak_bytes"], found["tuning_peak_bytes"]) == (4096, 4096 + (1 << 28))


@pytest.mark.parametrize(
    ("body", "is_a_step"),
    [
        ([2] * 6 + [3], True),
        ([1] + [2] * 6, True),
        ([2, 3] * 6 + [4], True),
        # Such a line only reports on the inner loop.
        ([2] * 50 + [3], False),
    ],
)
def test_without_a_model_a_step_is_a_turn_of_the_outer_loop(cubectl, body, is_a_step):
    run = Run()
    for line in body * 12:
        name = "Gelu" if line == 2 else "Peak"
        origin = run.origin(at(9, function="app::relax"), at(line))
        run.launch(1000, origin, name=f"{name.lower()}_f_f32_0badcafe", seen=f"app::{name}<f32>")
    assert (steps_found(cubectl, run) == ("markers", 12, len(body))) == is_a_step


def steps_found(cubectl, run):
    found = cubectl("profile", "timeline", run.write(Path("run")), "--json").json["steps"]
    return found["source"], found["count"], found["launches"]


def test_a_turn_that_takes_new_input_is_a_step_however_long_its_inner_loop(cubectl):
    run = Run()
    for _ in range(12):
        run.upload(run.origin(at(1)))
        for _ in range(50):
            run.launch(1000, run.origin(at(9, function="app::solve"), at(2)))
    assert steps_found(cubectl, run) == ("markers", 12, 50)


def test_a_backward_pass_with_no_optimizer_is_no_turn_of_its_own(cubectl):
    run = Run()
    forward = run.origin(at(9, function="app::Model::forward"), at(1))
    for _ in range(12):
        for _ in range(4):
            run.launch(1000, forward)
        run.launch(1000, run.origin(at(2), scopes=BACKWARD))
        for _ in range(4):
            run.launch(1000, run.origin(at(2), scopes=BACKWARD, forward=forward))
        run.launch(1000, run.origin(at(3)))
    assert steps_found(cubectl, run) == ("markers", 12, 10)


def test_of_two_optimizers_the_rarer_ends_the_step(layers):
    run = Run()
    critic, generator = (run.origin(at(line), scopes=OPTIMIZER) for line in (1, 2))
    for _ in range(6):
        for origin in (critic, critic, critic, generator):
            run.optimize(origin, 100)
    assert by_line(layers(run, "--by", "line")) == {1: 300, 2: 100}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"exp_ns": 4000}, [(11, 51, 1000, 4000)]),
        ({"extra_ns": 2000}, [(None, 51, 0, 2000)]),
    ],
)
def test_diff_names_the_slower_line_wherever_it_has_moved(cubectl, change, expected):
    runs = training().write(Path("base")), training(shift=40, **change).write(Path("new"))
    lines = cubectl("profile", "diff", *runs, "--json").json["origins"]
    numbers = [[(one[key] or {}).get("line") for key in ("base_place", "place")] for one in lines]
    times = [(one["base_ns"], one["new_ns"]) for one in lines]
    assert [(*both, *own) for both, own in zip(numbers, times, strict=True)] == expected
    assert ("src/main.rs:51 in main" in cubectl("profile", "diff", *runs).stdout) == bool(expected)


@pytest.mark.parametrize(
    ("text", "flops"),
    [
        ("Float(F32, Matmul(MatmulOpIr {\tf32[7, 2, 5];f32[1, 5, 3]\tf32[7, 2, 3]", 420),
        ("Module(LinearXBackward(X {\tf32[5, 3];f32[2, 3]\tf32[2, 5]", 60),
        ("Module(LinearWeightBackward(X {\tf32[2, 5];f32[2, 3]\tf32[5, 3]", 60),
        # Two groups: each of 6 × 4 × 4 outputs has 2 × 3 × 3 inputs.
        ("Module(Conv2d(X {\tf32[1, 4, 6, 6];f32[6, 2, 3, 3]\tf32[1, 6, 4, 4]", 2 * 96 * 18),
        ("Conv\tf32[1, 4, 6, 6];f32[6, 2, 3, 3]\tf32[1, 4, 4, 6]", 2 * 96 * 18),
        ("ConvWeightGradient\tf32[1, 4, 6, 6];f32[1, 6, 4, 4]\tf32[6, 2, 3, 3]", 2 * 96 * 18),
        ("Module(ConvTranspose1d(X {\tf32[1, 4, 5];f32[4, 6, 2]\tf32[1, 6, 6]", 2 * 20 * 12),
        ("Module(Attention(X {\tf32[1, 2, 3, 8];f32[1, 2, 5, 8]\tf32[1, 2, 3, 8]", 4 * 48 * 5),
        ("Module(Conv2dBiasBackward(X {\tf32[1];f32[1];f32[1]\tf32[1]", 0),
    ],
)
def test_flops_follow_from_shapes(text, flops):
    assert parse_operation(text).flops == flops


@given(st.text("Matmul Conv(){}[]\t;,019f", max_size=60))
def test_any_text_is_an_operation_or_none(text):
    operation = parse_operation(text)
    assert operation is None or operation.weight >= 0


@given(st.integers(0, 10**15), st.lists(st.integers(0, 10**12), min_size=1, max_size=9))
def test_shares_add_up_and_are_within_one_of_exact(total, weights):
    parts = apportioned(total, weights)
    assert sum(parts) == total
    whole = sum(weights)
    assert all(abs(p * whole - w * total) <= whole for p, w in zip(parts, weights, strict=True))
