"""What a probe's file says that it lacks."""

import os
import struct
from pathlib import Path

from cubectl.profile.readers.probe import Kind
from cubectl.profile.readers.probe_blocks import HEADER, MAGIC, TRAILER
from cubectl.units import counted


class Ledger:
    """Reads only the blocks' headers, and can follow a file that grows."""

    def __init__(self, path: Path) -> None:
        self.has_launches = False
        self._path, self._offset, self._size, self._dropped = path, 0, 0, 0
        self._names: dict[tuple[int, int], str] = {}
        self._faults: dict[tuple[int, int], str] = {}
        self._unended: set[tuple[int, int]] = set()

    def all_have_ended(self) -> bool:
        """Or have stopped for a fault."""
        self._read_on()
        return self._unended <= self._faults.keys() and self._offset == self._size

    def losses(self) -> list[str]:
        self._read_on()
        found = []
        for process in sorted(self._unended):
            who = f"process {process[0]} ({self._names.get(process, 'unnamed')})"
            if fault := self._faults.get(process):
                found.append(f"the probe in {who} stopped: {fault}")
            else:
                found.append(f"{who} was killed or outlived the run, and left its records open")
        if self._dropped:
            found.append(f"the probe dropped {counted(self._dropped, 'record')}")
        if left := self._size - self._offset:
            found.append(f"{counted(left, 'byte')} of records are cut short or damaged")
        return found

    def _read_on(self) -> None:
        with self._path.open("rb") as stream:
            self._size = stream.seek(0, os.SEEK_END)
            while self._offset + HEADER.size <= self._size:
                stream.seek(self._offset)
                magic, _, _, kind, pid, nonce, size, count = HEADER.unpack(stream.read(HEADER.size))
                end = self._offset + HEADER.size + size * count + len(TRAILER)
                if magic != MAGIC or end > self._size:
                    return
                is_read = kind in (Kind.BEGIN, Kind.FAULT, Kind.DROPPED)
                self._note(kind, (pid, nonce), stream.read(size * count) if is_read else b"")
                self._offset = end

    def _note(self, kind: int, process: tuple[int, int], payload: bytes) -> None:
        self._unended.add(process)
        self._faults.pop(process, None)  # A probe that goes on had only made a remark.
        if kind == Kind.END:
            self._unended.remove(process)
        elif kind == Kind.BEGIN:
            self._names[process] = payload.decode(errors="replace")
        elif kind == Kind.FAULT:
            self._faults[process] = payload.decode(errors="replace")
        elif kind == Kind.DROPPED:
            self._dropped += sum(struct.unpack_from(f"<{len(payload) // 8}Q", payload))
        elif kind == Kind.LAUNCH:
            self.has_launches = True
