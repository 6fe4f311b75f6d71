"""Gathers what a log holds besides launches, while it is read."""

import re

from cubectl.profile.readers.text_log.autotune import TuningReader
from cubectl.profile.readers.text_log.compilations import Compilation, compilations_in
from cubectl.profile.readers.text_log.memory import MemoryReport, decimal_size, memory_reports_in
from cubectl.units import counted


class OtherContents:
    """Autotune's decisions and memory reports."""

    def __init__(self) -> None:
        self.autotune = TuningReader()
        self.memory: list[MemoryReport] = []
        self._cached: list[int] = []

    def add(self, text: bytearray) -> None:
        self.autotune.add(text)
        self.memory += memory_reports_in(text)
        self._cached += map(int, re.findall(rb"Loaded (\d{1,9}) autotune cached entries", text))

    def instead_of_launches(self) -> tuple[str, str] | None:
        """What to tell someone who looks for launches here, and the fix."""
        held, commands = [], []
        if tunings := self.autotune.tunings:
            held.append(counted(len(tunings), "tuner key"))
            commands.append("`cubectl profile autotune`")
        if self.memory:
            last = self.memory[-1]
            held.append(
                f"{counted(len(self.memory), 'memory report')}, the last with "
                f"{decimal_size(last.in_use_bytes)} in use of {decimal_size(last.reserved_bytes)}"
            )
            commands.append("`cubectl profile memory`")
        if self._cached:
            entries = counted(sum(self._cached), "entry", "entries")
            held.append(f"lines of its autotune cache ({entries})")
        if not held:
            return None
        fix = f"read them with {' and '.join(commands)}; " * bool(commands)
        fix += "`cubectl run` records kernel times"
        return f"profiling is off; of CubeCL's, it holds {' and '.join(held)}", fix


class Contents(OtherContents):
    """With the compilations, whose arguments are slow to parse."""

    def __init__(self) -> None:
        super().__init__()
        self.compilations: list[Compilation] = []

    def add(self, text: bytearray) -> None:
        super().add(text)
        self.compilations += compilations_in(text)
