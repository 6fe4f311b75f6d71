"""What a module's debug info says, whichever format it was written in."""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from cubectl.spirv.binary import Binary
from cubectl.spirv.index import Index

if TYPE_CHECKING:
    from cubectl.spirv.scopes import Scopes

MAX_INLINE_DEPTH = 1024


@dataclass(frozen=True)
class Source:
    path: str
    text: bytes | None = field(default=None, repr=False)
    """None when the module has no text for the file, or an empty one."""

    @cached_property
    def md5(self) -> str | None:
        if self.text is None:
            return None
        return hashlib.md5(self.text, usedforsecurity=False).hexdigest()


@dataclass(frozen=True, slots=True)
class Function:
    """A function of the source program."""

    name: str
    path: str | None
    line: int | None
    column: int | None
    id: int
    """Its DebugFunction or, when it is inferred, its OpFunction."""
    is_inferred: bool = False
    """Stands in where there is no scope: what the OpFunction defines, or else its OpName."""


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """A place in a function. Each inlined call has its own caller, even two on one line."""

    function: Function
    path: str | None
    line: int | None
    column: int | None
    caller: "Frame | None" = field(default=None, repr=False)

    def stack(self) -> Iterator["Frame"]:
        """This frame, then its callers."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller

    @property
    def has_scope(self) -> bool:
        return not self.function.is_inferred or self.caller is not None

    @property
    def is_located(self) -> bool:
        return self.line is not None or self.has_scope


@dataclass(frozen=True, slots=True)
class Body:
    """An OpFunction."""

    id: int
    start: int
    end: int
    """Its OpFunctionEnd."""
    function: Function
    """The function that it defines, which is an inferred one when the module does not say."""
    eligible: range
    """Its part of `Module.eligible` and `Module.frames`."""


@dataclass(frozen=True)
class EntryPoint:
    name: str
    execution_model: str
    id: int


@dataclass(frozen=True)
class Coverage:
    """The shares of eligible instructions that have a line, and a scope."""

    line: float
    scope: float
    eligible: int
    with_line: int
    with_scope: int

    @classmethod
    def of(cls, eligible: int, with_line: int, with_scope: int) -> "Coverage":
        whole = eligible or 1
        return cls(with_line / whole, with_scope / whole, eligible, with_line, with_scope)


@dataclass(frozen=True, eq=False, repr=False)
class Module:
    binary: Binary
    index: Index
    scopes: "Scopes"
    entry_points: tuple[EntryPoint, ...]
    generator: str
    """The tool that the header names."""
    producer: str | None
    """The compiler that the debug info names."""
    language: int | None
    formats: tuple[str, ...]
    """The kinds of debug info in use: `OpLine`, or the name of an instruction set."""
    sources: tuple[Source, ...]
    functions: tuple[Function, ...]
    printf_formats: tuple[str, ...]
    bodies: tuple[Body, ...]
    eligible: Sequence[int]
    """The instructions that can have a location: all in blocks but labels, phis and variables."""
    frames: Sequence[Frame]
    """The innermost frame of each eligible instruction."""

    @property
    def name(self) -> str:
        return self.binary.name

    @cached_property
    def frame_counts(self) -> Mapping[Frame, int]:
        return Counter(self.frames)

    @cached_property
    def coverage(self) -> Coverage:
        counts = self.frame_counts.items()
        return Coverage.of(
            len(self.frames),
            sum([count for frame, count in counts if frame.line]),
            sum([count for frame, count in counts if frame.has_scope]),
        )

    @property
    def has_locations(self) -> bool:
        return bool(self.coverage.with_line or self.coverage.with_scope)

    @property
    def has_unreliable_calls(self) -> bool:
        """CubeCL's older emitter records wrong call lines, and leaves out some callers."""
        is_older_emitter = (self.producer or "").startswith("cubecl-spirv v")
        return is_older_emitter and any(frame.caller for frame in self.frame_counts)

    @cached_property
    def source_at(self) -> Mapping[str, Source]:
        """Sources by path. A linked module can have two texts for one; this has the first."""
        return {source.path: source for source in reversed(self.sources)}

    def body_at(self, start: int) -> Body:
        """The OpFunction that holds an instruction, which must be in one."""
        return self.bodies[bisect_right(self.bodies, start, key=lambda body: body.start) - 1]
