"""The host's threads in a run's steps."""

from dataclasses import replace

from cubectl.errors import InputError
from cubectl.profile.host.building import graph_of
from cubectl.profile.host.threads import HostTime, host_time
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.steps.finding import NO_STEPS, NO_STEPS_FIX
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.analysis import TimelineBuilder
from cubectl.profile.timeline.model import Timeline
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.inputs.origins import NO_ORIGINS_FIX
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule
from cubectl.workflow.profiling.timelines import finished_timeline


def median_run(inputs: Inputs, settings: ProfileSettings) -> tuple[Account, Timeline]:
    """The timeline of all, and the account that its verdict is of."""
    builder = TimelineBuilder(step_rule(settings))
    accounts = [builder.add(attributed(launches) or launches) for launches in inputs.read()]
    timeline = finished_timeline(builder, inputs)
    return accounts[timeline.devices[timeline.main].run - 1], timeline


def host_time_of(inputs: Inputs, settings: ProfileSettings) -> HostTime:
    account, _ = median_run(inputs, settings)
    if not account.steps:
        raise InputError(NO_STEPS, path=inputs.name, fix=NO_STEPS_FIX)
    graph = graph_of(account.lane.whole, account.steps, account.lane.place)
    if not graph or not graph.measured_ns:
        problem = "the recording does not say what the host's threads did"
        raise InputError(problem, path=inputs.name, fix=NO_ORIGINS_FIX)
    as_one = [f"the host's threads count as one; to tell Burn's apart, {NO_ORIGINS_FIX}"]
    is_one = inputs.records and any(actor.role == "host" for actor in graph.actors.values())
    found = host_time(graph)
    return replace(found, notes=(*inputs.notes, *found.notes, *(as_one if is_one else [])))
