"""Pairs the kernels of two sides, which may come from different builds, levels or releases."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from cubectl.profile.comparison.measurements import Part
from cubectl.profile.model.names import base_name, identity_of, portable_name

Key = TypeVar("Key", bound=Hashable)


class Pair(NamedTuple):
    """A side has no name if it lacks the kernel, and several if the other lumps them together."""

    name: str
    base: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def is_on_both_sides(self) -> bool:
        return bool(self.base and self.new)


class Variant(NamedTuple):
    """What can identify a variant or a shape when its name has changed."""

    part: Part
    launches: float
    cost: float


def grouped(key: Callable[[str], Key], names: Iterable[str]) -> dict[Key, list[str]]:
    groups: dict[Key, list[str]] = defaultdict(list)
    for name in sorted(names):
        groups[key(name)].append(name)
    return groups


def _unpaired(base: Iterable[str], new: Iterable[str]) -> Iterator[Pair]:
    yield from (Pair(name, (name,), ()) for name in sorted(base))
    yield from (Pair(name, (), (name,)) for name in sorted(new))


def _fingerprint(variant: str) -> str:
    """A driver and a log name a variant's generics differently, and give it the same hash."""
    return identity_of(variant).variant_key or variant


def renamed_kernels(base: Mapping[str, Part], new: Mapping[str, Part]) -> list[Pair]:
    """Kernels whose variants are the same under other names."""
    before = {_fingerprint(name): base[name].kernel for name in base.keys() - new.keys()}
    groups: list[tuple[set[str], set[str]]] = []
    for name in sorted(new.keys() - base.keys()):
        if (kernel := before.get(_fingerprint(name))) is not None:
            old, young = {kernel}, {new[name].kernel}
            for group in [group for group in groups if group[0] & old or group[1] & young]:
                groups.remove(group)
                old, young = old | group[0], young | group[1]
            groups.append((old, young))
    return [
        Pair(min(young if len(young) == 1 else old), tuple(sorted(old)), tuple(sorted(young)))
        for old, young in groups
    ]


def pair_names(
    base_names: Iterable[str], new_names: Iterable[str], renamed: Iterable[Pair] = ()
) -> Iterator[Pair]:
    base, new = set(base_names), set(new_names)
    for pair in renamed:
        if base.issuperset(pair.base) and new.issuperset(pair.new):
            yield pair
            base.difference_update(pair.base)
            new.difference_update(pair.new)
    if base == new:
        yield from (Pair(name, (name,), (name,)) for name in sorted(base))
        return
    # Up to 0.5, names have no generics. Anywhere else, `Gelu | f16` is not `Gelu | f32`.
    has_bare_side = any(all(name == base_name(name) for name in side) for side in (base, new))
    keys: list[Callable[[str], str]] = [base_name] if has_bare_side else [str, portable_name]
    for key in keys:
        base_groups, new_groups = grouped(key, base), grouped(key, new)
        for shared in sorted(base_groups.keys() & new_groups.keys()):
            before, after = base_groups[shared], new_groups[shared]
            yield Pair(after[0] if len(after) == 1 else shared, tuple(before), tuple(after))
            base.difference_update(before)
            new.difference_update(after)
    yield from _unpaired(base, new)


def pair_variants(base: Mapping[str, Variant], new: Mapping[str, Variant]) -> Iterator[Pair]:
    """The variants of one kernel: by name, and then, as hashes change, by what they compute."""
    same = {name: name for name in base.keys() & new.keys()}
    hashed = {_fingerprint(name): name for name in base.keys() - same.keys()}
    for name in sorted(new.keys() - same.keys()):
        if old := hashed.pop(_fingerprint(name), None):
            same[name] = old
    yield from (Pair(name, (same[name],), (name,)) for name in sorted(same))
    shared = {*same, *same.values()}
    gone = grouped(lambda name: base[name].part.ops, base.keys() - shared)
    born = grouped(lambda name: new[name].part.ops, new.keys() - shared)
    # A side that was recorded without descriptions cannot contradict the other.
    if not all(any(variant.part.ops for variant in side.values()) for side in (base, new)):
        gone, born = {(): sorted(base.keys() - shared)}, {(): sorted(new.keys() - shared)}
    for ops in sorted(gone.keys() | born.keys()):
        # Equals are paired in order of cost, which can shrink a change but never invents one.
        before = sorted(gone.get(ops, ()), key=lambda name: base[name][1:])
        after = sorted(born.get(ops, ()), key=lambda name: new[name][1:])
        if _are_alike([base[name] for name in before], [new[name] for name in after]) or (
            len(before) == len(after) == 1 and (ops or len(base) == len(new) == 1)
        ):
            yield from (Pair(b, (a,), (b,)) for a, b in zip(before, after, strict=True))
        else:
            yield from _unpaired(before, after)


def _are_alike(base: Sequence[Variant], new: Sequence[Variant]) -> bool:
    return [round(v.launches) for v in base] == [round(v.launches) for v in new]


def pair_parts(
    base: Mapping[str, Variant], new: Mapping[str, Variant]
) -> Iterator[tuple[Pair, list[Pair]]]:
    """Each pair of kernels, with the pairs of its variants."""
    before = grouped(lambda name: base[name].part.kernel, base)
    after = grouped(lambda name: new[name].part.kernel, new)
    parts = ({name: variant.part for name, variant in side.items()} for side in (base, new))
    for pair in pair_names(before, after, renamed_kernels(*parts)):
        old = {name: base[name] for kernel in pair.base for name in before[kernel]}
        young = {name: new[name] for kernel in pair.new for name in after[kernel]}
        yield pair, list(pair_variants(old, young))
