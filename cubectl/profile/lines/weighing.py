"""Gives samples their time.

Each busy multiprocessor yields samples, so a kernel of one cube has a hundredth of the samples of
one that fills the GPU for as long. Samples tell how a kernel's time is split, and a timer how much
there is.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from cubectl.profile.lines.model import LineProfile, Weight
from cubectl.profile.model.names import KernelName, base_name

_Key = Callable[[KernelName], str]
_KEYS: tuple[_Key, ...] = (
    lambda name: name.variant,
    lambda name: name.identity.variant_key or name.kernel,
    lambda name: "",
)


def weighed(profile: LineProfile, times_ns: Mapping[KernelName, float]) -> LineProfile:
    """`times_ns` is each variant's time in one run. The samples of each repeat add up to it."""
    runs = [list(_weighed(run, times_ns)) if run else [] for run in profile.runs]
    return replace(profile, runs=runs, is_timed=True)


def _weighed(run: Sequence[Weight], times_ns: Mapping[KernelName, float]) -> Iterator[Weight]:
    families: dict[str, tuple[list[Weight], list[KernelName]]] = defaultdict(lambda: ([], []))
    for weight in run:
        families[base_name(weight.kernel.kernel)][0].append(weight)
    for name in times_ns:
        families[base_name(name.kernel)][1].append(name)
    for weights, timed in families.values():
        # As finely as the two recordings name the variants alike.
        key = next(
            (key for key in _KEYS if {key(w.kernel) for w in weights} <= set(map(key, timed))),
            _KEYS[-1],
        )
        samples, total_ns = Counter[str](), defaultdict[str, float](float)
        for weight in weights:
            samples[key(weight.kernel)] += weight.amount
        for name in timed:
            total_ns[key(name)] += times_ns[name]
            if not samples[key(name)]:
                yield Weight(name, (), 0, ns=times_ns[name])
        for weight in filter(lambda weight: weight.amount, weights):
            own = key(weight.kernel)
            yield weight._replace(ns=total_ns[own] * weight.amount / samples[own])
