"""Records all that `explain` needs in one run of the program."""

from collections.abc import Callable, Mapping

from cubectl.errors import InputError
from cubectl.settings import Configuration
from cubectl.workflow.placement.child import Streams
from cubectl.workflow.recording.recorder import Recorder, Recording

# Long enough for a cold start that compiles every kernel, and then for some steps.
WINDOW = "90s"


def record(
    configure: Callable[[Mapping[str, object]], Configuration],
    note: Callable[[str], None],
    warn: Callable[[str], None],
) -> Recording:
    """`configure` loads the settings with some more flags. A program that runs on is stopped."""
    run = configure({}).settings.run
    flags: dict[str, object] = {"run.timer": "gpu", "run.profile": True, "run.origins": True}
    flags |= {"run.repeat": 1, "run.count": False, "run.sample": False, "run.spirv": False}
    if not run.duration and not run.on_signal:
        flags["run.duration"] = WINDOW
    if "then" not in run.model_fields_set:
        flags["run.then"] = "stop"

    def recorder(more: Mapping[str, object]) -> Recorder:
        # The program's output would be mixed into the answer.
        return Recorder(
            configure(flags | dict(more)), note=note, warn=warn, streams=Streams(stdout=2)
        )

    try:
        chosen = recorder({})
    except InputError as error:
        chosen = recorder({"run.origins": False})
        warn(f"going on without origins: {error.problem}")
    return chosen.record()
