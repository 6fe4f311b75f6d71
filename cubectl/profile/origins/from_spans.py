"""Origins for a trace of PyTorch's, from the operators, modules and frames around each call."""

import re
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from cubectl.profile.model.launches import Launches
from cubectl.profile.model.origins import Attributed, Cause, Frame, Origin, Phase, Stack
from cubectl.profile.model.spans import Nest, marks_a_step
from cubectl.profile.model.tensor_operations import Operation
from cubectl.profile.model.trace import HostWork, Table, Trace

_PYTHON = re.compile(r"(?P<file>.+)\((?P<line>\d{1,9})\): (?P<function>.+)")
_MODULE = re.compile(r"nn\.Module: (?P<type>.+?)(?:_\d+)?")
_INSTALLED = re.compile(r"(?:^|/)(?:site|dist)-packages/|/lib/python\d|^<")
# PyTorch cuts each folder of `sys.path` from the start of a file's name.
_LIBRARIES = re.compile(
    r"(?:torch\w*|triton|numpy|transformers|accelerate|(?:pytorch_)?lightning\w*|deepspeed|timm"
    r"|diffusers|vllm|sglang|multiprocessing|concurrent|asyncio|importlib|tqdm)/"
    r"|(?:threading|runpy|contextlib|functools|typing)\.py"
)
_BACKWARD = re.compile(r"autograd::engine::evaluate_function|[\w:]+Backward\d*\Z|.*AccumulateGrad")
_PHASES: tuple[tuple[Phase, re.Pattern[str]], ...] = (
    ("optimizer", re.compile(r"Optimizer\.|.*torch/optim/|## optimizer")),
    ("backward", re.compile(rf"{_BACKWARD.pattern}|.*torch/(?:_tensor|autograd/)\S*: backward")),
    ("data", re.compile(r"enumerate\(DataLoader|.*torch/utils/data/")),
)


def attributed(launches: Launches) -> Attributed | None:
    """None if nothing says where the launches come from."""
    if isinstance(launches, Attributed):
        return launches
    if not isinstance(launches, Trace):
        return None
    kinds = launches.host["kind"]
    if not np.isin(kinds, (HostWork.OPERATOR, HostWork.FRAME)).any():
        return None
    spans = _Spans(launches, launches.host[(kinds >= HostWork.RANGE) & ~marks_a_step(launches)])
    shared: dict[str, Any] = {field.name: getattr(launches, field.name) for field in fields(Trace)}
    return Attributed(
        **shared,
        cause=spans.cause,
        cause_ids=spans.cause_ids(),
        counts_flops=np.zeros(len(launches.variant_ids), np.bool_),
    )


@cache
def _frame(name: str) -> Frame | None:
    if module := _MODULE.fullmatch(name):
        return Frame(name, module=module["type"])
    if python := _PYTHON.fullmatch(name):
        file = python["file"]
        is_own = not (_INSTALLED.search(file) or _LIBRARIES.match(file))
        return Frame(python["function"], file, int(python["line"]), is_own)
    return None if name.startswith("<built-in") else Frame(name)


class _Spans:
    """Spans of all threads in one table. A path is a chain of names, from the outermost."""

    def __init__(self, trace: Trace, rows: Table) -> None:
        self._trace = trace
        issuers = np.unique(rows[["process", "thread"]]).tolist()
        self._nests = {
            (process, thread): Nest(rows[(rows["process"] == process) & (rows["thread"] == thread)])
            for process, thread in issuers
        }
        self._paths: dict[tuple[int, int, int], int] = {}
        self._parents: list[tuple[int, int, int]] = [(0, 0, 0)]
        self._causes: dict[tuple[int, int, bool], int] = {(0, 0, False): 0}
        self._keys: list[tuple[int, int, bool]] = []
        self.cause = cache(self._cause)

    def cause_ids(self) -> Any:
        trace = self._trace
        is_backward = [bool(_BACKWARD.match(name)) for name in trace.span_names]
        walked = {issuer: self._walk(nest, is_backward) for issuer, nest in self._nests.items()}
        # Autograd's own thread also adds up gradients, between the backward functions.
        main = max(walked, key=lambda issuer: len(walked[issuer][2]), default=None)
        engines = {issuer for issuer, (_, links, _) in walked.items() if max(links) >= 0} - {main}
        # A backward function has the sequence number of the last operator to be given it.
        forwards = {
            (issuer[0], link): path
            for issuer, (_, _, made) in walked.items()
            for link, path in made.items()
            if issuer not in engines
        }
        ids, issued = np.zeros(len(trace.variant_ids), np.int32), trace.issued_ns()
        for (process, thread), (paths, links, _) in walked.items():
            is_issuer = (trace.setups["process"] == process) & (trace.setups["thread"] == thread)
            own, is_engine = (
                np.flatnonzero(is_issuer[trace.setup_ids]),
                (process, thread) in engines,
            )
            rows, at = np.unique(self._nests[process, thread].innermost(issued[own]), False, True)
            keys = [
                (paths[row], forwards.get((process, links[row]), 0), is_engine)
                if row >= 0
                else (0, 0, False)
                for row in rows.tolist()
            ]
            numbers = [self._causes.setdefault(key, len(self._causes)) for key in keys]
            ids[own] = np.array(numbers, np.int32)[at]
        self._keys = list(self._causes)
        return ids

    def _walk(
        self, nest: Nest, is_backward: list[bool]
    ) -> tuple[list[int], list[int], dict[int, int]]:
        """Each row's path, and the sequence number of the backward function that holds it. And by
        sequence number, the path of the forward operator."""
        paths: list[int] = []
        links: list[int] = []
        made: dict[int, int] = {}
        rows = nest.rows[["name", "kind", "link"]].tolist()
        for (name, kind, link), parent in zip(rows, nest.parents.tolist(), strict=True):
            key = (paths[parent] if parent >= 0 else 0, name, kind)
            if key not in self._paths:
                self._paths[key] = len(self._parents)
                self._parents.append(key)
            paths.append(self._paths[key])
            outer = links[parent] if parent >= 0 else -1
            links.append(link if outer < 0 and is_backward[name] else outer)
            if link >= 0 and links[-1] < 0 and kind == HostWork.OPERATOR:
                made[link] = paths[-1]
        return paths, links, made

    def _names(self, path: int) -> list[tuple[str, int]]:
        """Innermost first, each with its kind."""
        names = []
        while path:
            path, name, kind = self._parents[path]
            names.append((self._trace.span_names[name], kind))
        return names

    def _cause(self, number: int) -> Cause:
        path, forward, is_engine = self._keys[number]
        if not (names := self._names(path)):
            return ()
        fitting = (phase for phase, form in _PHASES if any(form.match(n) for n, _ in names))
        phase: Phase = next(fitting, "backward" if is_engine else "forward")
        operators = [n for n, kind in names if kind == HostWork.OPERATOR and not _BACKWARD.match(n)]
        operation = Operation(operators[-1]) if operators else None
        if forward:
            return (Origin(_stack(self._names(forward)), phase, operation, running=_stack(names)),)
        return (Origin(_stack(names), phase, operation),)


def _stack(names: list[tuple[str, int]]) -> Stack:
    return tuple(filter(None, (_frame(name) for name, _ in names)))
