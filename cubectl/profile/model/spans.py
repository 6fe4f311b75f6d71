"""Which of a host thread's named spans holds a moment, such as the call that issued a launch."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.trace import NO_THREAD, HostWork, Table, Trace

NO_RANGE = "(no range)"

# By their names, the ranges that hold a whole step, with the surest first.
STEP_NAMES = (
    re.compile(r"ProfilerStep"),
    re.compile(
        r"^execute_|^(?!.*(?:optim|sched|scaler|load|fetch|next|norm|micro|collate|layer|hook))"
        r".*(?<![a-z])(?:step|iter|iteration|(?:mini)?batch|request)(?![a-z])",
        re.IGNORECASE,
    ),
)


class Nest:
    """Spans of one thread, which lie within each other or apart."""

    def __init__(self, rows: Table) -> None:
        self.rows = rows[np.lexsort((-rows["end"], rows["start"]))]
        ends = self.rows["end"].tolist()
        parents: list[int] = []
        for number, start in enumerate(self.rows["start"].tolist()):
            parent = number - 1
            while parent >= 0 and ends[parent] <= start:
                parent = parents[parent]
            parents.append(parent)
        self.parents = np.array(parents, np.int64)
        """For each row, the one that holds it, or -1."""

    def innermost(self, moments: Integers) -> Integers:
        """For each moment, its row or -1."""
        found = np.searchsorted(self.rows["start"], moments, side="right") - 1
        unsure = np.flatnonzero(found >= 0)
        while len(unsure := unsure[self.rows["end"][found[unsure]] <= moments[unsure]]):
            found[unsure] = self.parents[found[unsure]]
            unsure = unsure[found[unsure] >= 0]
        return found

    def outermost(self) -> "Nest":
        return Nest(self.rows[self.parents < 0])

    def names_at(self, moments: Integers) -> NDArray[np.int32]:
        """Indexes of `Trace.span_names`, or -1."""
        return np.append(self.rows["name"], -1).astype(np.int32)[self.innermost(moments)]


def marks_a_step(trace: Trace) -> NDArray[np.bool_]:
    """For each of the host's spans."""
    is_range: NDArray[np.bool_] = trace.host["kind"] == HostWork.RANGE
    is_named = np.zeros(len(trace.span_names), np.bool_)
    for number in np.unique(trace.host["name"][is_range]).tolist():
        is_named[number] = any(name.search(trace.span_names[number]) for name in STEP_NAMES)
    is_range &= is_named[trace.host["name"]]
    return is_range


def without_numbers(name: str) -> str:
    """`ProfilerStep#12` and `ProfilerStep#13` are one range."""
    return re.sub(r"[#\s_:=-]*\d+", "", name)


def by_range(trace: Trace) -> Trace:
    """The same launches, each named after the innermost range that holds its call. Outside any,
    the outermost operator names it, or else its step's marker."""
    host, is_step = trace.host, marks_a_step(trace)
    is_range, issued = (host["kind"] == HostWork.RANGE) & ~is_step, trace.issued_ns()
    found = np.full(len(issued), -1, np.int32)
    issuers, by_setup = np.unique(trace.setups[["process", "thread"]], return_inverse=True)
    for number, (process, thread) in enumerate(issuers.tolist()):
        if thread == NO_THREAD:
            continue
        own = np.flatnonzero(by_setup[trace.setup_ids] == number)
        in_process = host["process"] == process
        on_thread = in_process & (host["thread"] == thread)
        # Autograd's thread, and CubeCL's server, launch for the thread that has the steps.
        leaders = np.unique(host["thread"][in_process & (is_step if is_step.any() else is_range)])
        on_leader = in_process & (host["thread"] == leaders[0]) if len(leaders) == 1 else on_thread
        for nest in (
            Nest(host[on_thread & is_range]),
            Nest(host[on_leader & is_range]),
            Nest(host[on_thread & (host["kind"] == HostWork.OPERATOR)]).outermost(),
            Nest(host[on_leader & is_step]),
        ):
            found[own] = nest.names_at(issued[own])
            own = own[found[own] < 0]
    steps = set(host["name"][is_step].tolist())
    labels: dict[str, int] = {}
    present, ids = np.unique(found, return_inverse=True)
    names = [trace.span_names[number] if number >= 0 else NO_RANGE for number in present.tolist()]
    rows = [
        labels.setdefault(without_numbers(name) if number in steps else name, len(labels))
        for number, name in zip(present.tolist(), names, strict=True)
    ]
    variants = tuple(KernelName(label, label, label) for label in labels)
    return replace(trace, variants=variants, variant_ids=np.array(rows, np.int32)[ids])
