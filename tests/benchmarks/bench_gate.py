"""Error rates of the gate and of `compare` on lavapipe, beside a load that comes and goes.

GATE_TRIALS=0.1 makes a tenth of the trials, to try the benchmark itself.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise

from tests import real_app
from tests.support import CUBECTL

ROUNDS, MORE_ROUNDS = 50, 56  # Of the hot kernel's loop: about 10% of its time.
STEPS = 8
SHARE = float(os.environ.get("GATE_TRIALS", "1"))
# Busy or asleep, for seconds at a time.
LOAD = """
import random, time
noise = random.Random(1)
while True:
    until = time.monotonic() + noise.expovariate(1 / 4)
    while time.monotonic() < until:
        pass
    time.sleep(noise.expovariate(1 / 4))
"""


@contextmanager
def load():
    with subprocess.Popen([sys.executable, "-c", LOAD]) as process:
        try:
            yield
        finally:
            process.kill()


class Project:
    """A repository whose one file sets how much the hot kernel does."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | real_app.lavapipe_variables()
        self.environment["CUBECTL_COMPARE__CACHE"] = str(folder.with_name("checkouts"))
        script = f'exec ./app --no-tune --steps {STEPS} --rounds "$(cat rounds)"'
        # Each side needs a program of its own. A link to one file would be the same build.
        build = ["sh", "-c", f'test -e app || cp "{real_app.build("0.10").binary}" app']
        folder.mkdir()
        config = {
            "run": {"command": ["sh", "-c", script], "timer": "gpu"},
            "compare": {"build": build},
        }
        (folder / "cubectl.yaml").write_text(json.dumps(config))
        (folder / "notes").touch()
        self.set_rounds(ROUNDS)
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "base"]):
            subprocess.run(["git", *identity, *words], cwd=folder, check=True)
        subprocess.run(build, cwd=folder, check=True)
        # `compare` excuses noise where no file differs, and a real change has one that does.
        (folder / "notes").write_text("harmless")

    def set_rounds(self, rounds):
        (self.folder / "rounds").write_text(str(rounds))

    def cubectl(self, *words):
        command = [*CUBECTL, *words]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    def compare(self, rounds):
        self.set_rounds(rounds)
        return json.loads(self.cubectl("compare", "HEAD", "--json"))

    def record(self, name, rounds):
        self.set_rounds(rounds)
        self.cubectl("run", "--repeat", "5", "-o", name)
        return name

    def diff(self, base, new):
        return json.loads(self.cubectl("profile", "diff", base, new, "--json"))


def tell(what, diffs, since):
    hot = [next(k for k in diff["kernels"] if "Orbit" in k["name"])["change"] for diff in diffs]
    print(
        f"{what}: {dict(Counter(diff['gate'] for diff in diffs))} of {len(diffs)}; hot kernel "
        f"{statistics.median(hot):+.1%} ({min(hot):+.0%} to {max(hot):+.0%}); "
        f"{statistics.median(diff['new_runs'] for diff in diffs):g} runs a side; "
        f"reasons {dict(Counter(r['kind'] for d in diffs for r in d['ruling']['reasons'][:1]))}; "
        f"load average {os.getloadavg()[1]:.1f}; {time.monotonic() - since:.0f} s",
        flush=True,
    )


def run(scratch):
    project = Project(scratch / "project")
    # Each recording is made by itself. An unchanged one is the base of the two that follow it.
    since, usual, slow = time.monotonic(), [project.record("usual-0", ROUNDS)], []
    for number in range(1, math.ceil(40 * SHARE) + 1):
        if number % 2:
            slow.append((usual[-1], project.record(f"slow-{number}", 75)))
        usual.append(project.record(f"usual-{number}", ROUNDS))
    for what, pairs in (("unchanged", pairwise(usual)), ("1.5 times the rounds", slow)):
        tell(f"diff of separate recordings, {what}", [project.diff(*two) for two in pairs], since)
    with load():
        for what, rounds, count in (("unchanged", ROUNDS, 40), ("10% slower", MORE_ROUNDS, 10)):
            since = time.monotonic()
            diffs = [project.compare(rounds) for _ in range(math.ceil(count * SHARE))]
            tell(f"compare beside a load, {what}", diffs, since)
