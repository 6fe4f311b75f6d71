"""Adds a repeat's origins to its launches."""

from dataclasses import replace

from cubectl.profile.model.launches import Launches
from cubectl.profile.model.trace import Trace
from cubectl.workflow.inputs.finding import Recorded

NO_ORIGINS_FIX = "record with `cubectl run --origins -- cargo run --release`"


def with_recorded_origins(trace: Launches, recorded: Recorded) -> Launches:
    hooks, stacks = recorded.file("hooks"), recorded.file("stacks")
    if not hooks or not stacks or trace.is_empty or not isinstance(trace, Trace):
        return trace
    if not (hooks.exists() and stacks.exists()):
        note = f"{(stacks if hooks.exists() else hooks).name} is missing, so there are no origins"
        return replace(trace, notes=(*trace.notes, note))
    from cubectl.profile.readers.hooks.reading import opened, with_origins
    from cubectl.profile.readers.hooks.stacks_file import read_stacks

    with opened(stacks) as stream:
        programs = read_stacks(stream, str(stacks))
    return with_origins(trace, hooks, programs, is_window=bool(recorded.repeat.window))
