"""Measures the CUDA probe on a GPU: `python -m tests.gpu.cuda [--record] [PART]...`.

It needs PyTorch and Nsight Compute as peers. Each part prints its figures, and fails if the probe
is wrong. With --record, the parts also write tests/recordings/cuda.
"""

import argparse
import csv
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cubectl.probes import cuda
from cubectl.profile.readers.dispatch import read_launches
from tests import real_app, real_burn
from tests.gpu.parts import passes
from tests.support import CUBECTL, RECORDINGS, ROOT

SIZE = ["--layers", 2, "--width", 256, "--batch", 16, "--sequence", 128]
CACHED = "[compilation]\ncache = true\n"
PLANTED = ["--lines", "--no-tune"]
BUILDS = {
    "burn-0.22": lambda: real_burn.build("0.22"),
    "burn-0.23": lambda: real_burn.build("0.23"),
    "cubecl_app": lambda: (
        real_app.build(
            "cuda-0.10-debug",
            cargo_flags=["--no-default-features", "--features", "cuda"],
            variables={"CUBECL_DEBUG": "1", "CUDARC_CUDA_VERSION": "13000"},
        ).binary
    ),
}
RELEASES = {"burn-0.22": "0.11.3", "burn-0.23": "0.12.0-pre.1", "cubecl_app": "0.10.0"}


class Project:
    """A folder in which one program runs, with CubeCL's caches to itself."""

    def __init__(self, program, config=""):
        self.folder = options.scratch / program
        shutil.copytree(real_app.SOURCE / "src", self.folder / "src")
        (self.folder / "Cargo.toml").touch()
        (self.folder / "cubecl.toml").write_text(config)
        (self.folder / "cubectl.yaml").write_text(f"cubecl: {RELEASES[program]}\n")
        self.program = f"./{program}"
        built = options.programs / program if options.programs else BUILDS[program]()
        (self.folder / program).symlink_to(built.absolute())

    def run(self, *command, variables=None, check=True):
        environment = os.environ | {"BURN_DEVICE": "cuda"} | (variables or {})
        words = list(map(str, command))
        done = subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert not (check and done.returncode), f"{words}: {done.stderr[-2000:]}"
        return done

    def cubectl(self, *arguments, check=True):
        return self.run(*CUBECTL, *arguments, check=check)

    def json(self, *arguments):
        return json.loads(self.cubectl(*arguments, "--json", check=False).stdout)

    def record(self, name, flags, *arguments):
        return self.cubectl("run", *flags, "-o", name, "--", self.program, *arguments)

    def probed(self, name, *command, check=True):
        """The trace and the output of a command under the probe alone."""
        path = self.folder / name
        variables = cuda.prepare(os.environ) | {"CUBECTL_PROBE_FILE": str(path)}
        done = self.run(*command, variables=variables, check=check)
        with path.open("rb") as stream:
            return read_launches(stream), done.stdout

    def keep(self, run, as_name, **extra_files):
        """A run as a recording, without this machine's paths."""
        if not options.record:
            return
        target = options.record / as_name
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(self.folder / run, target)
        record = json.loads((target / "run.json").read_text())
        record |= {"settings": {}, "commit": None, "dirty": False, "warm_up": None}
        record["variables"].pop("CUBECL_ENVIRONMENT", None)
        record["machine"].pop("hostname", None)
        (target / "warm-up.txt").unlink(missing_ok=True)
        (target / "run.json").write_text(json.dumps(record, indent=2) + "\n")
        for path in [*target.glob("*.probe"), *target.glob("*.samples.json")]:
            Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
            path.unlink()
        for name, text in extra_files.items():
            (target / f"{name}.txt").write_text(text)


@cache
def trainer(program):
    project = Project(program, CACHED)
    project.run(project.program, *SIZE, "--steps", 8)
    return project


def burn():
    return trainer("burn-0.22")


@cache
def app():
    return Project("cubecl_app")


def step_ms(output):
    return median(map(int, re.findall(r"took (\d+) ns", output)[10:])) / 1e6


def spinning(code):
    prelude = "import os, resource, time\nfrom cubectl.probes.cuda_trial import Spinner\n"
    return [sys.executable, "-c", f"{prelude}gpu = Spinner()\n{code}"]


def beside_alone(project, what, variables, rounds, target):
    """Takes turns, and starts with each side equally often."""
    command = [project.program, *SIZE, "--steps", 120]
    steps = {"alone": [], what: []}
    for turn in range(rounds):
        for side in list(steps)[:: -1 if turn % 2 else 1]:
            done = project.run(*command, variables=variables if side == what else None)
            steps[side].append(step_ms(done.stdout))
    for side, times in steps.items():
        print(f"  {side}: {median(times):.2f} ms a step ({' '.join(f'{t:.2f}' for t in times)})")
    print(f"  ratio {median(steps[what]) / median(steps['alone']):.3f} (target {target})")


def overhead():
    """Burn's step under the timer."""
    variables = cuda.prepare(os.environ) | {"CUBECTL_PROBE_FILE": str(options.scratch / "timed")}
    beside_alone(burn(), "timed", variables, options.rounds, 1.03)


def pytorch():
    """Counts and medians beside PyTorch's profiler, with a graph's replays."""
    command = [sys.executable, ROOT / "tests" / "gpu" / "torch_program.py"]
    ours, _ = app().probed("torch.probe", *command)
    app().run(*command, "kineto.json")
    theirs = defaultdict(list)
    for event in json.loads((app().folder / "kineto.json").read_text())["traceEvents"]:
        if event.get("cat") == "kernel":
            theirs[event["name"]].append(event["dur"] * 1000)
    mine = {v.logged: ours.durations_ns[ours.variant_ids == n] for n, v in enumerate(ours.variants)}
    assert {k: len(times) for k, times in mine.items()} == {k: len(t) for k, t in theirs.items()}
    print(f"  {len(ours.durations_ns)} launches of {len(mine)} kernels under both")
    medians = [(median(mine[name]), median(t)) for name, t in theirs.items() if len(t) > 10]
    print("  medians in ns, ours/theirs:", *(f"{a:.0f}/{b:.0f}" for a, b in medians))
    assert all(abs(a - b) <= max(100, 0.05 * b) for a, b in medians)


def counts():
    """Burn's launches beside CubeCL's own count, in the same run."""
    project, log = burn(), burn().folder / "minimal.log"
    minimal = f'[profiling]\nlogger = {{ level = "minimal", file = "{log.name}" }}\n'
    (project.folder / "cubecl.toml").write_text(CACHED + minimal)
    try:
        done = project.record("counted", ["--timer", "gpu"], *SIZE, "--steps", 12)
    finally:
        (project.folder / "cubecl.toml").write_text(CACHED)
    logged = Counter(re.findall(r"(?m)^Executing .*_([0-9a-f]{8})$", log.read_text()))
    kernels = project.json("profile", "summary", "counted", "--group-by", "variant")["kernels"]
    assert {kernel["name"][-8:]: kernel["launches"] for kernel in kernels} == logged
    print(f"  {logged.total()} launches of {len(logged)} variants under both")
    steps = "".join(re.findall(r"(?m)^step .*\n", done.stdout))
    tally = "".join(f"{name} {count}\n" for name, count in sorted(logged.items()))
    project.keep("counted", "burn", steps=steps, logged_launches=tally)


def knob():
    """What the gate says of cubecl_app's slow knob."""
    project = app()
    project.run(project.program)  # Autotunes.
    for name, flags in {"base": [], "slow": ["--slow"]}.items():
        project.record(name, ["--timer", "gpu", "--repeat", 5], *flags)
        project.keep(name, name)
    kernels = project.json("profile", "diff", "base", "slow")["kernels"]
    print(project.cubectl("profile", "diff", "base", "slow", check=False).stdout)
    assert [kernel["name"] for kernel in kernels if kernel["verdict"] == "slower"] == [
        "Orbit | f32"
    ]


def children():
    """Four processes at once."""
    script = " ".join([f"{app().program} --no-tune --steps 500 &"] * 4) + " wait"
    trace, _ = app().probed("children.probe", "sh", "-c", script)
    launches = Counter(trace.setups["process"][trace.setup_ids].tolist())
    print(f"  launches by process: {list(launches.values())}")
    assert (list(launches.values()), trace.notes) == ([2000] * 4, ())


def kill():
    """What SIGKILL loses, with short kernels and with a long one always running."""
    for takes_ns in (10_000, 20_000_000):
        code = (
            f"end = time.time() + 2\nwhile time.time() < end:\n"
            f" gpu.launch({takes_ns}); time.sleep({takes_ns * 0.98e-9})\n"
            "print(time.monotonic_ns(), flush=True); os.kill(os.getpid(), 9)"
        )
        trace, killed = app().probed(f"kill-{takes_ns}.probe", *spinning(code), check=False)
        lost = (int(killed) - trace.starts_ns[-1]) / 1e9
        print(f"  kernels of {takes_ns} ns: the last {lost:.2f} s are lost")
        assert lost < 1
        assert trace.incomplete


def memory():
    """The program's peak memory after each million launches."""
    code = (
        "for _ in range(3):\n gpu.launch(0, 1_000_000); gpu.wait()\n"
        " print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"
    )
    trace, printed = app().probed("millions.probe", *spinning(code))
    peaks = list(map(int, printed.split()))
    print(f"  MiB: {peaks}")
    assert (len(trace.durations_ns), trace.notes) == (3_000_000, ())
    assert peaks[-1] - peaks[0] <= 4


def ncu_shares(project):
    """For each kernel, the share of its three largest lines."""
    ncu = [
        "ncu",
        "--section",
        "SourceCounters",
        "--clock-control",
        "none",
        "-k",
        "regex:crunch|chase",
    ]
    # The same C++ as cubectl has CubeCL compile.
    variables = {"CUBECL_DEBUG_LOG": "ncu.log"} | cuda.keeping_lines(os.environ)
    command = [project.program, *PLANTED, "--steps", 1]
    project.run(*ncu, "-f", "-o", "planted", *command, variables=variables)
    page = ["--page", "source", "--csv", "--print-source", "cuda,sass"]
    samples = defaultdict(Counter)
    for row in csv.reader(project.run("ncu", "-i", "planted.ncu-rep", *page).stdout.splitlines()):
        if row[0] == "File Path":
            file = Path(row[1]).name
        elif row[0] == "Function Name":
            kernel = row[1].partition("_")[0].capitalize()
        elif row[0] == "Line No":
            column = row.index("# Samples")
        elif row[0].isdigit():
            line = "(generated code):0" if file == "default_program" else f"{file}:{row[0]}"
            samples[kernel][line] += int(row[column])
    return {
        kernel: {line: count / lines.total() for line, count in lines.most_common(3)}
        for kernel, lines in samples.items()
    }


def planted():
    """The planted lines beside Nsight Compute."""
    project, peer = app(), ncu_shares(app())
    for name, flags in {"sampled": [], "sampled-slow": ["--slow"]}.items():
        project.record(name, ["--sample", "--repeat", 2], *PLANTED, *flags)
        project.keep(name, name, **({} if flags else {"ncu": json.dumps(peer, indent=2) + "\n"}))
    print(project.cubectl("profile", "lines", "sampled").stdout)
    differences = []
    for kernel, theirs in peer.items():
        lines = project.json("profile", "lines", "sampled", "--match", kernel)["lines"]
        ours = {f"{Path(line['file']).name}:{line['line']}": line["share"] for line in lines}
        for line, share in theirs.items():
            print(f"  {kernel} {line}: {ours.get(line, 0):.1%}, ncu {share:.1%}")
            differences.append(abs(ours.get(line, 0) - share))
    assert max(differences) <= 0.05


def saturated():
    """Sampling that overflows CUPTI's buffer, beside a short run of the same kernels."""
    shares = {}
    for name, steps in {"brief": 20, "busy": 6000}.items():
        said = app().record(name, ["--sample"], *PLANTED, "--steps", steps).stderr
        report = app().json("profile", "lines", name)
        shares[name] = {(line["file"], line["line"]): line["share"] for line in report["lines"]}
        took = json.loads((app().folder / name / "run.json").read_text())["repeats"][0]["wall_ns"]
        print(f"  {name}: {report['total']:,} samples in {took / 1e9:.1f} s\n{said}")
    for place, share in list(shares["brief"].items())[:5]:
        print(f"  {place}: {share:.1%} brief, {shares['busy'][place]:.1%} busy")
    assert next(iter(shares["busy"])) == next(iter(shares["brief"]))


def sampled_burn(program, name=None):
    project = trainer(program)
    done = project.record("sampled", ["--sample"], *SIZE, "--steps", 60)
    last_run = done.stdout.rpartition("step 1 ")[2]
    print(f"  under run --sample: {step_ms(last_run):.2f} ms a step\n{done.stderr}")
    print(project.cubectl("profile", "lines", "sampled").stdout)
    if name:
        project.keep("sampled", name)
    variables = cuda.prepare(os.environ) | cuda.sampling_variables(options.scratch)
    variables["CUBECTL_PROBE_FILE"] = str(options.scratch / f"{program}.probe")
    beside_alone(project, "sampled", variables, 2, 2)


def generated():
    """Burn 0.22, whose lines are of CUDA C++."""
    sampled_burn("burn-0.22")


def rust():
    """Burn 0.23, whose lines are in its own crates."""
    sampled_burn("burn-0.23", "burn-0.23-sampled")


def ncu():
    """Nsight Compute's time for the launches of one steady step."""
    project = burn()
    trace, _ = project.probed("two.probe", project.program, *SIZE, "--steps", 2)
    before, _ = project.probed("one.probe", project.program, *SIZE, "--steps", 1)
    skipped = len(before.durations_ns)
    flags = ["--section", "SourceCounters", "--clock-control", "none", "--launch-skip", skipped]
    done = project.run("ncu", *flags, "-f", "-o", "burn", project.program, *SIZE, "--steps", 2)
    [took] = re.findall(r"step 2 took (\d+)", done.stdout)
    print(f"  {int(took) / 1e9:.1f} s for {len(trace.durations_ns) - skipped} launches")


def doctor():
    """Real trials of the timer and of sampling."""
    (app().folder / "sample.yaml").write_text("run: {timer: gpu, sample: true}\n")
    print(app().cubectl("doctor", "--config", "sample.yaml").stdout)


PARTS = [doctor, overhead, pytorch, counts, knob, children, kill, memory]
PARTS += [planted, saturated, generated, rust, ncu]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    parser.add_argument("--record", nargs="?", type=Path, const=RECORDINGS / "cuda", metavar="DIR")
    parser.add_argument("--programs", type=Path, help=f"holds built {', '.join(BUILDS)}")
    parser.add_argument("--rounds", type=int, default=14)
    options = parser.parse_args()
    parts = [{part.__name__: part for part in PARTS}[name] for name in options.parts] or PARTS
    with TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        # Burn's kernels compile side by side, before anything is timed.
        programs = {"burn-0.22": {overhead, counts, generated, ncu}, "burn-0.23": {rust}}
        with ThreadPoolExecutor() as pool:
            for program in (name for name, users in programs.items() if users.intersection(parts)):
                pool.submit(trainer, program)
        failed = [part.__name__ for part in parts if not passes(part)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
