"""The jobs of tests/burn_jobs at sizes for a GPU, in Cargo's default release profile."""

import argparse
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import product, repeat
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from tests import burn_runs, real_jobs
from tests.support import CUBECTL

SIZES = {
    "accumulation": "--layers 2 --width 256 --batch 16 --sequence 128 --steps 40",
    "learner": "--layers 3 --width 32 --batch 64 --sequence 32 --steps 32",
    "decoder": "--layers 6 --width 512 --batch 8 --sequence 128 --words 32000 --steps 120",
    "server": "--layers 8 --width 1024 --batch 64 --threads 3 --steps 200",
    "encoder": "--layers 4 --width 256 --batch 16 --sequence 64 --steps 80",
    "saliency": "--layers 8 --width 1024 --batch 256 --steps 80",
    "ladder": "--width 1024 --batch 4096 --heavy 2 --steps 6",
}
USUAL = ("fusion",)
# So that their runs take no longer than the others.
_STEPS = {"row-loop": 6, "reload": 40}
_RECORDING = {"timer": ["--timer", "gpu"], "origins": ["--origins"]}
_COMPILING_NS = 100_000_000


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--programs", type=Path, help="a folder of builds, instead of building")
    parser.add_argument("--scratch", type=Path, help="keeps the compiled kernels for the next time")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--record", action="store_true", help="accepted, as by the other checks")
    return parser


@contextmanager
def jobs_for(options):
    """Gives a function that makes a `Job`."""
    with TemporaryDirectory() as scratch:
        place = (options.scratch or Path(scratch)).absolute()
        yield cache(lambda label, features=USUAL: Job(options, place, label, features))


@cache
def _program(folder, features):
    if features is None:
        return folder.absolute() / "plain" if folder else real_jobs.build_plain(full=True)
    if folder:
        return folder.absolute() / "-".join(["burn_jobs", *features])
    return real_jobs.build(full=True, features=features)


class Job:
    """Has a folder of its own, as CubeCL's caches take one process at a time.

    A label is a job and its flags, such as `learner+slow-loader+workers=8`.
    """

    def __init__(self, options, scratch, label, features):
        self.label, self._options, self._features = label, options, features
        name, *flags = label.split("+")
        flags += [f"steps={_STEPS[flag]}" for flag in flags if flag in _STEPS]
        own = [word for flag in flags for word in f"--{flag}".split("=")]
        self._words = [name, *own, *SIZES[name].split()]
        self.folder = scratch / "-".join([options.backend, *features]) / label
        self._plainest = self.folder.with_name(name)

    def warm(self, ways):
        """Compiles and tunes what the job without flags has not. No build uses another's cache."""
        if not self.folder.exists() and self._plainest.exists():
            shutil.copytree(self._plainest, self.folder, symlinks=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "Cargo.toml").touch()
        (self.folder / "cubecl.toml").write_text(burn_runs.CACHED)
        for program in dict.fromkeys(map(self.program, ways)):
            self.call(program, *self._words)

    def call(self, *command):
        environment = os.environ | {"BURN_DEVICE": self._options.backend}
        options = {"cwd": self.folder, "env": environment, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0, f"{self.label}: {done.stderr[:2000]}"
        return done.stdout

    def program(self, way):
        """Without the hooks, unless they are needed or the features are not the usual ones."""
        is_plain = way != "origins" and self._features == USUAL
        return _program(self._options.programs, None if is_plain else self._features)

    def run(self, way):
        """The program's output."""
        command = [self.program(way), *self._words]
        if way == "alone":
            return self.call(*command)
        recording = ["--no-config", "run", *_RECORDING[way], "--force", "-o", way, "--"]
        return self.call(*CUBECTL, *recording, *command)

    def step_ns(self, way):
        """The mean of the last three quarters. Fusion may meet a new kernel in any step of any run,
        so a step that compiles one is left out."""
        times = burn_runs.own_clock(self.run(way))
        times = times[len(times) // 4 :]
        return round(mean(one for one in times if one < median(times) + _COMPILING_NS))

    def report(self, *words):
        return json.loads(self.call(*CUBECTL, "--no-config", "profile", *words, "--json"))


def warm(jobs, ways=("alone", "origins")):
    """Side by side, those without flags first. Call it before any other use of a job."""
    jobs = list(dict.fromkeys(jobs))
    for job, way in product(jobs, ways):
        job.program(way)  # Builds take turns.
    for has_flags in (False, True):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            own = [job for job in jobs if ("+" in job.label) == has_flags]
            list(pool.map(Job.warm, own, repeat(ways)))
