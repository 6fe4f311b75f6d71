"""Origins on a GPU: `python -m tests.gpu.origins [cost|attribution|memory]...`."""

import re
from statistics import median

from tests.gpu.jobs import SIZES, arguments, jobs_for, warm
from tests.origins.support import in_use_at_syncs

WAYS = ("alone", "timer", "origins")


def cost(job, rounds):
    """Each round runs all three ways, so that a drift in the machine's speed cancels."""
    times = [{way: job.step_ns(way) for way in WAYS} for _ in range(rounds)]
    ratios = {way: sorted(each[way] / each["alone"] - 1 for each in times) for way in WAYS[1:]}
    spreads = (
        f"{way} {median(own):+.1%} ({own[0]:+.1%} to {own[-1]:+.1%})" for way, own in ratios.items()
    )
    print(f"{job.label}: {median(t['alone'] for t in times) / 1e6:.2f} ms;", ", ".join(spreads))


def attribution(job):
    if not (job.folder / "origins").exists():
        job.run("origins")
    found = job.report("layers", "origins", "--whole-run")
    share = 1 - found["unattributed_ns"] / found["total_ns"]
    print(f"{job.label}: {share:.2%} of {found['total_ns'] / 1e6:.1f} ms attributed")
    assert share >= 0.99


def memory(job):
    counted = [int(size) for size in re.findall(r"^memory \w+: (\d+)", job.run("origins"), re.M)]
    ours = in_use_at_syncs(job.folder / "origins")
    worst = max(abs(own / burns - 1) for own, burns in zip(ours, counted, strict=True))
    print(f"{job.label}: {max(ours):,} bytes against {max(counted):,}; at worst {worst:.3%} off")
    assert worst <= 0.05


def main():
    parser = arguments(__doc__)
    parser.add_argument("checks", nargs="*", default=["cost", "attribution", "memory"])
    options = parser.parse_args()
    with jobs_for(options) as job_of:
        jobs, ladder = [job_of(name) for name in SIZES if name != "ladder"], job_of("ladder+memory")
        warm([*jobs, ladder])
        for job in jobs:
            if "cost" in options.checks:
                cost(job, options.rounds)
            if "attribution" in options.checks:
                attribution(job)
        if "memory" in options.checks:
            memory(ladder)


if __name__ == "__main__":
    main()
