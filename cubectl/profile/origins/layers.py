"""Device time for a step, by the program's frames, lines, modules, operations or phases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cubectl.profile.model.origins import (
    PHASES,
    Line,
    Origin,
    Phase,
    Stack,
    StackFrame,
    apportioned,
    own_part,
    plain_stack,
)
from cubectl.profile.origins.naming import Label, View, by_module, called, label_of, path_of
from cubectl.profile.origins.peaks import peak_gflops
from cubectl.profile.origins.shares import Part, Share, shares_of
from cubectl.profile.origins.transfers import CallKind, Calls, calls_of


@dataclass(frozen=True)
class Phases:
    forward_ns: int
    backward_ns: int
    optimizer_ns: int
    data_ns: int
    other_ns: int


@dataclass(frozen=True)
class Row:
    name: str
    place: Line | None
    """For a module or a function, the line that called it. For an operation, its heaviest line."""
    device_ns: int
    launches: int | float
    phases: Phases
    depth: int
    """In the tree, where a row's time includes that of the deeper rows that follow it."""
    module: str | None
    field: str | None
    flops: int
    gflops: float | None
    """Over the time of the operations that have FLOPs."""
    peak_share: float | None


@dataclass(frozen=True)
class Heaviest:
    """The module's type, or else the function, with the most time in one phase at one line."""

    name: str
    place: Line | None
    phase: Phase
    device_ns: int


@dataclass(frozen=True)
class HostCall:
    kind: CallKind
    place: Line | None
    stack: tuple[StackFrame, ...]
    count: float
    bytes: int
    host_ns: int


@dataclass(frozen=True)
class Layers:
    """Figures are for the mean steady step, or for a whole run if `steps` is null."""

    by: View
    steps: int | None
    step_ns: int | None
    total_ns: int
    unattributed_ns: int
    rows: tuple[Row, ...]
    heaviest: Heaviest | None
    flops: int
    flops_utilisation: float | None
    """The time that the matmuls and convolutions would take at the peak, over the step."""
    calls: tuple[HostCall, ...]
    notes: tuple[str, ...] = ()


@dataclass
class _Sum:
    phases: Counter[Phase] = field(default_factory=Counter)
    launches: float = 0
    flops: float = 0
    flops_ns: float = 0
    ideal_ns: float | None = 0
    places: Counter[Line | None] = field(default_factory=Counter)

    @property
    def time(self) -> int:
        return self.phases.total()


@dataclass(frozen=True)
class _Item:
    """An origin's part of one step."""

    origin: Origin
    device_ns: int
    launches: float
    flops: float
    ideal_ns: float | None


def layers_of(parts: Iterable[Part], view: View, peak: float | None = None) -> Layers:
    """Several runs count as one. `peak` is in GFLOP/s, and replaces the data sheet's."""
    shares: list[tuple[Share, str]] = []
    calls: list[tuple[Calls, int]] = []
    counts: list[int] = []
    lengths: list[int | None] = []
    has_steps = True
    for part in parts:
        trace = part.trace
        device = trace.devices.get(trace.places[0][1], "") if trace.places else ""
        shares += ((share, device) for share in shares_of(trace))
        counts.append(part.steps or 1)
        calls += ((each, counts[-1]) for each in calls_of(part))
        lengths.append(part.step_ns and part.step_ns * counts[-1])
        has_steps &= part.steps is not None
    count = sum(counts)
    total = round(sum(share.device_ns for share, _ in shares) / count)
    times = apportioned(total, [share.device_ns for share, _ in shares]) if shares else []
    items = [
        _item(share, time, count, lambda dtype, name=device: peak or peak_gflops(name, dtype))  # type: ignore[misc]
        for (share, device), time in zip(shares, times, strict=True)
        if share.origin
    ]
    step_ns = round(sum(filter(None, lengths)) / count) if all(lengths) else None
    whole = _summed(items, lambda _: [None])[None]
    return Layers(
        by=view,
        steps=count if has_steps else None,
        step_ns=step_ns,
        total_ns=total,
        unattributed_ns=total - whole.time,
        rows=tuple(_tree(items) if view == "tree" else _flat(items, view)),
        heaviest=_heaviest(items),
        flops=round(whole.flops),
        flops_utilisation=whole.ideal_ns / step_ns if whole.ideal_ns and step_ns else None,
        calls=_host_calls(calls, count),
    )


def _item(share: Share, time: int, count: int, peak_of: Callable[[str], float | None]) -> _Item:
    assert share.origin
    flops, operation = share.flops / count, share.origin.operation
    ideal_ns: float | None = 0
    if flops and operation:
        peak = peak_of(operation.inputs[0].dtype)
        ideal_ns = flops / peak if peak else None
    return _Item(share.origin, time, share.launches / count, flops, ideal_ns)


def _summed(
    items: Sequence[_Item], keys_of: Callable[[Origin], Iterable[object]]
) -> dict[object, _Sum]:
    sums: dict[object, _Sum] = defaultdict(_Sum)
    for item in items:
        operation, place = item.origin.operation, item.origin.place
        flops_ns = item.device_ns if operation and operation.flops else 0
        for each in (sums[key] for key in keys_of(item.origin)):
            each.phases[item.origin.phase] += item.device_ns
            each.places[place] += item.device_ns
            each.launches += item.launches
            each.flops += item.flops
            each.flops_ns += flops_ns
            is_known = each.ideal_ns is not None and item.ideal_ns is not None
            each.ideal_ns = (each.ideal_ns or 0) + (item.ideal_ns or 0) if is_known else None
    return sums


def _row(label: Label, each: _Sum, depth: int = 0) -> Row:
    launches = round(each.launches, 2)
    has_rate = bool(each.flops and each.flops_ns)
    return Row(
        name=label.name,
        place=label.place,
        device_ns=each.time,
        launches=int(launches) if launches == int(launches) else launches,
        phases=Phases(*(each.phases[phase] for phase in PHASES)),
        depth=depth,
        module=label.module,
        field=label.field,
        flops=round(each.flops),
        gflops=each.flops / each.flops_ns if has_rate else None,
        peak_share=each.ideal_ns / each.flops_ns if has_rate and each.ideal_ns else None,
    )


def _flat(items: Sequence[_Item], view: View) -> list[Row]:
    labels: dict[object, Label] = {}

    def key_of(origin: Origin) -> list[object]:
        label = label_of(origin, view)
        # A closure's line is also its function's.
        key = label.place if view == "line" and label.place else label
        labels.setdefault(key, label)
        return [key]

    rows = []
    for key, each in _summed(items, key_of).items():
        place = each.places.most_common(1)[0][0] if view == "operation" else labels[key].place
        rows.append(_row(labels[key]._replace(place=place), each))
    return sorted(rows, key=lambda row: (-row.device_ns, row.name, str(row.place)))


def _tree(items: Sequence[_Item]) -> Iterator[Row]:
    def prefixes(origin: Origin) -> list[object]:
        path = path_of(origin)
        return [path[: length + 1] for length in range(len(path))]

    sums = _summed(items, prefixes)
    children: dict[tuple[Label, ...], list[tuple[Label, ...]]] = defaultdict(list)
    for path in sums:
        assert isinstance(path, tuple)
        children[path[:-1]].append(path)

    def below(parent: tuple[Label, ...], depth: int) -> Iterator[Row]:
        if len(paths := children[parent]) > 1:
            paths.sort(key=lambda path: (-sums[path].time, str(path[-1])))
        for path in paths:
            yield _row(path[-1], sums[path], depth)
            yield from below(path, depth + 1)

    # Frames that everything passes through, such as `main`, say nothing.
    root: tuple[Label, ...] = ()
    while len(only := children[root]) == 1 and len(children[only[0]]) == 1:
        if sums[only[0]].time != sums[children[only[0]][0]].time:
            break
        root = only[0]
    return below(root, 0)


def _heaviest(items: Sequence[_Item]) -> Heaviest | None:
    times: Counter[tuple[str, Line | None, Phase]] = Counter()
    for item in items:
        origin, label = item.origin, by_module(item.origin)
        is_innermost = label.module and label.place == origin.place
        name = label.module if is_innermost else called(origin.stack)
        times[str(name), origin.place, origin.phase] += item.device_ns
    return next((Heaviest(*key, time) for key, time in times.most_common(1)), None)


def _host_calls(calls: Sequence[tuple[Calls, int]], count: int) -> tuple[HostCall, ...]:
    """One for each kind and stack of the user's."""
    sums: dict[tuple[CallKind, Stack], list[float]] = defaultdict(lambda: [0.0] * 3)
    examples: dict[tuple[CallKind, Stack], Origin] = {}
    for (kind, origin, *figures), steps in calls:
        examples.setdefault(key := (kind, own_part(origin.stack)), origin)
        for at, figure in enumerate(figures):
            sums[key][at] += figure * steps / count
    found = []
    for key, (number, size, time) in sums.items():
        where = examples[key].place, plain_stack(examples[key].stack)
        found.append(HostCall(key[0], *where, round(number, 2), round(size), round(time)))
    return tuple(sorted(found, key=lambda call: (call.kind, -call.count, str(call.place))))
