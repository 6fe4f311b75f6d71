"""Device time as a tree of the program's frames and modules, beside the base's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cubectl.profile.model.origins import Line, Phase
from cubectl.profile.origins.naming import Label, path_of
from cubectl.profile.origins.shares import Part, shares_of

_LEAST_SHARE = 0.0005
_DEEPEST = 100
_UNATTRIBUTED = Label("(unattributed)")


@dataclass
class Tree:
    """Times are for a mean steady step, or for a run, and include the children's."""

    times: dict[Phase, float] = field(default_factory=lambda: defaultdict(float))
    children: dict[Label, "Tree"] = field(default_factory=lambda: defaultdict(Tree))
    text: str | None = None
    """The line that called it."""

    @property
    def total_ns(self) -> float:
        return sum(self.times.values())


@dataclass(frozen=True)
class Flame:
    name: str
    place: Line | None
    new: dict[Phase, int]
    base: dict[Phase, int]
    children: tuple["Flame", ...]


def tree_of(parts: Sequence[Part]) -> Tree:
    root, steps = Tree(), sum(part.steps or 1 for part in parts)
    for origin, time, *_ in (share for part in parts for share in shares_of(part.trace)):
        texts = {frame.place: frame.text for frame in origin.stack} if origin else {}
        phase: Phase = origin.phase if origin else "other"
        node = root
        node.times[phase] += time / steps
        for label in path_of(origin)[:_DEEPEST] if origin else [_UNATTRIBUTED]:
            node = node.children[label]
            node.times[phase] += time / steps
            node.text = texts.get(label.place) if label.place else None
    return root


def flame_of(new: Tree, base: Tree) -> Flame:
    least = _LEAST_SHARE * max(new.total_ns, base.total_ns)

    def joined(label: Label, new: Tree, base: Tree) -> Flame:
        children = (
            joined(*one) for one in _paired(new, base) if max(t.total_ns for t in one[1:]) > least
        )
        times = ({phase: round(ns) for phase, ns in one.times.items()} for one in (new, base))
        return Flame(label.name, label.place, next(times), next(times), tuple(children))

    return joined(Label("all"), new, base)


def _paired(new: Tree, base: Tree) -> Iterator[tuple[Label, Tree, Tree]]:
    """Calls of one name are paired by their line's text, and the rest in the order of their lines.
    So code may move."""
    sides = [
        dict(sorted(one.children.items(), key=lambda pair: pair[0].place or Line("", 0)))
        for one in (new, base)
    ]
    for by_text in (True, False):
        keyed: list[dict[object, Label]] = [{}, {}]
        for side, labels in zip(sides, keyed, strict=True):
            seen = Counter[object]()
            for label, tree in side.items():
                seen[key := (label.name, by_text and tree.text and tree.text.strip())] += 1
                labels[key, seen[key]] = label
        for key, label in keyed[0].items():  # type: ignore[assignment]
            if key in keyed[1]:
                yield label, sides[0].pop(label), sides[1].pop(keyed[1][key])
    yield from ((label, tree, Tree()) for label, tree in sides[0].items())
    yield from ((label._replace(place=None), Tree(), tree) for label, tree in sides[1].items())
