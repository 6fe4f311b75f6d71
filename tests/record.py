"""Records tests/recordings again: `python -m tests.record [0.5|0.10|0.12|cuda-0.10|slower]...`.

CubeCL is configured by hand here, so that the recordings owe nothing to cubectl. Only `slower`, a
run and its baseline, is recorded by `cubectl run`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

from tests import real_app
from tests.support import CUBECTL, RECORDINGS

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


def _run(binary, folder, variables, config):
    # CubeCL keeps its autotune cache beside the nearest Cargo.toml.
    (folder / "Cargo.toml").touch()
    (folder / "cubecl.toml").write_text(tomli_w.dumps(config))
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("CUBECL_")}
    subprocess.run([binary, *ARGUMENTS], cwd=folder, env=inherited | variables, check=True)


def record_logs(name, app, levels, driver):
    (RECORDINGS / name).mkdir(parents=True, exist_ok=True)
    for file_name, (variables, config) in levels.items():
        with tempfile.TemporaryDirectory() as scratch:
            _run(app.binary, Path(scratch), variables | driver, config)
            shutil.copyfile(Path(scratch, LOG), RECORDINGS / name / file_name)


def record_dumps(name, app):
    destination = RECORDINGS / name / "spirv"
    shutil.rmtree(destination, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        variables = dict.fromkeys(["CUBECL_DEBUG_SPIRV", "CUBECL_DEBUG_PLIRON"], scratch)
        # Kernels get their lines only while the compilation log is on.
        variables["CUBECL_DEBUG_LOG"] = LOG
        _run(app.binary, Path(scratch), variables | real_app.lavapipe_variables(), {})
        for dump in Path(scratch).rglob("*.spv"):
            copy = destination / dump.relative_to(scratch)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(dump, copy)


def record_unchanged(name, app, driver):
    """Twenty runs of one program, from which the rate of false alarms is measured."""
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(21):
            # The first run fills the autotune cache, and its log is not named as one.
            log = f"{number}.log" if number else "cold"
            _run(app.binary, Path(scratch), driver | {"CUBECL_DEBUG_LOG": log}, {})
        export = ["profile", "export", scratch, "--no-config", "--format", "baseline"]
        subprocess.run([*CUBECTL, *export, "-o", RECORDINGS / name / "unchanged.json"], check=True)


def record_slower_run():
    """A baseline of the program, and a run after its hot spot got three times the work."""
    app, kept = real_app.build_with_debug_info("0.12"), RECORDINGS / "0.12"
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | real_app.lavapipe_variables()
        environment |= {"PATH": f"{app.binary.parent}:{os.environ['PATH']}"}
        environment |= {"XDG_CACHE_HOME": f"{scratch}/cache"}

        def cubectl(*arguments):
            command = [*CUBECTL, "--no-config", "--cubecl", "0.12.0-pre.1", *arguments]
            subprocess.run(command, cwd=scratch, env=environment, check=True)

        Path(scratch, "Cargo.toml").touch()
        run = ["run", "--timer", "log", "--spirv", "--warmup-runs", "1", "--repeat", "5", "-o"]
        cubectl(*run, "before", "--", "cubecl_app")
        cubectl("profile", "export", "before", "--format", "baseline", "-o", kept / "baseline.json")
        shutil.rmtree(Path(scratch, "target"))  # The autotune cache.
        cubectl(*run, "after", "--", "cubecl_app", "--slow")
        shutil.rmtree(kept / "slower-run", ignore_errors=True)
        shutil.copytree(Path(scratch, "after"), kept / "slower-run")
        record = kept / "slower-run" / "run.json"
        record.write_text(record.read_text().replace(scratch, "/project"))


def record(name):
    if name == "slower":
        record_slower_run()
        return
    if name == "cuda-0.10":
        app = real_app.build(name, cargo_flags=["--no-default-features", "--features", "cuda"])
        record_logs(name, app, {"everything.log": LEVELS["everything.log"]}, {})
        record_unchanged(name, app, {})
        return
    with_lines = real_app.build_with_debug_info(name)
    app = real_app.build(name) if name == "0.10" else with_lines
    levels = {"0.5": LEVELS_0_5, "0.10": LEVELS, "0.12": LEVELS_0_12}[name]
    record_logs(name, app, levels, real_app.lavapipe_variables())
    record_dumps(name, with_lines)
    if name == "0.10":
        record_unchanged(name, app, real_app.lavapipe_variables())


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ["0.5", "0.10", "0.12", "slower"]:
        record(wanted)
