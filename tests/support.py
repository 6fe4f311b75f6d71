"""Paths and oracles that tests and benchmarks share."""

import os
import shutil
import sys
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


def missing(what):
    """Fail in CI, where everything is installed, and skip elsewhere."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def find_oracle(name):
    """The path of an independent program that answers are checked against."""
    search_path = os.pathsep.join([str(ORACLES / "bin"), os.environ.get("PATH", "")])
    return shutil.which(name, path=search_path) or missing(f"{name} (see `make oracles`)")
