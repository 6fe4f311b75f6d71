"""Says what each byte of a manifest means, by watching the decoder."""

from collections.abc import Iterator
from dataclasses import dataclass

from cubectl.errors import InputError
from cubectl.manifest import model as m
from cubectl.manifest.decoder import Decoder
from cubectl.manifest.layouts import END_MARKER, Tags
from cubectl.manifest.literals import quoted
from cubectl.manifest.reader import body_of, iter_kernels
from cubectl.manifest.spelling import Speller, abridged


@dataclass(frozen=True, slots=True)
class Annotation:
    """A run of bytes. The heading of a kernel has none."""

    offset: int
    data: bytes
    level: int
    meaning: str


class _Watcher(Decoder):
    """Notes each primitive as it is read. A larger one replaces the notes of its parts."""

    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(data, name)
        self.notes: list[Annotation] = []
        self._speller = Speller()

    def _note(self, start: int, what: str, value: object) -> None:
        while self.notes and self.notes[-1].offset >= start:
            self.notes.pop()
        label = what.removeprefix("the ").removeprefix("an ").removeprefix("a ")
        data = self.data[start : self.position]
        self.notes.append(Annotation(start, data, self.level, f"{label}: {value}"))

    def byte(self, what: str) -> int:
        start, value = self.position, super().byte(what)
        self._note(start, what, value)
        return value

    def fixed(self, size: int, what: str) -> int:
        start, value = self.position, super().fixed(size, what)
        self._note(start, what, f"{value:#x}")
        return value

    def leb(self, what: str) -> int:
        start, value = self.position, super().leb(what)
        self._note(start, what, value)
        return value

    def flag(self, what: str) -> bool:
        start, value = self.position, super().flag(what)
        self._note(start, what, "yes" if value else "no")
        return value

    def tag(self, tags: Tags) -> str:
        start, value = self.position, super().tag(tags)
        self._note(start, tags.what, value)
        return value

    def text(self, what: str) -> str:
        start, value = self.position, super().text(what)
        self._note(start, what, quoted(abridged(value), '"'))
        return value

    def shorthand(self, start: int, target: int) -> m.Ty:
        ty = super().shorthand(start, target)
        self._note(start, "shorthand", f"{abridged(self._speller.arg(ty), 60)} at {target:#x}")
        return ty

    def definition(self, item: m.DefId) -> m.AdtDef:
        return self.new_definition(item)


def annotate(data: bytes, name: str) -> Iterator[Annotation]:
    """Every byte, in order. For a damaged file, those before the fault, and then its error."""
    watcher = _Watcher(data.removesuffix(END_MARKER), name)
    try:
        for number, kernel in enumerate(iter_kernels(watcher), start=1):
            if number == 1:
                yield watcher.notes.pop(0)  # The kernel count.
            yield Annotation(watcher.notes[0].offset, b"", 0, f"kernel {number}: {kernel.name}")
            yield from watcher.notes
            watcher.notes.clear()
    except InputError:
        yield from watcher.notes
        body_of(data, name)  # A missing end marker explains whatever came of it.
        raise
    yield from watcher.notes
    yield Annotation(len(body_of(data, name)), END_MARKER, 0, "end marker")
