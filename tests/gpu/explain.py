"""`explain` against real gains: `python -m tests.gpu.explain [MISTAKE]...`.

Each mistake of tests/burn_jobs is run alone, with it and mended, and then recorded. --keep leaves
the runs and their measured steps in a folder, which --score reads again with no GPU.
"""

import argparse
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from tests import burn_runs, real_jobs
from tests.gpu.origins import JOBS, Job
from tests.support import CUBECTL

MEASURED = "measured.json"


def step_ns(job):
    times = burn_runs.own_clock(job.run("alone"))
    return mean(times[len(times) // 4 :])


def measure(program, backend, mistakes, rounds, kept):
    with TemporaryDirectory() as scratch:
        jobs, pairs = {}, {}
        for mistake in mistakes:
            name, mended = real_jobs.MISTAKES[mistake]
            for flags in ([f"--{mistake}"], mended):
                if (label := "-".join([name, *(flag[2:] for flag in flags)])) not in jobs:
                    (folder := Path(scratch, label)).mkdir()
                    jobs[label] = Job(folder, program, backend, [name, *JOBS[name].split(), *flags])
                    (jobs[label].folder / "src").symlink_to(real_jobs.SOURCE / "src")
                pairs.setdefault(mistake, []).append(label)
        with ThreadPoolExecutor() as pool:  # Compiles and tunes.
            list(pool.map(step_ns, jobs.values()))
        times = [{label: step_ns(job) for label, job in jobs.items()} for _ in range(rounds)]
        for label, job in jobs.items():
            job.run("origins")
            shutil.copytree(job.folder / "origins", kept / label)
    steps = {label: round(median(each[label] for each in times)) for label in jobs}
    (kept / MEASURED).write_text(json.dumps({"steps": steps, "pairs": pairs}, indent=1))


def explained(kept, label):
    command = [*CUBECTL, "--no-config", "explain", label, "--json"]
    return json.loads(subprocess.run(command, cwd=kept, capture_output=True, check=True).stdout)


def score(kept):
    measured = json.loads((kept / MEASURED).read_text())
    (kept / "Cargo.toml").touch()
    shutil.copytree(real_jobs.SOURCE / "src", kept / "src", dirs_exist_ok=True)
    print("| Mistake | Step | Real gain | First finding | Named | Predicted | Close |")
    print("|---|---:|---:|---|---|---:|---|")
    for mistake, (faulty, mended) in measured["pairs"].items():
        step, found = measured["steps"][faulty], explained(kept, faulty)
        gain, wanted = (
            step - measured["steps"][mended],
            vars(real_jobs.line_of(f"mistake: {mistake}")),
        )
        first = next(iter(found["findings"]), {"kind": "none", "place": None, "stack": []})
        lines = [first["place"], *({"file": f["file"], "line": f["line"]} for f in first["stack"])]
        is_new = first["kind"] not in [one["kind"] for one in explained(kept, mended)["findings"]]
        predicted = first.get("gain_ns") if wanted in lines or is_new else 0
        is_close = predicted is not None and abs(predicted - gain) <= max(0.25 * gain, 0.05 * step)
        shown = "none" if predicted is None else f"{predicted / 1e6:.2f} ms"
        print(
            f"| `{mistake}` | {step / 1e6:.2f} ms | {gain / 1e6:.2f} ms | `{first['kind']}` | "
            f"{'yes' if wanted in lines else 'no'} | {shown} | {'yes' if is_close else 'no'} |"
        )
    for label in dict.fromkeys(mended for _, mended in measured["pairs"].values()):
        found = explained(kept, label)
        promises = [(one["kind"], one["place"], one["gain_ns"]) for one in found["findings"]]
        large = [one for one in promises if (one[2] or 0) > 0.05 * found["step_ns"]]
        print(
            f"mended {label}: {found['step_ns'] / 1e6:.2f} ms; promises over 5%: {large or 'none'}"
        )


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
