"""Compares peak memory, read-backs and uploads. They are counted, so they need no statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Literal

from cubectl.profile.comparison.measurements import Figures, Measurements

Resource = Literal["peak_memory", "read_backs", "uploads"]

# Each launch uploads its metadata, and a pool grows by pages.
_LEAST: dict[Resource, float] = {"peak_memory": 1 << 20, "read_backs": 0.01, "uploads": 1 << 10}
_FIELDS: dict[Resource, str] = {"read_backs": "read_backs", "uploads": "upload_bytes"}


@dataclass(frozen=True)
class Usage:
    """In the median run of each side."""

    resource: Resource
    per: Literal["run", "step"]
    base: float
    new: float
    verdict: Literal["more", "less", "same"]
    gated: bool = True


def compare_usage(
    base: Measurements,
    new: Measurements,
    threshold: float,
    *,
    by_step: bool,
    by_run: bool,
) -> Iterator[Usage]:
    """`by_step` if both sides were cut alike, and `by_run` if they are equally long."""
    # Autotune's trials take memory and copy, and a run with a warm cache has none.
    has_more_trials = any(run.trials for run in new.figures) and not any(
        run.trials for run in base.figures
    )

    def usage(resource: Resource, per: Literal["run", "step"], field: str) -> Usage | None:
        before, after = (_values(side.figures, field, per) for side in (base, new))
        if not (before and after):
            return None
        old, young = median_low(before), median_low(after)
        verdict: Literal["more", "less", "same"] = "same"
        if young - max(before) >= max(threshold * max(before), _LEAST[resource]):
            verdict = "more"
        elif min(before) - young >= max(threshold * min(before), _LEAST[resource]):
            verdict = "less"
        if resource == "read_backs" and by_run and _has_equal_downloads(base, new):
            verdict = "same"
        return Usage(resource, per, old, young, verdict, per == "step" or not has_more_trials)

    yield from filter(None, [usage("peak_memory", "run", "peak_bytes")])
    for resource, field in _FIELDS.items():
        in_run = usage(resource, "run", field) if by_run else None
        in_step = usage(resource, "step", f"step_{field}") if by_step else None
        # A rare copy may lie within the steady steps of one run, and before those of another.
        if in_step and in_run and in_step.verdict == "more" and in_run.new == in_run.base:
            in_step = None
        found = [one for one in (in_step, in_run) if one]
        yield from sorted(found, key=lambda one: not (one.verdict == "more" and one.gated))[:1]


def _has_equal_downloads(base: Measurements, new: Measurements) -> bool:
    """Which copies in a row count as one read-back depends on timing. Their number does not."""
    counts = {(run.downloads, run.steps) for run in (*base.figures, *new.figures)}
    return len(counts) == 1 and counts.pop()[0] is not None


def _values(runs: Sequence[Figures], field: str, per: str) -> list[float]:
    """Empty unless every run tells."""
    if per == "run":
        values = [getattr(run, field) for run in runs]
    else:
        own = ([getattr(one, field) for one in run.processes if one.steps] for run in runs)
        values = [sum(parts) if parts and None not in parts else None for parts in own]
    return [] if None in values else values
