"""Start-up against the imports, a summary against mawk, a diff and a report against a summary."""

import shutil
import sys

import numpy as np

from cubectl.profile.readers.text_log.durations import rust_duration
from tests.benchmarks.measure import measure, report
from tests.support import CUBECTL, RECORDINGS, find_oracle

LAUNCHES, KERNELS = 4_000_000, 120
# The script that people write: sums by name, without percentiles.
SUMS = r"""
/^\| [0-9]/ {
    time = $2 + 0
    if ($2 ~ /ms$/) time *= 1e6; else if ($2 ~ /ns$/) ; else if ($2 ~ /µs$/) time *= 1e3
    else time *= 1e9
    name = substr($0, index(substr($0, 3), "|") + 4)
    total[name] += time; count[name]++
}
END { for (name in total) print name, count[name], total[name] }
"""


def write_log(path):
    random = np.random.default_rng(1)
    names = [f"MatmulKernelNo{number} | f32 | CudaRuntime" for number in range(KERNELS)]
    kernels = random.integers(KERNELS, size=LAUNCHES)
    times = random.uniform(8, 15, KERNELS)[kernels] + random.normal(0, 0.2, LAUNCHES)
    with path.open("w") as log:
        for kernel, ns in zip(kernels.tolist(), np.exp(times).astype(int).tolist(), strict=True):
            log.write(f"| {rust_duration(ns):<10} | {names[kernel]}\n")


def write_names(folder, count=50_000, runs=5):
    random = np.random.default_rng(len(folder.name))
    folder.mkdir()
    for run in range(runs):
        times = np.exp(random.normal(10, 0.1, (3, count))).astype(int).tolist()
        lines = (f"| {ns}ns | Kernel{n} | f32\n" for row in times for n, ns in enumerate(row))
        (folder / f"{run}.log").write_text("".join(lines))


def many_names(scratch):
    base, new = scratch / "base", scratch / "new"
    for side in (base, new):
        write_names(side)
    profile = [*CUBECTL, "profile"]
    one, both = measure([*profile, "summary", base], [*profile, "diff", base, new], rounds=2)
    report("diff of 50,000 names, five runs a side", both, "one summary", one, 1)


def run(scratch):
    summary = [*CUBECTL, "profile", "summary"]
    imports = [sys.executable, "-c", "import typer, pydantic_settings, yaml"]
    small = [*summary, RECORDINGS / "0.10" / "everything.log"]
    peer, *ours = measure(
        imports, [*CUBECTL, "--help"], [*CUBECTL, "config", "show"], small, rounds=15
    )
    names, targets = ("--help", "config show", "summary of a small log"), (1.0, 1.4, 3)
    for name, cost, target in zip(names, ours, targets, strict=True):
        report(name, cost, "the imports", peer, target)

    log, tenfold, page = scratch / "large.log", scratch / "tenfold.log", scratch / "report.html"
    write_log(log)
    print(f"{LAUNCHES:,} launches of {KERNELS} kernels: {log.stat().st_size / 1e6:.0f} MB")
    diff, html = [*CUBECTL, "profile", "diff", log, log], [*CUBECTL, "report", log, "-o", page]
    one, peer, both, drawn = measure([*summary, log], [find_oracle("mawk"), SUMS, log], diff, html)
    report("summary", one, "mawk", peer, 0.5)
    report("diff", both, "one summary", one, 2.4)
    print(f"report: {drawn.seconds:.3f} s, {drawn.peak_mb:.0f} MB; {page.stat().st_size:,} bytes")

    with tenfold.open("wb") as target:
        for _ in range(10):
            with log.open("rb") as source:
                shutil.copyfileobj(source, target)
    ten, one = measure([*summary, tenfold], [*summary, log], rounds=2)
    report("summary, ten times the log", ten, "the first log", one, 11)
    many_names(scratch)
