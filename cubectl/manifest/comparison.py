"""Manifests as sets. Order, repeats and layout seeds do not count."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cubectl.manifest import model as m
from cubectl.manifest.encoder import Encoder
from cubectl.manifest.kernels import Kernel, Manifest


class Fingerprints(Encoder):
    """Gives equal bytes to values that differ only in layout seeds, which change with each build.

    A type inside a value is written as a number, so the cost is linear however much is shared.
    """

    def __init__(self) -> None:
        super().__init__()
        self._numbers: dict[bytes, int] = {}
        self._known: dict[m.Ty, int] = {}

    def of(self, value: m.Instance | m.Arg) -> bytes:
        self.out = bytearray()
        if isinstance(value, m.Instance):
            self.instance(value)
        else:
            self.arg(value)
        return bytes(self.out)

    def seed(self, digits: str) -> None:
        """Left out."""

    def type(self, ty: m.Ty) -> None:
        if ty not in self._known:
            outer, self.out = self.out, bytearray()
            self.shape(ty.shape)
            self._known[ty] = self._numbers.setdefault(bytes(self.out), len(self._numbers))
            self.out = outer
        self.leb(self._known[ty])

    def distinct(self, kernels: Iterable[Kernel]) -> dict[bytes, Kernel]:
        """The first of each set of equal kernels."""
        found: dict[bytes, Kernel] = {}
        for kernel in kernels:
            found.setdefault(self.of(kernel._instance), kernel)
        return found


@dataclass(frozen=True)
class Difference:
    """Kernel names, sorted."""

    removed: tuple[str, ...]
    added: tuple[str, ...]
    changed: tuple[str, ...]
    """Spelled alike in both, but a type's definition or a const's type is not the same."""
    common: int

    @property
    def same(self) -> bool:
        return not (self.removed or self.added or self.changed)


def diff_manifests(old: Manifest, new: Manifest) -> Difference:
    """Compare as sets, ignoring layout seeds."""
    fingerprints = Fingerprints()
    before, after = fingerprints.distinct(old.kernels), fingerprints.distinct(new.kernels)
    removed = {kernel.name for key, kernel in before.items() if key not in after}
    added = {kernel.name for key, kernel in after.items() if key not in before}
    return Difference(
        removed=tuple(sorted(removed - added)),
        added=tuple(sorted(added - removed)),
        changed=tuple(sorted(removed & added)),
        common=len(before.keys() & after.keys()),
    )


def merge_manifests(manifests: Iterable[Manifest]) -> Manifest:
    """Each kernel once, as and where it first appears."""
    kernels = (kernel for manifest in manifests for kernel in manifest.kernels)
    return Manifest(tuple(Fingerprints().distinct(kernels).values()))


def repeated_names(manifest: Manifest) -> list[str]:
    counts = Counter(kernel.name for kernel in manifest.kernels)
    return [name for name, count in counts.items() if count > 1]
