"""What `explain`, `profile host`, `layers` and `memory` say of the runs, from one reading."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubectl.profile.advice.model import Explanation
from cubectl.profile.host.building import graph_of
from cubectl.profile.host.threads import HostTime, host_time
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.origins import Attributed
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.origins.holdings import holdings_of, levels
from cubectl.profile.origins.layers import layers_of
from cubectl.profile.origins.memory import DeviceMemory, memory_of
from cubectl.profile.origins.shares import Part, part_of
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.model import DeviceTimeline, Memory, Timeline
from cubectl.settings import Configuration
from cubectl.workflow.explain.explaining import explanation_of
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule
from cubectl.workflow.report.flame import Flame, flame_of, tree_of
from cubectl.workflow.report.program import Program, program_of

_MOST_LEVELS = 2000


@dataclass(frozen=True)
class Story:
    account: Account
    timeline: Timeline
    explanation: Explanation
    host: HostTime | None
    pool: Memory | None
    tensors: DeviceMemory | None
    """Of the first run, as in `profile memory`. Where there are any, `pool` is of that run too."""
    in_use: Sequence[tuple[int, int]]
    program: Program | None
    flame: Flame | None

    @property
    def device(self) -> DeviceTimeline:
        return self.timeline.devices[self.timeline.main]

    @property
    def plots_the_pool(self) -> bool:
        """Not where it would flatten the tensors' line."""
        return not (
            self.pool and self.tensors and self.pool.peak_bytes > 4 * self.tensors.peak_bytes
        )


def story_of(
    accounts: Sequence[Account],
    timeline: Timeline,
    base: Sequence[Launches],
    inputs: Inputs,
    configuration: Configuration,
) -> Story:
    settings, account = configuration.settings, accounts[timeline.devices[timeline.main].run - 1]
    explanation = explanation_of(account, timeline, inputs, configuration)
    graph = account.steps and graph_of(account.lane.whole, account.steps, account.lane.place)
    host = host_time(graph) if graph and graph.measured_ns else None
    first = accounts[0].lane.whole
    tensors = memory_of(first, accounts[0].steps) if getattr(first, "hooks", None) else None
    tensors = tensors if tensors and tensors.source == "hooks" else None
    pool = timeline.devices[0].memory if tensors else timeline.memory

    def parts_of(runs: Sequence[Launches]) -> list[Part]:
        traces = filter(None, map(attributed, runs))
        parts = [part_of(trace, step_rule(settings.profile)) for trace in traces]
        return [part for part in parts if bool(part.steps) == bool(parts[0].steps)]

    program = flame = None
    if parts := parts_of([one.lane.whole for one in accounts]):
        layers = layers_of(parts, "line", settings.work.peak_matrix_gflops)
        lines = host.lines if host else ()
        program = program_of(parts, layers, lines, tensors, explanation.findings, settings.source)
        # A step cannot be held against a whole run.
        others = [part for part in parts_of(base) if bool(part.steps) == bool(parts[0].steps)]
        flame = flame_of(tree_of(parts), tree_of(others))
    in_use = _in_use(accounts[0]) if tensors else []
    return Story(account, timeline, explanation, host, pool, tensors, in_use, program, flame)


def _in_use(account: Account) -> list[tuple[int, int]]:
    """Thinned to the lowest and the highest of each stretch."""
    trace = account.lane.whole
    assert isinstance(trace, Attributed)
    assert trace.hooks
    times, sizes = levels(holdings_of(trace.hooks.buffers, trace.cause))
    stretches = np.array_split(np.arange(len(sizes)), min(len(sizes), _MOST_LEVELS // 2))
    kept = np.unique([at[[sizes[at].argmin(), sizes[at].argmax()]] for at in stretches])
    return list(
        zip((times[kept] - account.lane.span[0]).tolist(), sizes[kept].tolist(), strict=True)
    )
