"""Device time by origin, as the settings say."""

from collections.abc import Iterator
from dataclasses import replace

from cubectl.errors import InputError
from cubectl.profile.model.origins import Attributed
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.origins.layers import Layers, layers_of
from cubectl.profile.origins.naming import View
from cubectl.profile.origins.shares import Part, part_of
from cubectl.settings import Settings
from cubectl.workflow.inputs.origins import NO_ORIGINS_FIX
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule


def with_origins(inputs: Inputs) -> Iterator[Attributed]:
    for launches in inputs.read():
        if not (trace := attributed(launches)):
            problem = "nothing says where its launches come from"
            fix = f"{NO_ORIGINS_FIX}, or with PyTorch's profiler and the CPU among its activities"
            raise InputError("; ".join([problem, *launches.notes]), path=launches.name, fix=fix)
        yield trace


def layers_in(inputs: Inputs, settings: Settings, view: View, *, whole_run: bool = False) -> Layers:
    def parts() -> Iterator[Part]:
        has_steps = None
        for trace in with_origins(inputs):
            rule = None if whole_run or has_steps is False else step_rule(settings.profile)
            part = part_of(trace, rule)
            if has_steps and not part.steps:
                inputs.notes.append(f"{trace.name}: left out, as it has no steps")
            else:
                has_steps = bool(part.steps)
                yield part

    found = layers_of(parts(), view, settings.work.peak_matrix_gflops)
    if 100 * found.unattributed_ns > found.total_ns:
        inputs.notes.append(
            f"{found.unattributed_ns / found.total_ns:.0%} of the time has no origin: a captured "
            "graph, another library or a process without the hooks launched it"
        )
    return replace(found, notes=tuple(inputs.notes))
