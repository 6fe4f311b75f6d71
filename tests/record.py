"""Records tests/recordings again: `python -m tests.record [0.5|0.10|0.12|cuda-0.10]...`.

CubeCL is configured by hand here, so that the recordings owe nothing to cubectl.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

from tests import real_app
from tests.support import RECORDINGS

LOG = "recording.log"
# Two tables, of ten steps and of two.
ARGUMENTS = ["--steps", "12"]


def _by_option(option):
    return {"CUBECL_DEBUG_LOG": LOG, "CUBECL_DEBUG_OPTION": option}, {}


def _by_file(**levels):
    return {}, {name: {"logger": {"level": level, "file": LOG}} for name, level in levels.items()}


# The variables and the cubecl.toml of each recording.
LEVELS_0_5 = {
    "everything.log": _by_option("debug|profile-medium"),
    "basic.log": _by_option("profile"),
    "medium.log": _by_option("profile-medium"),
    "full.log": _by_option("profile-full"),
}
LEVELS = {
    "everything.log": ({"CUBECL_DEBUG_LOG": LOG}, {}),
    "minimal.log": _by_file(profiling="minimal", compilation="basic", autotune="minimal"),
    "basic.log": _by_file(profiling="basic", memory="basic"),
    "medium.log": _by_file(profiling="medium"),
    "full.log": _by_file(profiling="full"),
}
LEVELS_0_12 = LEVELS | {"decisions.jsonl": ({}, {"autotune": {"decisions": {"file": LOG}}})}


def _run_cold(binary, folder, variables, config):
    # CubeCL keeps its autotune cache beside the nearest Cargo.toml.
    (folder / "Cargo.toml").touch()
    (folder / "cubecl.toml").write_text(tomli_w.dumps(config))
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("CUBECL_")}
    subprocess.run([binary, *ARGUMENTS], cwd=folder, env=inherited | variables, check=True)


def record_logs(name, app, levels, driver):
    (RECORDINGS / name).mkdir(parents=True, exist_ok=True)
    for file_name, (variables, config) in levels.items():
        with tempfile.TemporaryDirectory() as scratch:
            _run_cold(app.binary, Path(scratch), variables | driver, config)
            shutil.copyfile(Path(scratch, LOG), RECORDINGS / name / file_name)


def record_dumps(name, app):
    destination = RECORDINGS / name / "spirv"
    shutil.rmtree(destination, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        variables = dict.fromkeys(["CUBECL_DEBUG_SPIRV", "CUBECL_DEBUG_PLIRON"], scratch)
        # Kernels get their lines only while the compilation log is on.
        variables["CUBECL_DEBUG_LOG"] = LOG
        _run_cold(app.binary, Path(scratch), variables | real_app.lavapipe_variables(), {})
        for dump in Path(scratch).rglob("*.spv"):
            copy = destination / dump.relative_to(scratch)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(dump, copy)


def record(name):
    if name == "cuda-0.10":
        app = real_app.build(name, cargo_flags=["--no-default-features", "--features", "cuda"])
        record_logs(name, app, {"everything.log": LEVELS["everything.log"]}, {})
        return
    with_lines = real_app.build_with_debug_info(name)
    app = real_app.build(name) if name == "0.10" else with_lines
    levels = {"0.5": LEVELS_0_5, "0.10": LEVELS, "0.12": LEVELS_0_12}[name]
    record_logs(name, app, levels, real_app.lavapipe_variables())
    record_dumps(name, with_lines)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ["0.5", "0.10", "0.12"]:
        record(wanted)
