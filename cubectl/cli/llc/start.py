"""`llc exec`."""

import os
import signal
import sys
from typing import Annotated

import typer

from cubectl.cli.llc import options
from cubectl.cli.options import AsJson, DryRun, load_settings
from cubectl.cli.output import note, print_json, warn


def execute(
    ctx: typer.Context,
    command: options.Command = None,
    domain: options.Domain = None,
    gpu: options.Gpu = None,
    rank: Annotated[
        int | None,
        typer.Option("--rank", metavar="N", help="Spread the ranks of a job over the domains."),
    ] = None,
    force: options.ForceSmall = False,
    sysroot: options.Sysroot = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Start a command under one last-level cache.

    By default the domain is near a GPU, then has the largest cache, then is the idlest. The command
    replaces cubectl, so its signals and exit status are its own.

    \b
    Examples:
      cubectl llc exec -- target/release/app
      cubectl llc exec --gpu 0000:3b:00.0 --rank "$LOCAL_RANK" -- ./worker
    """
    from cubectl.cli.llc.results import Pinning
    from cubectl.llc.cpulist import format_cpu_list
    from cubectl.workflow.placement import starting as placement

    options.require_linux("exec")
    flags = {"llc.domain": domain, "llc.gpu": gpu, "llc.rank": rank, "llc.sysroot": sysroot}
    settings = load_settings(ctx, flags | {"llc.force": force or None})
    words = options.command_line(command, settings.run.command)
    topology, cpus = placement.topology_of(settings.llc), placement.own_cpus()
    if settings.llc.domain == "auto" and not topology.within(cpus):
        chosen, reasons = None, [placement.NO_CACHES]
        note(placement.NO_CACHES)
    else:
        choice = placement.choose(topology, cpus, settings.llc)
        chosen, cpus, reasons = choice.domain.id, choice.cpus, list(choice.reasons)
        note(placement.describe_choice(choice))
        for caution in placement.cautions(topology, {chosen: cpus}):
            warn(caution)
    if as_json:
        print_json("llc.exec", Pinning(chosen, format_cpu_list(cpus), tuple(reasons), tuple(words)))
    if dry_run:
        return
    os.sched_setaffinity(0, cpus)
    sys.stdout.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(words[0], words)
    except OSError as error:
        raise options.cannot_start(words, error) from None
