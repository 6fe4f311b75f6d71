"""Joins a kernel's name in the log to its compilations, and those to dumped SPIR-V modules."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cubectl.profile.comparison.matching import pair_names
from cubectl.profile.model.names import SEPARATOR, base_name, portable_name
from cubectl.profile.readers.text_log.compilations import Compilation, CompiledKernel
from cubectl.spirv import Module
from cubectl.spirv.grammar import opcode_name

_ENTRY_POINT = re.compile(r'^\s*OpEntryPoint \w+ \S+ "(.*?)"', re.MULTILINE)
_BOUND = re.compile(r"^; Bound: (\d{1,10})", re.MULTILINE)
_OPCODE = re.compile(r"^\s*(?:%\w+ = +)?(Op\w+)", re.MULTILINE)
_WORD = re.compile(r"[a-z0-9]+")


@dataclass(frozen=True, eq=False)
class Dump:
    """What identifies a module, so that only those to be shown are kept in memory."""

    path: Path
    entry_point: str
    bound: int
    opcodes: Counter[str]
    instructions: int

    @classmethod
    def of(cls, path: Path, module: Module) -> "Dump":
        binary = module.binary
        opcodes = Counter(opcode_name(binary.opcode(start)) for start in binary.starts)
        entry_point = module.entry_points[0].name if module.entry_points else path.stem
        return cls(path, entry_point, binary.bound, opcodes, len(module.eligible))


@dataclass(frozen=True)
class Joined:
    variants: tuple[tuple[Compilation, Dump | None], ...]
    namesakes: tuple[Dump, ...]
    """Where no variant has a dump: modules that are named like the kernel."""

    @property
    def dumps(self) -> list[Dump]:
        return [dump for _, dump in self.variants if dump] or list(self.namesakes)

    def of_hash(self, suffix: str) -> "Joined":
        """The one variant whose names end in `suffix`."""
        return Joined(
            tuple(pair for pair in self.variants if (pair[0].variant or "").endswith(suffix)),
            tuple(dump for dump in self.namesakes if dump.entry_point.endswith(suffix)),
        )


def join(
    names: Sequence[str], compiled: Sequence[CompiledKernel], dumps: Sequence[Dump]
) -> dict[str, Joined]:
    by_identity: dict[tuple[str, int], list[Dump]] = defaultdict(list)
    for dump in dumps:
        by_identity[dump.entry_point, dump.bound].append(dump)
    variants_of = {
        kernel.name: [(one, _dump_of(one, by_identity)) for one in kernel.variants]
        for kernel in compiled
    }
    taken = {dump for variants in variants_of.values() for _, dump in variants}
    namesakes = _by_name(names, (dump for dump in dumps if dump not in taken))
    joined = {}
    for name, compiled_names in _compiled_names(names, list(variants_of)):
        variants = tuple(one for other in compiled_names for one in variants_of[other])
        has_dump = any(dump for _, dump in variants)
        joined[name] = Joined(variants, () if has_dump else tuple(namesakes[name]))
    return joined


def _compiled_names(
    names: Sequence[str], compiled: Sequence[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    return ((name, pair.new) for pair in pair_names(names, compiled) for name in pair.base)


def _dump_of(variant: Compilation, by_identity: dict[tuple[str, int], list[Dump]]) -> Dump | None:
    """The log has the module as text. Kernels that differ in one operator share name and bound."""
    text = variant.source or ""
    entry_point, bound = _ENTRY_POINT.search(text), _BOUND.search(text)
    if not (entry_point and bound):
        return None
    logged = Counter(_OPCODE.findall(text))
    candidates = by_identity.get((entry_point[1], int(bound[1])), [])
    best = min(candidates, key=lambda dump: (logged - dump.opcodes).total(), default=None)
    if best:
        # Variants that differ only in constants tie, and take the tied modules in turn.
        candidates.remove(best)
        candidates.append(best)
    return best


def _by_name(names: Sequence[str], dumps: Iterable[Dump]) -> dict[str, list[Dump]]:
    """`MatmulEntry | f16` is `matmul_entry_f_f16`. The longest name that fits takes a module."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_stem["".join(_WORD.findall(base_name(name).lower()))].append(name)
    found: dict[str, list[Dump]] = defaultdict(list)
    for dump in dumps:
        words = _WORD.findall(dump.entry_point.lower())
        stems = ("".join(words[:count]) for count in range(len(words), 0, -1))
        fitting = next((by_stem[stem] for stem in stems if stem in by_stem), [])
        for name in fitting:
            generics = portable_name(name).lower().split(SEPARATOR)[1:]
            if len(fitting) == 1 or set(generics) <= set(words):
                found[name].append(dump)
    return found
