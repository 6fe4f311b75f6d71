"""Checks the Vulkan layer on a GPU: `python -m tests.gpu.vulkan [--record] [PART]...`.

Each part prints its figures, and fails if the layer is wrong. With --record, the parts also write
tests/recordings/counted. For a machine without the oracles, `--prepare DIR` builds the programs and
counts on lavapipe, and `--prepared DIR` takes them from there.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from cubectl.probes import vulkan
from cubectl.profile.work.document import read_counts
from cubectl.profile.work.model import Work
from tests import burn_runs, real_app, real_burn
from tests.gpu.parts import passes
from tests.support import CUBECTL, RECORDINGS
from tests.vulkan.kernels import CASES, TRIPS, cooperative_matmul
from tests.vulkan.support import Outcome, build_client, compile_glsl, write_script

SIZE = ["--layers", 2, "--width", 256, "--batch", 16, "--sequence", 128]
ON_GPU = CASES | {"cooperative matrices": cooperative_matmul(16, subgroup_size=32)}
BUILDS = {
    "burn": real_burn.build,
    "tuned": lambda: real_burn.build("0.22", "autotune"),
    "cubecl_app": lambda: real_app.build("0.10").binary,
}
APP = ["--no-tune", "--steps", 2]


class Project:
    """A folder in which one program runs, with CubeCL's caches to itself."""

    def __init__(self, name, program, config=burn_runs.CACHED, variables=None):
        self.folder, self.program = options.scratch / name, f"./{program}"
        self.folder.mkdir()
        (self.folder / "Cargo.toml").touch()
        (self.folder / program).symlink_to(options.prepared / program)
        is_burn = program in ("burn", "tuned")
        (self.folder / "cubecl.toml").write_text(config if is_burn else "")
        (self.folder / "cubectl.yaml").write_text(f"cubecl: {'0.11.3' if is_burn else '0.10.0'}\n")
        self.environment = os.environ | {"BURN_DEVICE": "vulkan"} | (variables or {})

    def run(self, *command, variables=None, check=True):
        words, environment = list(map(str, command)), self.environment | (variables or {})
        done = subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert not (check and done.returncode), f"{words}: {done.stderr[-2000:]}"
        return done.stdout

    def show(self, *arguments):
        print(self.run(*CUBECTL, *arguments, check=False))

    def json(self, *arguments):
        return json.loads(self.run(*CUBECTL, *arguments, "--json", check=False))

    def record(self, name, flags, *arguments):
        return self.run(*CUBECTL, "run", *flags, "-o", name, "--", self.program, *arguments)

    def count(self, name, *arguments):
        self.record(name, ["--count"], *arguments)
        return self.folder / name / "run-1.counts.json"

    def keep(self, run, as_name):
        if options.record:
            burn_runs.keep_run(self.folder / run, options.record / as_name, self.folder)


def count_case(project, number, case):
    """The client's scripts name their files from the working directory."""
    with chdir(project.folder):
        script = write_script(case.script(options.prepared / f"case-{number}.spv"))
    return project.count(f"case-{number}", script)


def prepare():
    folder, lavapipe = options.prepared, real_app.lavapipe_variables()
    folder.mkdir(exist_ok=True)
    for name, build in BUILDS.items():
        if not (folder / name).exists():
            shutil.copy(build(), folder / name)
    build_client(folder)
    client = Project("client-on-lavapipe", "client", variables=lavapipe)
    with chdir(folder):
        compile_glsl(TRIPS).rename("trips.spv")
        for number, case in enumerate(ON_GPU.values()):
            case.compile().rename(f"case-{number}.spv")
    for number, case in enumerate(CASES.values()):
        shutil.copy(count_case(client, number, case), folder / f"case-{number}.json")
    app = Project("app-on-lavapipe", "cubecl_app", variables=lavapipe)
    shutil.copy(app.count("counted", *APP), folder / "cubecl_app.json")


@cache
def burn():
    project = Project("burn", "burn")
    project.run(project.program, *SIZE, "--steps", 8)
    return project


def closed_forms():
    """Counts beside closed forms, and beside lavapipe's for the same module."""
    client = Project("client", "client")
    for number, (name, case) in enumerate(ON_GPU.items()):
        [variant] = read_counts(count_case(client, number, case)).variants
        assert variant.total._replace(instructions=0) == Work(launches=1, **case.work), name
        result = np.fromfile(client.folder / "c", np.float32)[: len(case.result)]
        assert np.allclose(result, case.result), name
        if name in CASES:
            [same] = read_counts(options.prepared / f"case-{number}.json").variants
            assert variant.total == same.total, name
    print(f"  {len(ON_GPU)} kernels equal their closed forms, and {len(CASES)} lavapipe's counts")


def same_counts():
    """cubecl_app's counts beside lavapipe's. CubeCL may write another module for each device."""
    paths = [
        Project("app", "cubecl_app").count("counted", *APP),
        options.prepared / "cubecl_app.json",
    ]
    ours, theirs = (json.loads(path.read_text())["variants"] for path in paths)
    pairs = list(zip(ours, theirs, strict=True))
    same = sum(one["code_hash"] == other["code_hash"] for one, other in pairs)
    equal = sum(one["shapes"] == other["shapes"] for one, other in pairs)
    print(f"  of {len(pairs)} kernels, {same} have the same module and {equal} the same counts")
    for one, other in pairs:
        [work], [peer] = ([shape["work"] for shape in side["shapes"]] for side in (one, other))
        assert work == peer or one["code_hash"] != other["code_hash"]
        assert all(work.get(key) == peer.get(key) for key in ("flops", "bytes_written"))


def queues():
    """Two queues at once, with command buffers that are secondary, simultaneous and reused."""
    client = Project("queues", "client")
    with chdir(client.folder):
        script = write_script(f"""device modern 2; kernel 0 {options.prepared}/trips.spv main module
            begin 4 simultaneous; bind 0 1000; dispatch 64 1 1; end
            begin 5 again; bind 0 10; dispatch 64 1 1; end
            begin 0 simultaneous; execute 4 4; end; begin 1 again; execute 5; end; print-clock
            repeat 20; submit 0 00 plain; submit 1 1 second; wait; done; print-clock; destroy""")
    records = client.folder / "records"
    variables = vulkan.prepare(os.environ) | {"CUBECTL_PROBE_FILE": str(records)}
    before, after = map(int, client.run(client.program, script, variables=variables).split())
    trace = Outcome(records, [], "").trace
    streams = trace.setups["stream"][trace.setup_ids]
    times = [np.median(trace.durations_ns[streams == stream]) for stream in (0, 1)]
    print(
        f"  {times[0]:.0f} ns for 1,000 rounds and {times[1]:.0f} ns for 10; step {trace.step_ns}"
    )
    assert (Counter(streams.tolist()), trace.notes) == ({0: 80, 1: 20}, ())
    assert before < trace.starts_ns.min() < (trace.starts_ns + trace.durations_ns).max() < after
    [variant] = read_counts(client.count("counted", script)).variants
    assert variant.total.atomics == 256 * (80 * 1000 + 20 * 10)


def launches():
    """Burn's launches beside CubeCL's own count, in the same run."""
    project = Project("logged", "burn", burn_runs.MINIMAL)
    project.record("run", ["--timer", "gpu"], *SIZE, "--steps", 12)
    log = (project.folder / "minimal.log").read_text()
    logged = Counter(re.findall(r"(?m)^Executing .*_([0-9a-f]{8})$", log))
    kernels = project.json("profile", "summary", "run", "--group-by", "variant")["kernels"]
    assert {kernel["name"][-8:]: kernel["launches"] for kernel in kernels} == logged
    print(f"  {logged.total()} launches of {len(logged)} variants under both")


def knob():
    """What the gate says of cubecl_app's slow knob."""
    project = Project("knob", "cubecl_app")
    project.run(project.program)  # Autotunes.
    for name, flags in {"base": [], "slow": ["--slow"]}.items():
        project.record(name, ["--timer", "gpu", "--repeat", 5], *flags)
    project.show("profile", "diff", "base", "slow")
    kernels = project.json("profile", "diff", "base", "slow")["kernels"]
    assert [one["name"] for one in kernels if one["verdict"] == "slower"] == ["Orbit | f32"]


def rates():
    """Burn's training, counted three times and timed."""
    project = burn()
    project.record("thrice", ["--count", "--repeat", 3], *SIZE, "--steps", 4)
    assert project.json("profile", "work", "thrice")["unrepeatable"] == []
    project.record("both", ["--count", "--timer", "gpu"], *SIZE, "--steps", 4)
    project.show("profile", "work", "both", "--group-by", "base")
    project.keep("both", "burn")


def matmul():
    """Burn's tuned matmul beside 2·M·N·K, and as a share of the peaks that CubeCL measured."""
    project, side, steps = Project("matmul", "tuned", ""), 4096, 5
    project.run(project.program, "--matmul", side, "--steps", 1)  # Calibrates and autotunes.
    project.record("run", ["--count", "--timer", "gpu"], "--matmul", side, "--steps", steps)
    project.show("profile", "work", "run", "--group-by", "base")
    project.keep("run", "matmul")
    work = project.json("profile", "work", "run")
    print(f"  {work['total']['flops'] / (steps * 2 * side**3):.4f} of 2·M·N·K; {work['peaks']}")
    assert 1 <= work["total"]["flops"] / (steps * 2 * side**3) < 1.01
    assert all(0 < work["kernels"][0][key] < 1 for key in ("gflops_share", "gb_per_s_share"))


def overhead():
    """Burn's step under the timer. The sides take turns, and each starts equally often."""
    project = burn()
    timed = vulkan.prepare(os.environ) | {"CUBECTL_PROBE_FILE": str(options.scratch / "timed")}
    steps = {"alone": [], "timed": []}
    for turn in range(options.rounds):
        for side in list(steps)[:: -1 if turn % 2 else 1]:
            variables = timed if side == "timed" else None
            output = project.run(project.program, *SIZE, "--steps", 120, variables=variables)
            steps[side].append(median(map(int, re.findall(r"took (\d+) ns", output)[10:])) / 1e6)
    for side, times in steps.items():
        print(f"  {side}: {median(times):.2f} ms a step ({' '.join(f'{t:.2f}' for t in times)})")
    print(f"  ratio {median(steps['timed']) / median(steps['alone']):.3f} (target 1.08)")


UNTIMED = [closed_forms, same_counts, launches]
PARTS = [*UNTIMED, queues, knob, rates, matmul, overhead]


def main():
    if options.prepare or not options.prepared:
        options.prepared = (options.prepare or options.scratch / "prepared").absolute()
        prepare()
    if options.prepare:
        return []
    options.prepared = options.prepared.absolute()
    parts = [part for part in PARTS if part.__name__ in options.parts or not options.parts]
    with ThreadPoolExecutor() as pool:
        pool.submit(burn) if {rates, overhead}.intersection(parts) else None
        early = {part: pool.submit(passes, part) for part in parts if part in UNTIMED}
    results = {part: early[part].result() if part in early else passes(part) for part in parts}
    return [part.__name__ for part, has_passed in results.items() if not has_passed]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    parser.add_argument("--record", nargs="?", type=Path, const=RECORDINGS / "counted")
    parser.add_argument("--prepare", type=Path, metavar="DIR")
    parser.add_argument("--prepared", type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    if unknown := set(options.parts) - {part.__name__ for part in PARTS}:
        parser.error(f"no such part: {', '.join(unknown)}")
    with TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        failed = main()
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
