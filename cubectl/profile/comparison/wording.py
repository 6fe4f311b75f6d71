"""A comparison in words, the same in a terminal, in a gate and on a page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from cubectl.profile.comparison.causes import Cause, summed
from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.measurements import Source
from cubectl.profile.comparison.results import WALL_TIME, Diff, KernelDiff, WorkChange
from cubectl.profile.comparison.ruling import Kind, Reason
from cubectl.profile.comparison.statistics import FEWEST_RUNS
from cubectl.profile.comparison.usage import Usage
from cubectl.profile.model.names import short_names
from cubectl.units import counted, format_duration, format_size

VERDICTS = ("slower", "faster", "unclear", "added", "removed", "same")

_MOST_LISTED = 5
_MOST_GROUNDS = 3
_LONGEST_DESCRIPTION = 60
_LEAST_CAUSE = 0.01
CAUSES = {
    "slower": "slower launches",
    "faster": "faster launches",
    "more_launches": "more launches",
    "fewer_launches": "fewer launches",
    "added": "added",
    "removed": "removed",
    "swapped": "swapped",
}
_PROFILED = "only one side was profiled, and profiling slows a program down"
_SENTENCES: dict[Kind, str] = {
    "crashed": "{subject} ended with status {new}, so it may be partial",
    "stopped": "{subject} was stopped, ran out of disk or is still going, so it may be partial",
    "missing_repeats": "{subject} has {new} of its {base} repeats: it was stopped, or is still "
    "going",
    "lost_records": "{subject}: {detail}, so work may be missing",
    "autotuned_counts": "{subject}: {detail}, so its counts do not repeat; to pin its choices, "
    "keep its cache between runs, or build without the autotune feature",
    "same_run": "{subject} is the base itself: record the new side, or name it",
    "other_machine": "the base is from another {subject}: {detail}",
    "only_base_timed": _PROFILED,
    "only_new_timed": _PROFILED,
    "only_samples": "samples show where time went, not how much",
    "nothing_in_common": "no kernel has steady-state times on both sides",
    "unwatched": "many launches of {subject} are now warm-up or unmeasured, and were not compared",
    "uncounted": "{subject} could not be counted, so its work is not known",
    "empty_repeats": "{subject}: {new} of {base} repeats recorded no launch",
    "nothing_counted": "{subject}: no kernel was counted",
    "stale_run": "{subject} is not a run of the present tree: {detail}",
    "only_base_counted": "the base was counted, and the new side was not",
    "same_build": "the sides differ in git, and both ran {subject} {detail}",
    "unknown_build": "the sides differ in git, and ran no program but the system's",
    "untimed": "{new:,} launches have no time, and {base:,} in the base",
    "cut_differently": "the base was cut into {base:,} steps and the new side into {new:,} of "
    "another kind, so step times are not compared",
    "no_wall_time": "profile.gate_wall is set, and there are no wall times of like runs",
}
_RECORD_AGAIN = "mend the program, and record it again"
_FIXES: dict[Kind, str] = {
    "crashed": _RECORD_AGAIN,
    "stopped": "record it again",
    "missing_repeats": "wait for it, or record it again",
    "empty_repeats": "see why the program did no GPU work in those, and record it again",
    "lost_records": "record it again; `cubectl doctor` tries the probes",
    "nothing_counted": "run it on Vulkan; `cubectl profile work` says why",
    "autotuned_counts": "pin its choices, and record it again",
    "stale_run": "record this tree with `cubectl run`",
    "same_run": "record the new side with `cubectl run`",
    "other_machine": "record both sides on one kind of machine and backend",
    "only_base_timed": "record both sides alike",
    "only_new_timed": "record both sides alike",
    "only_base_counted": "record the new side with --count",
    "only_samples": "record both sides with `cubectl run --sample`",
    "same_build": "have each side build its own program, with `cargo run` or --build CMD, and name "
    "it by its path in the project",
    "unknown_build": "run the program from the project, by `cargo run` or by its path",
    "nothing_in_common": "record whole runs of one program",
    "unsettled": "record both sides with a higher --repeat, or use `cubectl compare`",
    "out_of_time": "raise --time-limit, or use a quieter machine or --count",
    "unwatched": "see `cubectl profile summary`; --warmup 0 compares all launches",
    "untimed": "see `cubectl profile summary` for why, and record it again",
    "uncounted": "see `cubectl profile work` for why; --count --timer gpu times it instead",
    "cut_differently": "say what a step is with --step-at or --steps, or set "
    "profile.gate_step_time to false",
    "no_wall_time": "record both sides with `cubectl run`, equally long",
}
_RESOURCES = {"peak_memory": "peak device memory", "read_backs": "read-backs", "uploads": "uploads"}
_AGES = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def clipped(description: str, length: int = _LONGEST_DESCRIPTION) -> str:
    return description if len(description) <= length else description[: length - 1] + "…"


def listed(items: Sequence[str], separator: str = ", ", most: int = _MOST_LISTED) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def described(name: str, description: str | None) -> str:
    return f"{name}: {description}" if description else name


def signed(nanoseconds: float) -> str:
    return ("+" if nanoseconds > 0 else "") + format_duration(nanoseconds)


def interval(change: Change) -> str | None:
    if change.change_low is None or change.change_high is None:
        return None
    high = f"{change.change_high:+.0%}" if change.change_high < 1000 else "any"
    return f"{change.change_low:+.0%} to {high}"


def change_text(change: Change) -> str:
    """`+12.0% (+9% to +15%)`."""
    text = "not compared" if change.change is None else f"{change.change:+.1%}"
    return f"{text} ({bounds})" if (bounds := interval(change)) else text


def sentence(what: str, change: Change) -> str:
    before, after = (format_duration(ns or 0) for ns in (change.base_ns, change.new_ns))
    return f"{what}: {before} → {after}, {change_text(change)}: {change.verdict}"


def work_text(work: WorkChange) -> str:
    """`instructions +2.0%`."""
    metric = work.metric.replace("_", " ")
    if work.change is None:
        return f"{metric} {getattr(work.base, work.metric):,} → {getattr(work.new, work.metric):,}"
    return f"{metric} {work.change:+.1%}"


def transition(before: float, after: float) -> str:
    """`20 → 60`, or `20` if they are equal."""
    old, new = (f"{round(value, 1):,.1f}".removesuffix(".0") for value in (before, after))
    return old if old == new else f"{old} → {new}"


def subject(cause: Cause, labels: dict[str, str]) -> str:
    if cause.name is None:
        return counted(cause.count, "other")
    name = described(labels.get(cause.name, cause.name), cause.description)
    return f"{labels.get(cause.replaces, cause.replaces)} → {name}" if cause.replaces else name


def explanation(diff: Diff, most: int = 12) -> list[Cause]:
    """The largest causes, and then the rest by kind. Noise is not explained."""
    overall = diff.overall
    is_quiet = not overall or (overall.verdict in ("same", "unclear") and not overall.undecided)
    if is_quiet and not any(row.has_changed for row in (*diff.kernels, *diff.variants)):
        return []
    least_ns = _LEAST_CAUSE * sum(abs(cause.delta_ns) for cause in diff.causes)
    shown = [c for c in diff.causes[:most] if c.name is not None and abs(c.delta_ns) >= least_ns]
    return [*shown, *summed(cause for cause in diff.causes if cause not in shown)]


def names_in(diff: Diff) -> set[str]:
    names = {row.name for row in (*diff.kernels, *diff.variants)}
    if diff.work:
        names.update(row.name for row in (*diff.work.kernels, *diff.work.variants))
    return names | {name for c in diff.causes for name in (c.name, c.replaces) if name}


def labels_of(diff: Diff) -> dict[str, str]:
    """A short form of each name in `diff`."""
    return short_names(names_in(diff))


def _question(what: str, change: Change) -> str:
    remedy = "more runs or a finer timer would have to settle it"
    if change.runs_needed and change.change_low is None:
        remedy = f"a test needs {change.runs_needed} repeats a side"
    elif change.runs_needed:
        remedy = f"about {change.runs_needed} repeats a side would settle it"
    return f"{what} is {change_text(change)}, and {remedy}"


def reason_text(reason: Reason) -> str:
    return _SENTENCES[reason.kind].format_map(vars(reason))


def fix_for(reason: Reason) -> str | None:
    """None for a regression, which only its author can mend."""
    return _FIXES.get(reason.kind)


def usage_cells(usage: Usage) -> tuple[str, str, str]:
    """What it is, and the amount of each side."""
    what = _RESOURCES[usage.resource] + f" a {usage.per}" * (usage.resource != "peak_memory")
    if usage.resource == "read_backs":
        return what, transition(usage.base, usage.base), transition(usage.new, usage.new)
    return what, format_size(round(usage.base)), format_size(round(usage.new))


def usage_text(usage: Usage) -> str:
    return "{} {} → {}".format(*usage_cells(usage))


def reasons(diff: Diff) -> Iterator[str]:
    """A sentence for each reason of the ruling."""
    labels = labels_of(diff) if diff.ruling.reasons else {}
    work = (*diff.work.kernels, *diff.work.variants, diff.work.overall) if diff.work else ()
    works = {row.name: row for row in work}
    for reason in diff.ruling.reasons:
        name = labels.get(reason.subject or "", reason.subject or "")
        about = described(name, clipped(reason.detail or ""))
        if usage := next((one for one in diff.usage if one.resource == reason.kind), None):
            yield usage_text(usage)
        elif reason.time and reason.kind == "out_of_time":
            bound = (
                "" if reason.time.at_most is None else f", and may be {reason.time.at_most:+.0%}"
            )
            yield f"after {reason.new} pairs, {name} is {reason.time.change:+.1%}{bound}"
        elif reason.time and reason.kind == "clock":
            times = (format_duration(ns or 0) for ns in (reason.time.base_ns, reason.time.new_ns))
            yield f"{name} {reason.time.change:+.0%}" + " ({} → {})".format(*times) * (
                name != WALL_TIME
            )
        elif reason.kind == "work":
            row = works[reason.subject or ""]
            line = f", most of all at {row.lines[0].line}" if row.lines else ""
            about = described(name, clipped(row.description or ""))
            yield f"{about} {work_text(row)}{line}"
        elif reason.time and reason.kind == "unsettled":
            yield _question(about, reason.time)
        elif reason.time:
            text = f"{about} {reason.time.change:+.0%}"
            cause = next((cause for cause in diff.causes if cause.delta_ns > 0), None)
            if reason.kind == "kernel_time" and cause and not diff.slower:
                text += f", most of all from {subject(cause, labels)} ({CAUSES[cause.kind]})"
            yield text
        else:
            yield reason_text(replace(reason, subject=name) if reason.subject in labels else reason)


def tally(diff: Diff) -> str:
    """`1 slower, 4 same`."""
    counts = Counter[str](row.verdict for row in diff.kernels)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])


def headline(diff: Diff) -> str:
    outcome = diff.ruling.outcome
    if outcome != "pass":
        return "cannot be judged" if outcome == "incomparable" else outcome
    if slower := [name for name, change in diff.clocks.items() if change.verdict == "slower"]:
        return f"nothing that is gated is slower, but {slower[-1]} is"
    if more := [usage for usage in diff.usage if usage.verdict == "more"]:
        return f"nothing that is gated is slower, but {usage_text(more[0])}"
    changes = (diff.overall or diff.wall, *diff.kernels)
    rest = f"nothing is {'clearly ' * any(c and c.verdict == 'unclear' for c in changes)}slower"
    faster = [name for name, change in diff.clocks.items() if change.verdict == "faster"]
    return f"{rest}, and {faster[0]} is faster" if faster else rest


def grounds(diff: Diff) -> str:
    """Why the gate fails, or what it measured if it passes."""
    if diff.ruling.reasons:
        return listed(diff.reasons, "; ", _MOST_GROUNDS)
    facts = [f"a run's kernel time {change_text(diff.overall)}"] if diff.overall else []
    facts += [f"kernels: {tally(diff)}"] if diff.kernels else []
    facts += [work_text(diff.work.overall)] if diff.work else []
    facts += (
        f"{name} {change_text(change)}"
        for name, change in diff.clocks.items()
        if name in diff.gated_clocks or change.verdict == "slower"
    )
    return "; ".join(facts)


def conclusion(diff: Diff) -> str:
    return f"{headline(diff)}: {grounds(diff)}"


def _age(started: str, now: datetime) -> str:
    try:
        seconds = (now - datetime.fromisoformat(started)).total_seconds()
    except (ValueError, TypeError):
        return started
    unit, size = next((age for age in _AGES if seconds >= 2 * age[1]), _AGES[-1])
    return f"{counted(max(int(seconds // size), 0), unit)} ago"


def date(started: str) -> str:
    return started.replace("T", " ").replace("+00:00", " UTC")


def provenance(source: Source, now: datetime | None = None) -> str:
    """`runs/latest (recorded 3 days ago at commit 1a2b3c4d)`. Without `now`, the date."""
    facts = []
    if source.started:
        facts.append(f"recorded {_age(source.started, now) if now else date(source.started)}")
    if source.commit:
        facts.append(f"at commit {source.commit[:10]}" + (" with edits" if source.dirty else ""))
    return f"{source.name} ({' '.join(facts)})" if facts else source.name


def findings(diff: Diff, now: datetime | None = None) -> Iterator[str]:
    """What holds for the run as a whole, and what was read."""
    if diff.overall:
        length = f" of {diff.steps.compared:,} steps" if diff.steps and diff.steps.compared else ""
        yield sentence(f"Steady-state kernel time of a run{length}", diff.overall)
    for name, change in diff.clocks.items():
        yield sentence(name.capitalize(), change) + " (not gated)" * (name not in diff.gated_clocks)
    if diff.device_time:
        yield sentence("Kernels and copies", diff.device_time)
    for usage in diff.usage:
        text = f"{usage_text(usage)}: {usage.verdict}" + " (not gated)" * (not usage.gated)
        yield text[0].upper() + text[1:]
    if diff.work:
        whole = diff.work.overall
        instructions = transition(whole.base.instructions, whole.new.instructions)
        yield f"Executed instructions of a run: {instructions}; {work_text(whole)}: {whole.verdict}"
    yield from method(diff, now)


def method(diff: Diff, now: datetime | None = None) -> Iterator[str]:
    """What was read, and what counts as a change."""
    runs = f"{counted(diff.base_runs, 'run')} against {diff.new_runs:,}"
    least = f"{100 * diff.threshold:g}%"
    if diff.work and diff.work.threshold != diff.threshold:
        least += f" ({100 * diff.work.threshold:g}% of counted work)"
    yield f"{runs}{', in pairs' if diff.paired else ''}. A change under {least} counts as the same."
    unclear = (row for row in (diff.overall, *diff.kernels) if row and row.runs_needed)
    row = next(unclear, None) if diff.ruling.outcome == "pass" else None
    if row and min(diff.base_runs, diff.new_runs) >= FEWEST_RUNS:
        what = "the first unclear kernel" if isinstance(row, KernelDiff) else "a run's time"
        yield f"About {row.runs_needed} runs a side would settle {what}."
    yield f"Base: {provenance(diff.base, now)}"
    yield f"New: {provenance(diff.new, now)}"
