"""What a reader is given, and what it has to have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from cubectl.profile.model.identity import Known
from cubectl.profile.model.launches import Launches


@dataclass(frozen=True)
class Reading:
    stream: BinaryIO
    """From the start of the input, and no longer gzipped."""
    name: str
    path: Path | None = None
    """The file, if the input is one. It may be gzipped."""
    is_gzipped: bool = False
    known: Sequence[Known] = ()
    """What CubeCL's log said of the kernels, in another run of the program."""
    is_cubecl: bool = False
    on_progress: Callable[[], object] = lambda: None


class Reader(Protocol):
    """A module of this package."""

    def recognises(self, head: bytes) -> bool:
        """Whether an input that starts with `head`, up to 64 KiB, is of this format."""

    def read(self, reading: Reading) -> Launches:
        """Raises InputError."""
