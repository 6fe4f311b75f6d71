"""Times whole commands, taking turns so that a busy machine slows all of them alike."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass

# A child's peak memory starts from its parent's, so a small process starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def _run_once(command):
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(os.fspath, command)]
    # An installed package has its bytecode, so start-up is measured with it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(
        launcher, capture_output=True, text=True, cwd=tempfile.gettempdir(), env=environment
    )
    assert done.returncode == 0, done.stderr
    seconds, peak_mb, status = map(float, done.stdout.split())
    assert status == 0, done.stderr
    return Cost(seconds, peak_mb)


def measure(*commands, rounds=5):
    """The best time and the largest peak memory of each command."""
    results = [[_run_once(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(min(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs))
        for costs in zip(*results, strict=True)
    ]


def report(what, ours, peer_name, peer, target):
    """Print one figure as a ratio to its peer, beside the most that the ratio should be."""
    print(
        f"{what}: {ours.seconds:.3f} s, {ours.peak_mb:.0f} MB; {peer_name}: {peer.seconds:.3f} s; "
        f"ratio {ours.seconds / peer.seconds:.2f} (target {target:g})",
        flush=True,
    )
