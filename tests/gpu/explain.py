"""`explain` against real gains: `python -m tests.gpu.explain [MISTAKE]...`.

Each mistake of tests/burn_jobs is run alone, with it and mended, and recorded once. --keep leaves
the runs and their measured steps in a folder, which --score reads again with no GPU.
"""

import json
import shutil
import subprocess
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests import real_jobs
from tests.gpu.jobs import arguments, jobs_for, warm
from tests.support import CUBECTL

MEASURED = "measured.json"


def measure(options, kept):
    """What is measured is saved as it comes, since a GPU may be lent for a fixed time."""
    pairs, times = {}, defaultdict(lambda: defaultdict(list))
    for mistake in options.mistakes:
        name, mended = real_jobs.MISTAKES[mistake]
        pairs[mistake] = "+".join([name, *mended]), f"{name}+{mistake}"
    with jobs_for(options) as job_of:
        jobs = list(dict.fromkeys(job_of(label) for pair in pairs.values() for label in pair))
        warm(jobs)
        for number in range(options.rounds):
            # A host that drifts has its median speed in the middle round.
            ways = ("alone", "origins") if number == options.rounds // 2 else ("alone",)
            for job, way in product(jobs, ways):
                times[job.label][way].append(job.step_ns(way))
                if way == "origins":
                    shutil.move(job.folder / way, kept / job.label)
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
    for mistake, (mended, faulty) in measured["pairs"].items():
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
    for label in dict.fromkeys(mended for mended, _ in measured["pairs"].values()):
        promises = [
            (one["kind"], one["place"], one["gain_ns"])
            for one in explained(kept, label)["findings"]
            if (one["gain_ns"] or 0) > 0.05 * steps[label]
        ]
        print(f"mended {label}: promises over 5%: {promises or 'none'}")
    costs = [times["origins"][0] / steps[label] - 1 for label, times in measured["times"].items()]
    print(f"recording costs {median(costs):+.1%} ({min(costs):+.1%} to {max(costs):+.1%})")


def main():
    parser = arguments(__doc__)
    usual = [mistake for mistake, (job, _) in real_jobs.MISTAKES.items() if job != "ladder"]
    parser.add_argument("mistakes", nargs="*", default=usual)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--score", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        kept = options.score or options.keep or Path(scratch)
        if not options.score:
            kept.mkdir(exist_ok=True)
            measure(options, kept)
        if not options.keep:
            score(kept)


if __name__ == "__main__":
    main()
