"""Checks issue times, NVTX and windows on a GPU: `python -m tests.gpu.recording [PART]...`.

The costs are measured beside those of another checkout's probes, if --against names one. With
--record, `issued` and `step_window` write their part of tests/recordings/burn.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from cubectl.profile.readers import probe
from cubectl.profile.readers.probe_blocks import iter_blocks
from cubectl.workflow.recording.live import going_live
from tests import burn_runs, real_burn
from tests.gpu.parts import passes
from tests.support import CUBECTL, ROOT

SIZE = ["--layers", "2", "--width", "256", "--batch", "16", "--sequence", "128"]
BACKENDS = ("cuda", "vulkan")
# Prints the time and the host's nanoseconds for each launch, of batches of 200 for so many seconds.
LAUNCHER = """
import sys, time
from cubectl.probes.cuda_trial import Spinner
gpu = Spinner()
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    began = time.monotonic_ns()
    gpu.launch(0, 200)
    print(began, (time.monotonic_ns() - began) / 200)
    gpu.wait()
"""


def run(*command, folder=None, **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder or options.scratch,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{command}: {done.stderr[-2000:]}"
    return done.stdout


def items(path, kind, layout):
    with open(path, "rb") as stream:
        found = [block.items(layout) for block in iter_blocks(stream) if block.kind == kind]
    return np.concatenate([np.empty(0, layout), *found])


def repeats(folder):
    return json.loads((folder / "run.json").read_text())["repeats"]


@cache
def probe_variables(checkout, backend):
    """As that checkout's own code builds its probe."""
    code = f"import json, os; from cubectl.probes import {backend} as api\n"
    code += "print(json.dumps(api.prepare(os.environ)))"
    variables = json.loads(run(sys.executable, "-c", code, folder=checkout))
    return variables | {"CUBECTL_PROBE_FILE": str(options.scratch / "cost.probe")}


@contextmanager
def sides(backend):
    with going_live(options.scratch) as live:
        live.set_opening(0)
        now = probe_variables(ROOT, backend)
        other = {"other": probe_variables(options.against, backend)} if options.against else {}
        yield {"alone": {}, **other, "recorded": now, "outside": now | live.variables}


def in_turns(variables, rounds, measure):
    """Each side's figure in each round. Each round starts with another side."""
    figures, names = defaultdict(list), list(variables)
    for turn in range(rounds):
        for side in names[turn % len(names) :] + names[: turn % len(names)]:
            figures[side].append(measure(variables[side]))
    for side in names:
        ratio = median(np.divide(figures[side], figures["alone"]))
        each = " ".join(f"{figure:.0f}" for figure in figures[side])
        print(f"  {side}: {median(figures[side]):.0f}, {ratio:.4f} of alone in its round ({each})")


def launch_cost():
    """The host's nanoseconds for a CUDA launch."""

    def measure(variables):
        lines = run(sys.executable, "-c", LAUNCHER, 0.4, **variables).splitlines()
        return median(float(line.split()[1]) for line in lines)

    with sides("cuda") as variables:
        in_turns(variables, 4, measure)


def launch_window():
    """A window in a loop of launches, against the program's own clock."""
    flags = "--skip", "1500ms", "--for", "500ms", "-o", "loop"
    printed = run(*CUBECTL, "run", *flags, "--", sys.executable, "-c", LAUNCHER, 3)
    batches = np.array([line.split() for line in printed.splitlines() if line[:9].isdigit()], float)
    [repeat] = repeats(options.scratch / "loop")
    launches = items(options.scratch / "loop/run-1.probe", probe.Kind.LAUNCH, probe.ISSUED_LAUNCH)
    first, last = launches["issued"].min(), launches["issued"].max()
    began, took = batches.T
    inside = began[(began > first) & (began < last)]
    found = ((launches["issued"] >= inside[0]) & (launches["issued"] < inside[-1])).sum()
    print(f"  {(last - first) / 1e6:.0f} ms, {found} of {200 * (len(inside) - 1)} launches")
    parts = {"before": began < first, "in": np.isin(began, inside), "after": began > last + 1e8}
    print("  ns a launch:", *(f"{name} {np.median(took[at]):.0f}" for name, at in parts.items()))
    assert (repeat["ended"], repeat["losses"]) == (True, [])
    assert found == 200 * (len(inside) - 1)
    assert (launches["end"] > 0).all()


def kineto_work(path):
    """By a range's name, how many kernels and copies were issued in it, by how many calls."""
    events = json.loads(path.read_text())["traceEvents"]

    def of(*kinds):
        return [event for event in events if event.get("cat") in kinds]

    calls = {call["args"]["correlation"]: call["ts"] for call in of("cuda_runtime", "cuda_driver")}
    ranges = [(one["name"], one["ts"], one["ts"] + one["dur"]) for one in of("user_annotation")]
    work = of("kernel", "gpu_memcpy", "gpu_memset")
    return tally(ranges, [(calls[one["args"]["correlation"]], one["ts"]) for one in work], 1000)


def tally(ranges, work, unit_ns):
    by_name = defaultdict(list)
    for name, start, end in ranges:
        by_name[name] += [(issued, began) for issued, began in work if start <= issued <= end]
    leads = {name: median(b - a for a, b in found) * unit_ns for name, found in by_name.items()}
    print("  from issue to start, µs:", *(f"{name} {ns / 1000:.1f}" for name, ns in leads.items()))
    return {name: (len(found), len(dict(found))) for name, found in by_name.items()}


def pytorch():
    """The work in each NVTX range, by its issue time, beside PyTorch's profiler."""
    program = sys.executable, ROOT / "tests" / "gpu" / "torch_ranges.py"
    with ThreadPoolExecutor() as pool:
        pool.submit(run, *program, "kineto.json")
        own = json.loads(run(*CUBECTL, "run", "-o", "torch", "--", *program).splitlines()[0])
    path = options.scratch / "torch" / "run-1.probe"
    with path.open("rb") as stream:
        blocks = [block for block in iter_blocks(stream) if block.kind == probe.Kind.NAME]
    names = {block.items(probe.NAME)["id"][0]: block.text(probe.NAME.itemsize) for block in blocks}
    known = {name for name, *_ in own}
    ranges = [
        one for one in items(path, probe.Kind.RANGE, probe.RANGE) if names[one["name"]] in known
    ]
    for one, (name, thread, before, after) in zip(ranges, own, strict=True):
        assert (names[one["name"]], one["thread"]) == (name, thread)
        assert before < one["start"] < one["end"] < after
    launches = items(path, probe.Kind.LAUNCH, probe.ISSUED_LAUNCH)
    copies = items(path, probe.Kind.COPY, probe.ISSUED_COPY)
    work = [(int(one["issued"]), int(one["start"])) for one in (*launches, *copies)]
    print(
        f"  {len(ranges)} ranges, {len(work)} launches and copies; losses:",
        repeats(path.parent)[0]["losses"],
    )
    print("  copies by kind and flags:", Counter(copies[["kind", "flags"]].tolist()))
    print("  unissued:", (launches["issued"] == 0).sum(), (copies["issued"] == 0).sum())
    ours = tally([(names[one["name"]], one["start"], one["end"]) for one in ranges], work, 1)
    theirs = kineto_work(options.scratch / "kineto.json")
    print(f"  ours {ours}\n  theirs {theirs}")
    assert ours == theirs
    assert all(issued for issued, _ in work)
    assert {*launches["setting"][:, -1], *copies["thread"]} == {own[0][1]}


@cache
def trainer(backend):
    """A folder in which Burn's kernels are compiled."""
    folder = options.scratch / backend
    folder.mkdir()
    (folder / "Cargo.toml").touch()
    (folder / "cubecl.toml").write_text(burn_runs.CACHED)
    (folder / "cubectl.yaml").write_text("cubecl: 0.11.3\n")
    (folder / "burn_app").symlink_to((options.program or real_burn.build()).absolute())
    command = "run", "--warmup-runs", 1, "--", "./burn_app", *SIZE, "--steps", 4, "--read-back"
    run(*CUBECTL, *command, folder=folder, BURN_DEVICE=backend)
    return folder


def burn(backend, *command, **variables):
    return run(*command, folder=trainer(backend), BURN_DEVICE=backend, **variables)


def step_cost():
    """Burn's median step in microseconds."""
    for backend in BACKENDS:

        def measure(variables, backend=backend):
            output = burn(backend, "./burn_app", *SIZE, "--steps", 60, **variables)
            return median(burn_runs.own_clock(output)[10:]) / 1000

        print(f" {backend}", flush=True)
        with sides(backend) as variables:
            in_turns(variables, options.rounds, measure)


def launches_between_reads(path):
    issued = items(path, probe.Kind.LAUNCH, probe.ISSUED_LAUNCH)["issued"]
    copies = items(path, probe.Kind.COPY, probe.ISSUED_COPY)
    reads = np.sort(copies["issued"][copies["kind"] == 2])
    assert issued.all() and copies["issued"].all()  # noqa: PT018
    return Counter(np.diff(np.searchsorted(np.sort(issued), reads, "right")).tolist())


def step_window():
    """A window in Burn's training has the steps and the names of a whole run."""
    for backend in BACKENDS:
        program, folder = ("--", "./burn_app", *SIZE, "--steps"), trainer(backend)
        burn(backend, *CUBECTL, "run", "-o", "whole", *program, 20)
        flags = "--skip", "3s", "--for", "1s", "--then", "stop"
        burn(backend, *CUBECTL, "run", "-o", "window", *flags, *program, 100_000)
        whole, window = (
            launches_between_reads(folder / name / "run-1.probe") for name in ("whole", "window")
        )
        [repeat] = repeats(folder / "window")
        if options.record:
            burn_runs.keep_run(folder / "window", options.record / f"{backend}-window", folder)
        print(f"  {backend}: launches in a step, whole {whole}, window {window}")
        assert (repeat["ended"], repeat["losses"], "kernels" in repeat["files"]) == (True, [], True)
        assert set(window) == {whole.most_common(1)[0][0]}


def issued():
    """Runs with planted faults, as recordings."""
    for backend in BACKENDS:
        for name in ("clean", "host_stall", "read_back"):
            program = "./burn_app", *SIZE, "--steps", 30, *burn_runs.knobs(name, 20)
            output = burn(backend, *CUBECTL, "run", "-o", name, "--", *program)
            folder = trainer(backend)
            assert [(one["files"].get("log"), one["losses"]) for one in repeats(folder / name)] == [
                (None, [])
            ]
            if options.record:
                target = options.record / f"{backend}-issued-{name}"
                burn_runs.keep_run(folder / name, target, folder)
                steps = [line for line in output.splitlines(True) if line.startswith("step ")]
                (target / "output.txt").write_text("".join(steps))


WITH_BURN = [issued, step_window, step_cost]
PARTS = {part.__name__: part for part in [pytorch, launch_window, launch_cost, *WITH_BURN]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    recordings = ROOT / "tests" / "recordings" / "burn"
    parser.add_argument("--record", nargs="?", type=Path, const=recordings, metavar="DIR")
    parser.add_argument("--program", type=Path, help="a built tests/burn_app")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    parts = [PARTS[name] for name in options.parts or PARTS]
    with TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        with ThreadPoolExecutor() as pool:  # What only compiles goes side by side.
            for backend in BACKENDS:
                for checkout in filter(None, [ROOT, options.against]):
                    pool.submit(probe_variables, checkout, backend)
                if set(parts) & set(WITH_BURN):
                    pool.submit(trainer, backend)
        failed = [part.__name__ for part in parts if not passes(part)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
