"""The timeline and a step's launches, as the settings say."""

from dataclasses import replace

from cubectl.profile.timeline import model
from cubectl.profile.timeline.analysis import TimelineBuilder
from cubectl.profile.timeline.listing import StepListing, list_step
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule


def timeline_of(inputs: Inputs, settings: ProfileSettings) -> model.Timeline:
    builder = TimelineBuilder(step_rule(settings))
    for launches in inputs.read():
        builder.add(launches)
    return finished_timeline(builder, inputs)


def finished_timeline(builder: TimelineBuilder, inputs: Inputs) -> model.Timeline:
    repeats = [source.recorded for source in inputs.sources if source.recorded]
    walls = [one.repeat.wall_ns for one in repeats]
    has_wall = len(walls) == len(inputs.sources) and all(walls)
    has_memory_log = any(one.file("memory") for one in repeats)
    return builder.timeline(
        wall_ns=sum(walls) if has_wall else None,
        memory_log=inputs.contents().memory if has_memory_log else (),
        notes=inputs.notes,
    )


def step_of(inputs: Inputs, settings: ProfileSettings, number: int) -> StepListing:
    listing = list_step(next(inputs.read()), number, step_rule(settings))
    others = ["the step is of the first run"] if len(inputs.sources) > 1 else []
    return replace(listing, notes=(*inputs.notes, *others))
