"""The counters in a probe's file, as probes/c/vulkan/counters.h lays them out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cubectl.profile.model.identity import EntryPoint, named_entry_points
from cubectl.profile.model.launches import Role
from cubectl.profile.model.trace import Trace
from cubectl.profile.readers import probe
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.probe_blocks import Block, iter_blocks
from cubectl.profile.work.model import Size

UNKNOWN_GRID = (0, 0, 0)

_KIND = 16
_MISSED = 0xFFFFFFFF
_COUNT = np.dtype([("value", "<u8"), ("key", "<u4", 5), ("_", "<u4")])


@dataclass
class Counted:
    """One variant's launches and counters, by grid."""

    block: Size = (0, 0, 0)
    launches: Counter[Size] = field(default_factory=Counter)
    counters: defaultdict[Size, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    missed: int = 0
    """Launches whose counters were not read."""

    def forget_grids(self) -> None:
        self.launches = Counter({UNKNOWN_GRID: self.launches.total()})
        self.counters = defaultdict(Counter, {UNKNOWN_GRID: sum(self.counters.values(), Counter())})


def read_counters(path: Path) -> tuple[Trace, dict[EntryPoint, Counted]]:
    """The launches, which have no times, and the program's own variants in order of first use."""
    found: defaultdict[EntryPoint, Counted] = defaultdict(Counted)
    with path.open("rb") as stream:
        trace = probe.read(Reading(stream, str(path)))
        stream.seek(0)
        kernels: dict[tuple[int, int, int], EntryPoint] = {}
        for block in iter_blocks(stream):
            if block.kind == probe.Kind.KERNEL:
                code_hash, number, _ = block.items(probe.KERNEL)[0].item()
                name = block.text(probe.KERNEL.itemsize)
                kernels[*block.process, number] = EntryPoint(name, code_hash)
            elif block.kind == _KIND:
                _add_counts(block, kernels, found)
    # Every launch leaves a count, so these are the entry points that the trace was named from.
    by_name = dict(zip(named_entry_points([*found]), found.items(), strict=True))
    own = dict(by_name[name] for name in trace.variants if name in by_name)
    _add_launches(trace, [by_name.get(name, (None, Counted()))[1] for name in trace.variants])
    return trace, {entry_point: one for entry_point, one in own.items() if one.launches}


def _add_counts(
    block: Block,
    kernels: dict[tuple[int, int, int], EntryPoint],
    found: defaultdict[EntryPoint, Counted],
) -> None:
    items = block.items(_COUNT)
    keys, places = np.unique(items["key"], axis=0, return_inverse=True)
    sums = np.zeros(len(keys), np.uint64)
    np.add.at(sums, places.ravel(), items["value"])
    for (kernel, counter, x, y, z), value in zip(keys.tolist(), sums.tolist(), strict=True):
        counted = found[kernels[*block.process, kernel]]
        if counter == _MISSED:
            counted.missed += value
        else:
            counted.counters[x, y, z][counter] += value


def _add_launches(trace: Trace, by_variant: list[Counted]) -> None:
    is_own = trace.has_role(Role.PROGRAM, Role.TRIAL)
    setups, firsts, counts = np.unique(
        trace.setup_ids[is_own], return_index=True, return_counts=True
    )
    queues: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
    variants = trace.variant_ids[is_own][firsts].tolist()
    for variant, setup, count in zip(variants, trace.setups[setups], counts.tolist(), strict=True):
        by_variant[variant].launches[tuple(setup["grid"].tolist())] += count
        by_variant[variant].block = tuple(setup["block"].tolist())
        queues[variant].add((int(setup["process"]), int(setup["stream"])))
    for variant, used in queues.items():
        # Launches on two queues of one process may overlap, and then share their counts.
        is_shared = len(used) > len({process for process, _ in used})
        if is_shared and len(by_variant[variant].launches) > 1:
            by_variant[variant].forget_grids()
