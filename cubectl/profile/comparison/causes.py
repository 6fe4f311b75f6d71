"""Splits the change in a run's time into what caused it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cubectl.profile.model.names import base_name

Kind = Literal["slower", "faster", "more_launches", "fewer_launches", "added", "removed", "swapped"]

_MOST_NAMED = 40


@dataclass(frozen=True)
class Cause:
    kind: Kind
    delta_ns: int
    """Time lost in each run, or gained if negative."""
    name: str | None
    """A kernel or a variant. Null for the sum of the smallest causes of a kind."""
    description: str | None = None
    replaces: str | None = None
    """For `swapped`, what the base launched in its place."""
    count: int = 1


class Unit(NamedTuple):
    """A kernel or a variant, with its steady launches and their time in one run of each side."""

    name: str
    description: str | None
    base_launches: float
    new_launches: float
    base_ns: float
    new_ns: float


class _Share(NamedTuple):
    kind: Kind
    delta_ns: float
    unit: Unit
    replaces: str | None = None


def _shares_of(unit: Unit) -> Iterator[_Share]:
    """Slower launches count as often as both sides have them. The rest is due to their number."""
    common = min(unit.base_launches, unit.new_launches)
    speed = common and common * (
        unit.new_ns / unit.new_launches - unit.base_ns / unit.base_launches
    )
    yield _Share("slower" if speed > 0 else "faster", speed, unit)
    number = unit.new_ns - unit.base_ns - speed
    yield _Share("more_launches" if number > 0 else "fewer_launches", number, unit)


def _shares_of_strangers(added: list[Unit], removed: list[Unit]) -> Iterator[_Share]:
    """One stands in for another if nothing else that came or went could."""

    def launches(unit: Unit) -> int:
        return round(unit.base_launches + unit.new_launches)

    keys: list[Callable[[Unit], Hashable]] = [
        lambda unit: (base_name(unit.name), launches(unit)),
        launches,
        lambda unit: base_name(unit.name),
    ]
    for key in keys:
        groups: dict[Hashable, tuple[list[Unit], list[Unit]]] = defaultdict(lambda: ([], []))
        for side, units in enumerate((added, removed)):
            for unit in units:
                groups[key(unit)][side].append(unit)
        added, removed = [], []
        for born, gone in groups.values():
            if len(born) == len(gone) == 1:
                yield _Share("swapped", born[0].new_ns - gone[0].base_ns, born[0], gone[0].name)
            else:
                added += born
                removed += gone
    yield from (_Share("added", unit.new_ns, unit) for unit in added)
    yield from (_Share("removed", -unit.base_ns, unit) for unit in removed)


def explain(
    shared: Iterable[Unit], added: list[Unit], removed: list[Unit], delta_ns: int
) -> tuple[Cause, ...]:
    """Largest first. Their `delta_ns` add up to that of the whole."""
    shares = [share for unit in shared for share in _shares_of(unit)]
    shares += _shares_of_strangers(added, removed)
    shares = [share for share in shares if abs(share.delta_ns) >= 0.5]
    shares.sort(key=lambda share: (-abs(share.delta_ns), share.unit.name))
    causes = [
        Cause(kind, round(delta), unit.name, unit.description, replaces)
        for kind, delta, unit, replaces in shares[:_MOST_NAMED]
    ]
    causes += _summed((share.kind, round(share.delta_ns), 1) for share in shares[_MOST_NAMED:])
    if causes:
        rounding = delta_ns - sum(cause.delta_ns for cause in causes)
        causes[0] = replace(causes[0], delta_ns=causes[0].delta_ns + rounding)
    return tuple(causes)


def summed(causes: Iterable[Cause]) -> list[Cause]:
    """One without a name for each kind."""
    return _summed((cause.kind, cause.delta_ns, cause.count) for cause in causes)


def _summed(parts: Iterable[tuple[Kind, int, int]]) -> list[Cause]:
    deltas, counts = Counter[Kind](), Counter[Kind]()
    for kind, delta_ns, count in parts:
        deltas[kind] += delta_ns
        counts[kind] += count
    sums = (Cause(kind, delta, None, count=counts[kind]) for kind, delta in deltas.items())
    return sorted(sums, key=lambda cause: -abs(cause.delta_ns))
