"""Paths and oracles that tests and benchmarks share."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
RECORDINGS = ROOT / "tests" / "recordings"
# Slow builds and oracles live outside the checkout; `make oracles` fills the folder.
DEV_CACHE = Path(os.environ.get("DEV_CACHE") or Path.home() / ".cache" / "cubectl-dev")
ORACLES = DEV_CACHE / "oracles"
# The command line in a process of its own, for what needs signals, pipes or timing.
CUBECTL = [sys.executable, "-m", "cubectl"]
# The oldest release of each oracle that the tests accept. Of the others, any will do.
OLDEST = {
    **dict.fromkeys(("spirv-as", "spirv-dis", "spirv-opt", "spirv-val"), (2026, 1)),
    **dict.fromkeys(("rustc", "cargo"), (1, 95)),
    **dict.fromkeys(("objdump", "readelf"), (2, 40)),
    "glslang": (16, 0),
    "lstopo-no-graphics": (2, 15),
    "actionlint": (1, 7),
    "go": (1, 19),
    "gdb": (13, 1),
    "git": (2, 39),
    "chromium": (120, 0),
    "firefox-esr": (128, 0),
}


def missing(what):
    """Fail in CI, where everything is installed, and skip elsewhere."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def find_oracle(name):
    """The path of an independent program that answers are checked against. One that is too old
    counts as missing."""
    search_path = os.pathsep.join([str(ORACLES / "bin"), os.environ.get("PATH", "")])
    path = shutil.which(name, path=search_path) or missing(f"{name} (see `make oracles`)")
    if name in OLDEST and _release_of(path) < OLDEST[name]:
        missing("{} {}.{} or later (see `make oracles`)".format(name, *OLDEST[name]))
    return path


@cache
def _release_of(path):
    flag = "version" if Path(path).name == "go" else "--version"
    told = subprocess.run([path, flag], capture_output=True)
    found = re.search(rb"(\d+)\.(\d+)", told.stdout or told.stderr)
    return (int(found[1]), int(found[2])) if found else (0, 0)
