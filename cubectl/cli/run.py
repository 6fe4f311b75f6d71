"""`cubectl run`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import (
    PASS_THROUGH,
    AsJson,
    Force,
    load_configuration,
    new_app,
    warn_of_misreadings,
)
from cubectl.cli.output import echo, note, print_json, warn
from cubectl.cli.profile.common import Top, duration, open_inputs, warn_all
from cubectl.cli.screen import Paragraph, Part, is_brief, print_screen
from cubectl.errors import InputError
from cubectl.files import shortened
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.profile.kernels.summary import Summary
    from cubectl.settings import Configuration
    from cubectl.workflow.recording.recorder import Recording

app = new_app()


def json_outputs() -> dict[str, type]:
    from cubectl.workflow.profiling.summaries import RunSummary

    return {"run": RunSummary}


def documents() -> dict[str, type]:
    from cubectl.profile.lines.sample_file import SampleFile
    from cubectl.profile.readers.catalog import Catalog
    from cubectl.workflow.runs.run_record import RunRecord

    return {"run": RunRecord, "kernels": Catalog, "samples": SampleFile}


@app.command(context_settings=PASS_THROUGH | {"help_option_names": ["-h", "--help"]})
def run(
    ctx: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="By default, run.command.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="By default, a new folder in runs/."),
    ] = None,
    timer: Annotated[
        Literal["auto", "gpu", "log"] | None,
        typer.Option(
            help="gpu times kernels on the device, and log is CubeCL's own. auto, the default, "
            "is gpu wherever a probe can see the program."
        ),
    ] = None,
    count: Annotated[
        bool | None,
        typer.Option("--count/--no-count", help="Count what kernels execute (Vulkan)."),
    ] = None,
    sample: Annotated[
        bool | None,
        typer.Option("--sample/--no-sample", help="Sample which lines kernels are on (CUDA)."),
    ] = None,
    origins: Annotated[
        bool | None,
        typer.Option(
            "--origins/--no-origins", help="Build with hooks, to tell which line launches what."
        ),
    ] = None,
    build_to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Only build with the hooks, to record elsewhere."),
    ] = None,
    repeat: Annotated[int | None, typer.Option(metavar="N", min=1, help="Measure N runs.")] = None,
    warmup_runs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Discard N runs first, to build, autotune and name kernels."
        ),
    ] = None,
    spirv: Annotated[
        bool | None,
        typer.Option(
            "--spirv/--no-spirv",
            help="Keep the SPIR-V. Except with --timer gpu, it rebuilds for lines.",
        ),
    ] = None,
    profile: Annotated[
        bool | None, typer.Option("--profile/--no-profile", help="Without: wall time only.")
    ] = None,
    skip: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Record only after this much time on the GPU."),
    ] = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Record a window this long.")
    ] = None,
    then: Annotated[
        Literal["continue", "stop"] | None,
        typer.Option(help="What the program does after the window. [default: continue]"),
    ] = None,
    on_signal: Annotated[
        bool | None,
        typer.Option(
            "--on-signal/--no-on-signal", help="Open a window at each SIGUSR1 or --trigger."
        ),
    ] = None,
    trigger: Annotated[
        bool, typer.Option("--trigger", help="Open a window in a run that has --on-signal.")
    ] = False,
    top: Top = None,
    force: Force = False,
    program_output: Annotated[
        Literal["stdout", "stderr", "none"],
        typer.Option(help="Where the program's stdout goes. stderr keeps it out of --json."),
    ] = "stdout",
    as_json: AsJson = False,
) -> None:
    """Record a program, and show what bounds it and which kernels took the time.

    The program keeps its stdin, stdout, signals and exit status.

    \b
    Examples:
      cubectl run -- cargo run --release
      cubectl run --warmup-runs 1 --repeat 5 -o runs/before -- cargo run --release
      cubectl run --origins -- cargo run --release
      cubectl run --skip 5m --for 10s --then stop -- cargo run --release
    """
    from subprocess import DEVNULL

    from cubectl.settings.translation import misreadings
    from cubectl.workflow.placement.child import Streams
    from cubectl.workflow.recording.recorder import Recorder

    flags = {
        "run.command": command,
        "run.output": output,
        "run.timer": timer,
        "run.count": count,
        "run.sample": sample,
        "run.origins": origins,
        "run.repeat": repeat,
        "run.warmup_runs": warmup_runs,
        "run.spirv": spirv,
        "run.profile": profile,
        "run.skip": skip,
        "run.duration": length,
        "run.then": then,
        "run.on_signal": on_signal,
        "profile.top": top,
    }
    configuration = load_configuration(ctx, flags)
    if trigger:
        _trigger(configuration, command)
        return
    if build_to:
        _build_to(configuration, build_to)
        return
    found = misreadings(configuration.settings, configuration.release())
    warn_of_misreadings(configuration, found)
    streams = Streams(stdout={"stdout": None, "stderr": 2, "none": DEVNULL}[program_output])
    recording = Recorder(configuration, note=note, warn=warn, streams=streams).record(force=force)
    summary = _summarize(configuration, recording)
    repeats = recording.record.repeats
    wall_ns = [repeat.wall_ns for repeat in repeats if repeat.measure == repeats[0].measure]
    if as_json:
        from cubectl.workflow.profiling.summaries import run_summary

        print_json("run", run_summary(recording.folder, recording.status, wall_ns, summary))
    else:
        parts = list(_time_parts(configuration, recording, summary)) if summary else []
        see = "`cubectl profile summary --all`"
        if any(repeat.measure == "count" for repeat in repeats):
            parts += _count_parts(configuration, recording)
            see = "`cubectl profile work --all`" + (f" and {see}" if summary else "")
        if parts:
            echo()
        if wall_ns and not repeats[0].window:
            parts.append(Paragraph(_wall_times(wall_ns)))
        has_top = bool(configuration.settings.profile.top)
        print_screen(parts, in_full=False, has_top=has_top, see=see)
    warn_all(summary.notes if summary else ())
    note(f"recorded in {shortened(recording.folder)}")
    if any(repeat.measure == "sample" for repeat in repeats):
        note("`cubectl profile lines` ranks the lines")
    if summary and configuration.settings.run.origins:
        note("`cubectl profile layers` shows the time by your own lines")
    raise typer.Exit(recording.status)


def _build_to(configuration: "Configuration", folder: Path) -> None:
    from cubectl.workflow.recording.environment import run_environment
    from cubectl.workflow.recording.origins.building import build_to

    settings = configuration.settings
    if not settings.run.command:
        raise InputError("no command to build", fix="give one after --, such as `cargo run`")
    environment = run_environment(settings, configuration.release())
    for program in build_to(folder, settings.run.command, environment, note):
        note(f"built {program}; record it with `cubectl run --origins -- {program}`")


def _trigger(configuration: "Configuration", command: list[str] | None) -> None:
    from cubectl.workflow.recording.windows import trigger

    if command:
        raise InputError("--trigger starts no program", fix="start it with --on-signal instead")
    note(f"triggered {trigger(configuration.settings.run)}")


def _summarize(configuration: "Configuration", recording: "Recording") -> "Summary | None":
    """The program's status is the command's, so a run without timings only earns a warning."""
    from cubectl.workflow.profiling.summaries import summarize_inputs

    is_timed = any(repeat.measure == "time" for repeat in recording.record.repeats)
    if configuration.settings.run.profile and is_timed:
        try:
            inputs = open_inputs(configuration, [shortened(recording.folder)])
            return summarize_inputs(inputs, configuration.settings.profile)
        except InputError as error:
            warn(f"{error}\nfix: {error.fix}")
    elif recording.status:
        warn(f"the program ended with status {recording.status}")
    return None


def _time_parts(
    configuration: "Configuration", recording: "Recording", summary: "Summary"
) -> Iterator[Part]:
    """The verdict leads: kernels that are ranked alone would hide a device that is mostly idle."""
    from cubectl.cli.profile.summary import summary_parts
    from cubectl.workflow.profiling.timelines import timeline_of

    if summary.timer != "log":
        with suppress(InputError):  # The summary has said what is wrong with the run.
            inputs = open_inputs(configuration, [shortened(recording.folder)])
            yield Paragraph(
                timeline_of(inputs, configuration.settings.profile).verdict.text, "bold"
            )
    yield from summary_parts(summary, short=is_brief(in_full=False))


def _count_parts(configuration: "Configuration", recording: "Recording") -> list[Part]:
    from cubectl.cli.profile.work import warnings_of, work_parts
    from cubectl.workflow.profiling.work import work_of

    try:
        result = work_of(
            open_inputs(configuration, [shortened(recording.folder)]), configuration.settings
        )
    except InputError as error:
        warn(f"{error}\nfix: {error.fix}")
        return []
    warn_all(warnings_of(result))
    return work_parts(result, short=is_brief(in_full=False))


def _wall_times(wall_ns: list[int]) -> str:
    from statistics import median

    text = f"Wall time: {duration(median(wall_ns))}"
    if len(wall_ns) > 1:
        spread = f"{duration(min(wall_ns))} to {duration(max(wall_ns))}"
        text += f", the median of {counted(len(wall_ns), 'run')} ({spread})"
    return text + "."
