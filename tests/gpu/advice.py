"""The advice that comes with no predicted gain, followed: `python -m tests.gpu.advice [NAME]...`.

With autotune, a job's first run takes minutes.
"""

from statistics import median

from tests.gpu.jobs import USUAL, arguments, jobs_for, warm

TUNED, UNFUSED = ("fusion", "autotune"), ()
# A job before and after, each as a label and features, and how many times as much a step then does.
TRIALS = {
    "autotune": [(("decoder+logits-read", TUNED), ("decoder", TUNED), 1)],
    "batch": [
        (("decoder", USUAL), ("decoder+batch=32", USUAL), 4),
        (("accumulation", USUAL), ("accumulation+batch=64", USUAL), 4),
    ],
    "fusion": [((label, UNFUSED), (label, USUAL), 1) for label in ("decoder", "server")],
    "reads": [(("accumulation", USUAL), ("accumulation+read-every=10", USUAL), 1)],
    "workers": [(("learner+slow-loader", USUAL), ("learner+slow-loader+workers=8", USUAL), 1)],
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("advice", nargs="*", default=list(TRIALS))
    options = parser.parse_args()
    with jobs_for(options) as job_of:
        trials = [
            (name, job_of(*before), job_of(*after), work)
            for name in options.advice
            for before, after, work in TRIALS[name]
        ]
        warm((job for _, *pair, _ in trials for job in pair), ["alone"])
        for name, *pair, work in trials:
            times = [[job.step_ns("alone") for job in pair] for _ in range(options.rounds)]
            before, after = map(median, zip(*times, strict=True))
            print(
                f"| {name} | `{pair[0].label}` | {before / 1e6:.2f} ms | {after / 1e6:.2f} ms | "
                f"{work * before / after:.2f} |"
            )


if __name__ == "__main__":
    main()
