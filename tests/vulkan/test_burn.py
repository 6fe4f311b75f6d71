"""Counts of real CubeCL and Burn programs on lavapipe."""

import re
import shutil
from pathlib import Path

import pytest

from tests import real_app, real_burn
from tests.spirv.test_counting import check_stays_valid

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("built_layer", "lavapipe")]


@pytest.fixture(autouse=True)
def _project(monkeypatch):
    """CubeCL keeps its caches beside the manifest."""
    monkeypatch.setenv("BURN_DEVICE", "vulkan")
    Path("Cargo.toml").touch()


def count(cubectl, name, *command, flags=()):
    result = cubectl("run", "--count", *flags, "-o", name, "--", *command)
    assert result.status == 0, result.stderr
    return cubectl("profile", "work", name, "--json").json, result


@pytest.mark.parametrize(("side", "padded"), [(128, 128**3), (100, 128 * 128 * 104)])
def test_burn_s_matmul_is_2_m_n_k_of_whole_tiles(cubectl, side, padded):
    work, _ = count(cubectl, "run", real_burn.build(hooked=True), "--matmul", side, "--steps", 2)
    assert work["total"]["flops"] == 2 * 2 * padded
    assert work["total"]["bytes_written"] == 2 * 4 * side**2


def test_training_is_unchanged_and_repeats_and_its_waste_fails_the_gate(cubectl):
    command = [real_burn.build(hooked=True), "--steps", 2]
    flags = ["--timer", "gpu", "--spirv"]
    work, both = count(cubectl, "base", *command, flags=flags)
    losses = re.findall(r"loss (\S+)", both.stdout)
    assert losses[:2] == losses[2:] != []
    assert (work["not_counted"], work["notes"]) == ([], [])
    modules = list(Path("base/spirv").iterdir())
    assert len(modules) > 50
    assert all(check_stays_valid(path.read_bytes()) for path in modules)

    count(cubectl, "first", *command)
    assert (
        count(cubectl, "same", *command)[0]["total"]["instructions"]
        == work["total"]["instructions"]
    )
    assert cubectl("profile", "check", "same", "--baseline", "first").status == 0
    count(cubectl, "wasteful", *command, "--wasteful", 1)
    failed = cubectl("profile", "check", "wasteful", "--baseline", "first")
    assert (failed.status, "ElemwiseFuse" in failed.stdout) == (1, True)


@pytest.mark.parametrize(
    ("release", "pinning"),
    [
        ("0.10", '[autotune]\ncache = { file = "perf/autotune" }\n'),
        ("0.12", '[environment]\npath = { directory = "perf/autotune" }\n'),
    ],
)
def test_autotune_is_noticed_and_a_kept_cache_pins_it(cubectl, monkeypatch, release, pinning):
    app = real_app.build("0.10") if release == "0.10" else real_app.build_with_debug_info(release)
    Path("cubecl.toml").write_text(pinning)
    command = [app.binary, "--steps", 2]
    # The tuning is over before the counted repeat, which has no trials.
    tuned, _ = count(cubectl, "tuned", *command, flags=["--warmup-runs", 1])
    assert "autotune made 1 choice" in " ".join(tuned["notes"])
    tuned_here = Path.cwd()
    shutil.copytree("perf", "checkout/perf")
    shutil.rmtree("perf")
    monkeypatch.chdir("checkout")
    pinned, _ = count(cubectl, "pinned", *command, flags=["--repeat", 3])
    assert ("autotune" in " ".join(pinned["notes"]), pinned["unrepeatable"]) == (False, [])
    assert cubectl("profile", "check", "pinned", "--baseline", tuned_here / "tuned").status == 2


def test_a_release_that_writes_its_modules_in_any_order_gives_the_same_file(cubectl, cubecl_app):
    count(cubectl, "run", cubecl_app.binary, "--no-tune", "--steps", 1, flags=["--repeat", 6])
    assert len({path.read_bytes() for path in Path("run").glob("*.counts.json")}) == 1


def test_a_loop_s_lines_weigh_by_its_rounds(cubectl):
    app = real_app.build_with_debug_info("0.12")
    weights = []
    for rounds in (10, 20):
        command = [app.binary, "--no-tune", "--steps", 1, "--rounds", rounds]
        work, _ = count(cubectl, f"run-{rounds}", *command)
        [line] = (one for one in work["lines"] if "F::new(3.5)" in one["text"])
        weights.append(line["instructions"])
    assert weights[1] == 2 * weights[0]
    assert weights[0] % (10 * 2**16) == 0
