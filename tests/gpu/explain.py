"""`explain` against real gains: `python -m tests.gpu.explain [MISTAKE]...`.

Each mistake of tests/burn_jobs is run alone, with it and mended, and then recorded. --keep leaves
the runs and their measured steps in a folder, which --score reads again with no GPU.
"""

import argparse
import json
import shutil
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from tests import burn_runs, real_jobs
from tests.gpu.origins import JOBS, Job
from tests.support import CUBECTL

MEASURED = "measured.json"


def mean_step_ns(output):
    times = burn_runs.own_clock(output)
    return round(mean(times[len(times) // 4 :]))


def measure(program, backend, mistakes, rounds, kept):
    """What is measured is saved as it comes, since a GPU may be lent for a fixed time."""
    with TemporaryDirectory() as scratch:

        def job_of(name, flags):
            (folder := Path(scratch, "-".join([name, *(flag[2:] for flag in flags)]))).mkdir()
            return Job(folder, program, backend, [name, *JOBS[name].split(), *flags])

        jobs, pairs, times = {}, {}, defaultdict(lambda: defaultdict(list))
        for mistake in mistakes:
            name, mended = real_jobs.MISTAKES[mistake]
            for flags in (mended, [f"--{mistake}"], []):
                if (label := "-".join([name, *(flag[2:] for flag in flags)])) not in jobs:
                    jobs[label] = job_of(name, flags)
                pairs.setdefault(mistake, []).append(label)

        def warm(label):
            """Compiles and tunes what the plain job has not."""
            if (plain := label.partition("-")[0]) != label:
                shutil.copytree(jobs[plain].folder / "target", jobs[label].folder / "target")
            jobs[label].run("alone")

        for are_plain in (True, False):
            with ThreadPoolExecutor(len(jobs)) as pool:
                list(pool.map(warm, [label for label in jobs if (label in JOBS) == are_plain]))
        for ways in [("alone", "origins"), *[("alone",)] * (rounds - 1)]:
            for (label, job), way in product(jobs.items(), ways):
                times[label][way].append(mean_step_ns(job.run(way)))
                if way == "origins":
                    shutil.copytree(job.folder / way, kept / label)
                (kept / MEASURED).write_text(json.dumps({"times": times, "pairs": pairs}))


@cache
def explained(kept, label):
    command = [*CUBECTL, "--no-config", "explain", label, "--json"]
    return json.loads(subprocess.run(command, cwd=kept, capture_output=True, check=True).stdout)


def score(kept):
    measured = json.loads((kept / MEASURED).read_text())
    (kept / "Cargo.toml").touch()
    shutil.copytree(real_jobs.SOURCE / "src", kept / "src", dirs_exist_ok=True)
    print("| Mistake | Step | Real gain | First finding | Named | Predicted | Close |")
    print("|---|---:|---:|---|---|---:|---|")
    steps = {label: median(times["alone"]) for label, times in measured["times"].items()}
    for mistake, (mended, faulty, _) in measured["pairs"].items():
        step, findings = steps[faulty], explained(kept, faulty)["findings"]
        gain, wanted = step - steps[mended], vars(real_jobs.line_of(f"mistake: {mistake}"))
        first = next(iter(findings), {"kind": "none", "place": None, "stack": [], "gain_ns": 0})
        lines = [first["place"], *({"file": f["file"], "line": f["line"]} for f in first["stack"])]
        usual = [one["place"] for one in explained(kept, mended)["findings"]]
        # A finding that the mended job has too promises nothing for the mistake.
        predicted = 0 if first["place"] in usual else first["gain_ns"]
        is_close = predicted is not None and abs(predicted - gain) <= max(0.25 * gain, 0.05 * step)
        shown = "none" if predicted is None else f"{predicted / 1e6:.2f} ms"
        print(
            f"| `{mistake}` | {step / 1e6:.2f} ms | {gain / 1e6:.2f} ms | `{first['kind']}` | "
            f"{'yes' if wanted in lines else 'no'} | {shown} | {'yes' if is_close else 'no'} |"
        )
    for label in dict.fromkeys(mended for mended, *_ in measured["pairs"].values()):
        promises = [
            (one["kind"], one["place"], one["gain_ns"])
            for one in explained(kept, label)["findings"]
            if (one["gain_ns"] or 0) > 0.05 * steps[label]
        ]
        print(f"mended {label}: promises over 5%: {promises or 'none'}")
    costs = [times["origins"][0] / steps[label] - 1 for label, times in measured["times"].items()]
    print(f"recording costs {median(costs):+.1%} ({min(costs):+.1%} to {max(costs):+.1%})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [mistake for mistake, (job, _) in real_jobs.MISTAKES.items() if job in JOBS]
    parser.add_argument("mistakes", nargs="*", default=usual)
    parser.add_argument("--program", type=Path)
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--score", type=Path)
    parser.add_argument("--record", action="store_true", help="accepted, as by the other checks")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        kept = options.score or options.keep or Path(scratch)
        if not options.score:
            kept.mkdir(exist_ok=True)
            program = options.program or real_jobs.build(full=True)
            measure(program, options.backend, options.mistakes, options.rounds, kept)
        if not options.keep:
            score(kept)


if __name__ == "__main__":
    main()
