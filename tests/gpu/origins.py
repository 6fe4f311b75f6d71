"""Origins on a GPU: `python -m tests.gpu.origins [cost|attribution|memory]...`.

It builds tests/burn_jobs in Cargo's default release profile, unless --program names a build.
"""

import argparse
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests import burn_runs, real_jobs
from tests.origins.support import in_use_at_syncs
from tests.support import CUBECTL

JOBS = {
    "accumulation": "--layers 2 --width 256 --batch 16 --sequence 128 --steps 40",
    "learner": "--layers 3 --width 64 --batch 64 --sequence 32 --steps 80",
    "decoder": "--layers 6 --width 512 --batch 8 --sequence 128 --words 32000 --steps 100",
    "server": "--layers 8 --width 1024 --batch 64 --threads 3 --steps 150",
}
MEMORY = "ladder --width 1024 --batch 4096 --heavy 2 --steps 6 --memory"
WAYS = {"alone": None, "timer": ["--timer", "gpu"], "origins": ["--origins"]}


class Job:
    """Has a folder of its own, as CubeCL's caches take one process at a time."""

    def __init__(self, scratch, program, backend, words):
        self.name = "-".join(
            [backend, words[0], *(w[2:] for w in words if w[2:] in real_jobs.MISTAKES)]
        )
        self.folder, self.command = scratch / self.name, ["./burn_jobs", *words]
        self.environment = os.environ | {"BURN_DEVICE": backend}
        self.folder.mkdir()
        (self.folder / "Cargo.toml").touch()
        (self.folder / "cubecl.toml").write_text(burn_runs.CACHED)
        (self.folder / "burn_jobs").symlink_to(program.absolute())

    def call(self, *command):
        options = {"cwd": self.folder, "env": self.environment, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0, f"{self.name}: {done.stderr[-2000:]}"
        return done.stdout

    def run(self, way):
        """The program's output."""
        recording = [*CUBECTL, "--no-config", "run", *(WAYS[way] or ()), "--force", "-o", way, "--"]
        return self.call(*(recording if WAYS[way] else ()), *self.command)

    def step_ns(self, way):
        times = burn_runs.own_clock(self.run(way))
        return median(times[len(times) // 4 :])

    def report(self, *words):
        return json.loads(self.call(*CUBECTL, "--no-config", "profile", *words, "--json"))


def cost(job, rounds):
    """Each round runs all three ways, so that a drift in the machine's speed cancels."""
    times = [{way: job.step_ns(way) for way in WAYS} for _ in range(rounds)]
    ratios = {way: sorted(each[way] / each["alone"] - 1 for each in times) for way in WAYS}
    spreads = (
        f"{way} {median(own):+.1%} ({own[0]:+.1%} to {own[-1]:+.1%})"
        for way, own in ratios.items()
        if way != "alone"
    )
    print(f"{job.name}: {median(t['alone'] for t in times) / 1e6:.2f} ms;", ", ".join(spreads))


def attribution(job):
    if not (job.folder / "origins").exists():
        job.run("origins")
    found = job.report("layers", "origins", "--whole-run")
    share = 1 - found["unattributed_ns"] / found["total_ns"]
    print(f"{job.name}: {share:.2%} of {found['total_ns'] / 1e6:.1f} ms attributed")
    assert share >= 0.99


def memory(job):
    counted = [int(size) for size in re.findall(r"^memory \w+: (\d+)", job.run("origins"), re.M)]
    ours = in_use_at_syncs(job.folder / "origins")
    worst = max(abs(own / burns - 1) for own, burns in zip(ours, counted, strict=True))
    print(f"{job.name}: {max(ours):,} bytes against {max(counted):,}; at worst {worst:.2%} off")
    assert worst <= 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=["cost", "attribution", "memory"])
    parser.add_argument("--program", type=Path)
    parser.add_argument("--backends", nargs="+", default=["cuda", "vulkan"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--record", action="store_true", help="accepted, as by the other checks")
    options = parser.parse_args()
    program = options.program or real_jobs.build(full=True)
    with TemporaryDirectory() as scratch:
        for backend in options.backends:
            words = [*(f"{name} {size}" for name, size in JOBS.items()), MEMORY]
            *jobs, ladder = (Job(Path(scratch), program, backend, each.split()) for each in words)
            with ThreadPoolExecutor() as pool:  # Compiles and tunes.
                list(pool.map(lambda job: job.run("alone"), [*jobs, ladder]))
            for job in jobs:
                if "cost" in options.checks:
                    cost(job, options.rounds)
                if "attribution" in options.checks:
                    attribution(job)
            if "memory" in options.checks:
                memory(ladder)


if __name__ == "__main__":
    main()
