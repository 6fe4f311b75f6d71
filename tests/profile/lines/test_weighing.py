import pytest

from cubectl.profile.exports.line_stacks import folded_lines
from cubectl.profile.lines.model import Frame, LineProfile, Weight
from cubectl.profile.lines.ranking import rank_lines
from cubectl.profile.lines.weighing import weighed
from cubectl.profile.model.names import KernelName

REDUCE, MATMUL = (KernelName.parse(name) for name in ("Reduce_0000000a", "Matmul_0000000b"))
# The reduction has one cube, so it yields few samples for its time.
SAMPLES = LineProfile(
    "samples",
    [
        [
            Weight(REDUCE, (Frame("reduce.rs", 1),), 300),
            Weight(REDUCE, (Frame("reduce.rs", 2),), 100),
            Weight(MATMUL, (Frame("matmul.rs", 1),), 39_600),
        ]
    ],
)


def shares(profile):
    return {(line.file, line.line): line.share for line in rank_lines(profile).lines}


@pytest.mark.parametrize("name", ["Reduce_0000000a", "Reduce | f32_0000000a", "Reduce | f32"])
def test_a_kernel_s_lines_share_its_measured_time(name):
    profile = weighed(SAMPLES, {KernelName.parse(name): 6000, MATMUL: 4000})
    expected = {("reduce.rs", 1): 0.45, ("matmul.rs", 1): 0.4, ("reduce.rs", 2): 0.15}
    assert shares(profile) == pytest.approx(expected)
    assert [(k.name, k.count) for k in rank_lines(profile).kernels] == [
        ("Reduce", 400),
        ("Matmul", 39_600),
    ]
    assert "Reduce;reduce.rs:1 4500" in list(folded_lines(profile))


def test_few_samples_stay_uncertain_however_much_time_they_stand_for():
    plain, timed = (
        next(line for line in rank_lines(profile).lines if line.count == 300)
        for profile in (SAMPLES, weighed(SAMPLES, {REDUCE: 6000, MATMUL: 4000}))
    )
    assert plain.error < 0.001 < 0.02 < timed.error < 0.05


def test_a_kernel_without_samples_keeps_its_time():
    times = {REDUCE: 4000, MATMUL: 4000, KernelName.parse("Tiny"): 2000}
    assert shares(weighed(SAMPLES, times))["(no line)", 0] == pytest.approx(0.2)
