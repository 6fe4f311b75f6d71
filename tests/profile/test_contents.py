from pathlib import Path

import pytest

from tests.support import RECORDINGS


def kernels(cubectl, log, *flags):
    result = cubectl("profile", "kernels", RECORDINGS / log, "--json", *flags).json
    return {kernel["name"].split()[0]: kernel for kernel in result["kernels"]}


@pytest.mark.parametrize(
    ("release", "language"), [("0.10", "spirv"), ("0.12", "spirv"), ("cuda-0.10", "cpp")]
)
def test_variants_and_how_they_differ(cubectl, release, language):
    found = kernels(cubectl, f"{release}/everything.log")
    assert (found["Blur"]["variant_count"], found["Blur"]["differs_in"]) == (2, {"tile": 2})
    (orbit,) = found["Orbit"]["variants"]
    assert (orbit["cube_dim"], orbit["arguments"]) == ([64, 1, 1], {"rounds": "50"})
    assert orbit["language"] == language


def test_older_and_briefer_logs(cubectl):
    (orbit,) = kernels(cubectl, "0.5/everything.log")["Orbit"]["variants"]
    assert (orbit["arguments"]["1"], orbit["options"]) == ("50", {"mode": "Checked"})
    blur = kernels(cubectl, "0.10/minimal.log")["Blur"]
    assert (blur["compilations"], blur["variant_count"]) == (2, None)
    assert cubectl("profile", "kernels", RECORDINGS / "0.10" / "medium.log").status == 2


def test_a_recompilation_storm_is_obvious(cubectl):
    text = (RECORDINGS / "0.10" / "everything.log").read_text()
    Path("a.log").write_text("".join(text.replace("rounds: 50", f"rounds: {n}") for n in range(9)))
    result = cubectl("profile", "kernels", "a.log")
    assert result.stdout.splitlines()[3].endswith("WgpuRuntime: differing in rounds (9)")
    assert "compiled in 9 variants" in result.stderr


def test_extracted_sources_are_whole_and_stay_in_the_folder(cubectl):
    text = (RECORDINGS / "cuda-0.10" / "everything.log").read_text().replace("Gelu<", "../../x<")
    Path("a.log").write_text(text)
    cubectl("profile", "kernels", "a.log", "--extract", "out")
    files = list(Path("out").iterdir())
    assert len(files) == text.count("[START_KERNEL_COMPILATION]") == 6
    assert all(f"```cpp\n{file.read_text()}```" in text for file in files)


@pytest.mark.parametrize(
    "log", ["0.10/everything.log", "0.12/everything.log", "0.12/decisions.jsonl"]
)
def test_the_winner_its_margin_and_the_failure(cubectl, log):
    (tuning,) = cubectl("profile", "autotune", RECORDINGS / log, "--json").json["tunings"]
    first, second = tuning["candidates"]
    assert (tuning["key"], tuning["winner"]) == ("blur-f32, n=65536", first["name"])
    assert {first["name"], second["name"]} == {"tile-1", "tile-4"}
    assert tuning["margin"] == second["median_ns"] / first["median_ns"] - 1 >= 0
    (failure,) = tuning["failed"]
    reason = "InvalidSamples" if log.startswith("0.10") else "too wide"
    assert reason in failure["reason"]
    assert reason in cubectl("profile", "autotune", RECORDINGS / log).stdout


@pytest.mark.parametrize("release", ["0.10", "0.12"])
def test_autotune_at_level_minimal(cubectl, release):
    log = RECORDINGS / release / "minimal.log"
    (tuning,) = cubectl("profile", "autotune", log, "--json").json["tunings"]
    assert (len(tuning["candidates"]), tuning["key"].endswith("blur-f32, n=65536")) == (2, True)
    assert cubectl("profile", "autotune", RECORDINGS / release / "medium.log").status == 2
