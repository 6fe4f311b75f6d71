"""cubectl against real Burn on lavapipe, end to end."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import burn_runs, real_app, real_jobs
from tests.support import ROOT

pytestmark = pytest.mark.real


@pytest.fixture(autouse=True)
def _project():
    Path("Cargo.toml").touch()  # CubeCL keeps its caches beside the nearest one.


def test_launches_steps_and_names_agree_with_cubecl_s_own_log(cubectl, burn_app):
    Path("cubecl.toml").write_text(burn_runs.MINIMAL)
    assert cubectl("run", "--timer", "gpu", "--warmup-runs", 1, "--", burn_app).status == 0
    # The warm-up's log is copied there too, with times.
    logged = [
        line
        for line in Path("minimal.log").read_text().splitlines(True)
        if line.startswith("Executing ")
    ]
    Path("minimal.log").write_text("".join(logged))

    def launches(source):
        found = cubectl("profile", "summary", source, "--group-by", "variant", "--json").json
        return {kernel["name"]: kernel["launches"] for kernel in found["kernels"]}

    assert launches("runs/latest") == launches("minimal.log")
    timeline = cubectl("profile", "timeline", "runs/latest", "--json").json
    step = cubectl("profile", "timeline", "minimal.log", "--step", 9, "--json").json
    assert (timeline["timer"], timeline["steps"]["count"]) == ("vulkan", 20)
    assert timeline["steps"]["launches"] == len(step["launches"])
    assert burn_runs.named_faults(timeline) == []


@pytest.mark.parametrize("fault", [name for name in burn_runs.FAULTS if name != "clean"])
def test_the_verdict_names_each_planted_fault(cubectl, burn_app, fault):
    output = cubectl("run", "--timer", "gpu", "--", burn_app, *burn_runs.knobs(fault, 500)).stdout
    timeline = cubectl("profile", "timeline", "--json").json
    assert (timeline["steps"]["count"], burn_runs.named_faults(timeline)) == (20, [fault])
    if fault == "host_stall":  # Its steps are long and even, whatever else the machine does.
        own = burn_runs.own_median(output, timeline)
        assert timeline["steps"]["median_ns"] == pytest.approx(own, rel=0.05)


def test_operations_are_learned_past_the_user_s_compilation_cache(cubectl, burn_app):
    Path("cubecl.toml").write_text(burn_runs.CACHED)
    subprocess.run([burn_app, "--steps", "2"], check=True, capture_output=True)
    record = ["run", "--timer", "gpu", "--warmup-runs", 1, "--", burn_app, "--steps", 2]
    assert ["one more warm-up" in cubectl(*record).stderr for _ in range(2)] == [True, False]
    (gelu, *_) = cubectl("profile", "summary", "--match", "Div Erf Add", "--json").json["kernels"]
    assert gelu["crate"] == "burn_cubecl_fusion"


@pytest.mark.usefixtures("burn_app")
def test_the_tutorial():
    """The page takes the program from `JOB` if that is set, which spares a build of its own."""
    real_app.copy_project(real_jobs.SOURCE, "0.22", Path("tests/burn_jobs"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "JOB": str(real_jobs.build())}
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text())
    script = "\n".join(blocks)
    done = subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert str(real_jobs.line_of("mistake: layer-check")) in done.stdout
    assert re.search(r"FAIL +profile.baseline: slower", done.stdout)
