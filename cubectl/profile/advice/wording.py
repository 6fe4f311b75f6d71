"""The sentences around the findings, for the terminal, Markdown and the page alike."""

from collections.abc import Iterator

from cubectl.profile.advice.model import Explanation, Finding
from cubectl.profile.host.wording import BOUNDS
from cubectl.profile.timeline.findings import WORTH_ADVICE
from cubectl.units import counted, format_duration

NOTHING = "Nothing was found that would gain 2% of a step."
_WITHOUT_A_GAIN = {"no_compilation_cache": "a slow start", "late_compilation": "one slow step"}
_PILING_UP = ("leak", "kept_graph")


def opening(result: Explanation) -> Iterator[str]:
    yield result.verdict
    if result.thread and result.thread != "gpu":
        lead = "The" if result.bound in ("launches", "waits") else "Even so, the"
        yield f"{lead} largest part of the critical path is {BOUNDS[result.thread]}."


def gain(finding: Finding, step_ns: int) -> str:
    if finding.kind in _PILING_UP and (finding.gain_ns or 0) < WORTH_ADVICE * step_ns:
        return "memory grows"
    if finding.gain_ns is not None:
        return f"gains {_of_a_step(finding.gain_ns, step_ns)}"
    if finding.lost_ns:
        return f"at most {format_duration(finding.lost_ns)} a step at stake"
    return _WITHOUT_A_GAIN.get(finding.kind, "a fault")


def _of_a_step(ns: int, step_ns: int) -> str:
    return f"{format_duration(ns)} a step ({ns / (step_ns or 1):.0%})"


def answers(result: Explanation) -> Iterator[str]:
    for one in result.what_if:
        outcome = "cannot be predicted"
        if one.gain_ns is not None:
            change = "gains" if one.gain_ns >= 0 else "loses"
            outcome = f"{change} {_of_a_step(abs(one.gain_ns), result.step_ns)}"
        yield f"If {one.target} were {one.speed_up:g} times as fast: {outcome}."


def closing(result: Explanation) -> Iterator[str]:
    if result.omitted:
        yield f"Not shown: {counted(result.omitted, 'smaller finding')}."
    gains = [one.gain_ns for one in result.findings] + [one.gain_ns for one in result.what_if]
    if result.replay_ns and result.alone_ns and any(one is not None for one in gains):
        step, alone = format_duration(result.replay_ns), format_duration(result.alone_ns)
        yield (
            f"Gains come from a replay, which gives {step} for the step as it is"
            + f", and {alone} without the recording's cost" * (alone != step)
            + "."
        )
