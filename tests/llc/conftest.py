import os

import pytest

from tests.llc import trees
from tests.llc.processes import Program


@pytest.fixture
def cpus(tmp_path, monkeypatch):
    """Two real CPUs, which the settings make domains 0 and 1. Children are allowed only these."""
    monkeypatch.setenv("CUBECTL_LLC__SYSROOT", str(trees.two_domains(tmp_path / "tree")))
    monkeypatch.setenv("CUBECTL_LLC__FORCE", "true")
    before, two = os.sched_getaffinity(0), trees.two_cpus()
    os.sched_setaffinity(0, two)
    yield two
    os.sched_setaffinity(0, before)


@pytest.fixture
def program(cpus):
    started = Program()
    yield started
    started.end()
