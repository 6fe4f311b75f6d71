"""One start of the program, and the repeats that it leaves: one, or one for each window."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from cubectl.files import MIB
from cubectl.profile.readers.catalog import write_catalog
from cubectl.units import counted
from cubectl.workflow.recording.collector import Collector, Finishing
from cubectl.workflow.recording.descriptions import Descriptions
from cubectl.workflow.recording.executables import Programs
from cubectl.workflow.recording.live import STREAMED, Live, detach, has_writer
from cubectl.workflow.recording.losses import Ledger
from cubectl.workflow.recording.memory_log import keeping_additions
from cubectl.workflow.recording.windows import Windows
from cubectl.workflow.runs import run_folder
from cubectl.workflow.runs.run_record import PRIVATE_FILE, Measure, Repeat, Window

_DISK_IS_FULL = MIB
_NO_WINDOW = "the program ended before a window opened"
_BOTH_TIMERS = (
    "CubeCL's log was on beside the probe: it timed work that no probe saw, or slowed the rest; "
    "choose with --timer gpu or --timer log"
)


class Listing(Protocol):
    """The run's record."""

    def next_stem(self) -> str: ...
    def add(self, repeat: Repeat) -> None: ...
    def replace_last(self, repeat: Repeat) -> None: ...


class Take:
    def __init__(
        self,
        live: Live,
        listing: Listing,
        measure: Measure,
        collector: Collector | None,
        command: Sequence[str],
        environment: dict[str, str],
        *,
        descriptions: Descriptions | None,
        memory_log: Path | None,
    ) -> None:
        self._live, self._folder, self._listing = live, live.folder.parent, listing
        self._measure, self._collector = measure, collector
        self._command, self._environment = command, environment
        self._descriptions, self._memory_log = descriptions, memory_log
        self.next_window()

    def next_window(self) -> None:
        self._stem = self._listing.next_stem()
        names = self._collector.files(self._stem) if self._collector else {}
        if self._memory_log:
            names["memory"] = f"{self._stem}.memory.txt"
        self._files = {kind: self._folder / name for kind, name in names.items()}
        run_folder.refuse_to_overwrite(self._files.values())
        # Listed before it runs, so that what a killed recorder leaves can be read.
        self.repeat = Repeat(0, 0, self._measure, names, ended=False)
        self._listing.add(self.repeat)
        for kind in names.keys() & STREAMED:
            self._files[kind].touch(PRIVATE_FILE)
        self._paths = self._live.link(self._files)
        self._ledger = Ledger(self._files["probe"]) if "probe" in names else None
        self._is_open = True

    def run(
        self, start: Callable[[], tuple[int, int, bool]], windows: Windows | None = None
    ) -> int:
        """`start` gives the program's status, its time, and whether it ran to its end."""
        self._environment |= self._live.variables
        with ExitStack() as stack:
            losses = None
            if self._collector:
                collecting = self._collector.collecting(self._paths, self._environment)
                losses = stack.enter_context(collecting)
            if self._memory_log:
                stack.enter_context(keeping_additions(self._memory_log, self._files["memory"]))
            if windows:
                stack.enter_context(windows.watching(self))
            started_ns = time.monotonic_ns()
            status, wall_ns, ended = start()
        if self._is_open:
            built_ns = Programs(self._live.programs).built_at_ns() or started_ns
            build_ns = min(max(built_ns - started_ns, 0), wall_ns)
            repeat = replace(self.repeat, status=status, ended=ended, losses=tuple(losses or ()))
            if not windows:
                repeat = replace(repeat, wall_ns=wall_ns - build_ns, build_ns=build_ns)
            elif window := windows.unfinished():
                repeat = replace(repeat, wall_ns=window.length_ns, window=window)
                if windows.has_closed:
                    repeat = replace(repeat, status=0, ended=True)
            else:
                repeat = replace(repeat, window=Window(0, 0), losses=(_NO_WINDOW,))
            self._finish(repeat)
        return status

    def is_written(self) -> bool:
        return not self._ledger or self._ledger.all_have_ended()

    def close_window(self, window: Window) -> None:
        self._finish(replace(self.repeat, wall_ns=window.length_ns, window=window, ended=True))

    def _finish(self, repeat: Repeat) -> None:
        self._is_open = False
        self._live.unlink()
        is_full = shutil.disk_usage(self._folder).free < _DISK_IS_FULL
        losses = [*repeat.losses, *self._losses()]
        if isinstance(self._collector, Finishing):
            self._collector.finish(self._files)
        losses += self._choose_timer()
        names = {kind: name for kind, name in repeat.files.items() if kind in self._files}
        log = None if "probe" in names else names.get("log")
        names |= {} if log else self._described()
        run_folder.make_private(self._folder, names.values())
        self.repeat = replace(
            repeat,
            log=log,
            files=names,
            ended=repeat.ended and not is_full,
            losses=tuple(losses),
            executables=Programs(self._live.programs).executables(self._command, self._environment),
        )
        self._listing.replace_last(self.repeat)

    def _losses(self) -> list[str]:
        losses = self._ledger.losses() if self._ledger else []
        if (failures := self._live.failures) and not losses:
            losses.append(f"{counted(failures, 'probe')} stopped, as the program's stderr says")
        if (log := self._files.get("log")) and (is_held := has_writer(log)) is not False:
            detach(log)
            if is_held and log.stat().st_size:
                losses.append("a process outlived the program, and still had CubeCL's log open")
        return losses

    def _choose_timer(self) -> list[str]:
        """Under `auto`, drops the file of the timer that saw nothing."""
        if not self._ledger or "log" not in self._files:
            return []
        has_logged = self._files["log"].stat().st_size > 0
        if has_logged and self._ledger.has_launches:
            return [_BOTH_TIMERS]
        self._files.pop("probe" if has_logged else "log").unlink()
        return []

    def _described(self) -> Mapping[str, str]:
        if not self._descriptions or not self._collector:
            return {}
        if not (known := self._descriptions.of_records(self._files.get("probe"))):
            return {}
        name = f"{self._stem}.kernels.json"
        run_folder.refuse_to_overwrite([self._folder / name])
        write_catalog(self._folder / name, known)
        return {"kernels": name}
