"""Decides when a driver's entry point, a log's label and a compilation are one kernel."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cubectl.profile.model.names import (
    SEPARATOR,
    KernelName,
    base_name,
    identity_of,
    without_suffix,
)

_TYPE = r"(?:b?f|flex|tf|[iu])(?:4|8|16|32|64)|[iu]size|bool|u?e\dm\d(?:x2)?"
# The macro adds `_PARAMETER_TYPE` for each generic, or `_PARAMETER_SIZE`.
_ENTRY_POINT = re.compile(
    rf"(?P<function>[a-z][a-z0-9]*(?:_[a-z0-9]+)*?)"
    rf"(?P<generics>_[a-z]+(?:_size)?_(?:{_TYPE}|\d+)(?:_[a-z0-9]+)*)?"
)
_LETTER_GENERICS = re.compile(rf"(?:_[a-z]_(?:{_TYPE}|\d+))+")
_LONGEST_ENTRY_POINT = 1024
_CALIBRATION = re.compile(
    r"LaunchOverhead|PrimeBuffer|(?:Compute(?:Direct|Cmma)|Memory(?:Direct|Read|Write))Throughput"
)


@dataclass(frozen=True)
class Known:
    """What CubeCL's log said of one compiled variant."""

    label: str
    """As the log names its launches, with the hash in releases that have one."""
    entry_point: str | None = None
    path: str | None = None
    ops: tuple[str, ...] = ()


class EntryPoint(NamedTuple):
    name: str
    code_hash: int = 0
    """Tells apart the variants of a release whose entry points have no hash."""


def hash_of(name: str) -> str | None:
    return identity_of(name).suffix or None


def is_calibration(name: KernelName) -> bool:
    return bool(_CALIBRATION.fullmatch(name.identity.function))


def entry_point_in(source: str, kernel: str) -> str | None:
    """The function that generated source defines for `kernel`, in any language."""
    letters = "_?".join(map(re.escape, base_name(kernel).lower()[:_LONGEST_ENTRY_POINT]))
    before = (
        r'OpEntryPoint \w+ \S+ "|\bfn |\bvoid (?:__launch_bounds__\([^)]*\))?|\bdefine [^@\n]*@'
    )
    found = re.search(rf"(?:{before})\s*({letters}(?:_\w+)?)\b", source)
    return found[1] if found else None


def _key(label: str) -> str:
    return (identity_of(label).variant_key or "").casefold()


def described(names: Iterable[KernelName], known: Sequence[Known]) -> tuple[KernelName, ...]:
    """A log's variants, with the paths and operations of their compilations."""
    if not known:
        return tuple(names)
    by_label: dict[str, list[Known]] = defaultdict(list)
    for one in known:
        by_label[one.label].append(one)
    return tuple(
        _with_facts(name, by_label.get(name.logged) or by_label.get(name.kernel, []))
        for name in names
    )


def _with_facts(name: KernelName, fitting: Sequence[Known]) -> KernelName:
    """Only what all that fit agree on."""
    paths, ops = {one.path for one in fitting}, {one.ops for one in fitting}
    return name._replace(
        path=paths.pop() if len(paths) == 1 else name.path,
        ops=ops.pop() if len(ops) == 1 else name.ops,
    )


def _parsed(entry_point: str) -> re.Match[str] | None:
    if len(entry_point) > _LONGEST_ENTRY_POINT or entry_point == "main":
        return None
    return _ENTRY_POINT.fullmatch(without_suffix(entry_point))


def _label_of(entry_point: str, is_cubecl: bool) -> str:
    """`gelu_f_f32_7823bc73` as the log would have it: `Gelu | f32_7823bc73`."""
    parts, suffix = _parsed(entry_point), hash_of(entry_point)
    if not parts or not (suffix or (is_cubecl and not re.search(r"_\d", parts["function"]))):
        return entry_point
    function = "".join(map(str.capitalize, parts["function"].split("_")))
    types = re.findall(rf"_({_TYPE})(?=_|\Z)", parts["generics"] or "")
    return SEPARATOR.join([function, *types]) + (suffix or "")


def _all_look_like_cubecl(entry_points: Iterable[EntryPoint]) -> bool:
    found = [_parsed(one.name) for one in entry_points if one.name != "main"]
    return all(parts and _LETTER_GENERICS.fullmatch(parts["generics"] or "") for parts in found)


def named_entry_points(
    entry_points: Sequence[EntryPoint], known: Sequence[Known] = (), *, is_cubecl: bool = False
) -> tuple[KernelName, ...]:
    """Names for distinct entry points, which come in order of their first launch.

    Without a hash, a name is taken for CubeCL's only if the program is known to use it, or all
    names have its form. Other programs' kernels keep their names.
    """
    is_cubecl = is_cubecl or bool(known) or _all_look_like_cubecl(entry_points)
    by_hash = {_key(one.label): one for one in known if hash_of(one.label)}
    by_entry_point: dict[str | None, list[Known]] = defaultdict(list)
    for one in known:
        by_entry_point[one.entry_point].append(one)
    namesakes = Counter(one.name for one in entry_points)
    seen: Counter[str] = Counter()
    names = []
    for entry_point, code_hash in entry_points:
        label = _label_of(entry_point, is_cubecl)
        fitting = by_entry_point.get(entry_point, [])
        if not fitting and (logged := by_hash.get(_key(label))):
            fitting = [logged]
        elif len(fitting) == namesakes[entry_point]:
            # Up to 0.10, only their order links variants to compilations.
            fitting = [fitting[seen[entry_point]]]
        seen[entry_point] += 1
        if len({one.label for one in fitting}) == 1:
            label = fitting[0].label
        kernel = entry_point if label == entry_point else without_suffix(label)
        variant = label
        if namesakes[entry_point] > 1 and not hash_of(label):
            variant += f"_{code_hash & 0xFFFFFFFF:08x}"
        names.append(_with_facts(KernelName(label, variant, kernel), fitting))
    return tuple(names)
