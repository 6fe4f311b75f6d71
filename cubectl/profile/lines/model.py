"""Weights by kernel and inline stack, whatever measured them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cubectl.profile.model.names import KernelName

Measure = Literal["samples", "executed", "static"]
Texts = Mapping[str, Mapping[int, str]]
"""By file and line number."""

CONTEXT_LINES = 2
"""How many are kept and shown on each side of a line."""
_GENERATED = "(generated)/"
_REGISTRY = re.compile(r"\A.*/registry/src/[^/]+/")


class Frame(NamedTuple):
    file: str
    line: int
    function: str = ""


class Weight(NamedTuple):
    kernel: KernelName
    stack: tuple[Frame, ...]
    """Outermost first. Empty for code that has no line."""
    amount: int
    reason: str = ""
    """For samples, the vendor's name for why the warp was there."""
    ns: float | None = None
    """The time that these samples stand for, where the kernel was timed too."""

    @property
    def size(self) -> float:
        return self.amount if self.ns is None else self.ns


@dataclass(frozen=True)
class LineProfile:
    measure: Measure
    runs: Sequence[Sequence[Weight]]
    """The weights of each repeat. A kernel and stack may come more than once."""
    texts: Texts = field(default_factory=dict)
    """Source that was kept with the measurement. Other files are looked for on this machine."""
    dropped: int = 0
    """Samples that the device took and lost."""
    notes: tuple[str, ...] = ()
    interval_cycles: int = 0
    """The widest between two samples."""
    is_timed: bool = False


def numbered(text: bytes) -> dict[int, str]:
    """Only a line feed ends a line, as for a compiler."""
    lines = text.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")
    return {number: line.removesuffix("\r") for number, line in enumerate(lines, start=1)}


def generated_file(name: str) -> str:
    """How a profile names the CUDA C++ that CubeCL wrote for one variant."""
    return f"{_GENERATED}{name}.cu"


def is_generated(file: str) -> bool:
    return file.startswith(_GENERATED)


def portable_path(file: str) -> str:
    """A file of a registry's crate as `CRATE-VERSION/PATH`, which is the same on every machine."""
    return _REGISTRY.sub("", file)


def is_rust(file: str) -> bool:
    return file.endswith(".rs")


def owner_of(stack: Sequence[Frame]) -> Frame | None:
    """The innermost frame, but for NVIDIA's headers: their code counts for its caller."""
    ours = (frame for frame in reversed(stack) if is_rust(frame.file) or is_generated(frame.file))
    return next(ours, stack[-1] if stack else None)
