"""`llc apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.llc import options
from cubectl.cli.options import AsJson, DryRun, load_settings
from cubectl.cli.output import echo, note, print_json, warn
from cubectl.cli.tables import print_table
from cubectl.errors import InputError, NotFoundError
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.cli.llc.results import Applied


def apply(
    ctx: typer.Context,
    pid: Annotated[int, typer.Option("--pid", min=1, help="The process to move.")],
    domain: options.Domain = None,
    gpu: options.Gpu = None,
    tids: Annotated[
        list[int] | None, typer.Option("--tid", help="Only this thread. Can be repeated.")
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", "--match", metavar="GLOB", help="Only threads with such a name."),
    ] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Give back the masks from before the first apply.")
    ] = False,
    force: options.ForceSmall = False,
    sysroot: options.Sysroot = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Move the threads of a running process under one cache.

    No thread gets a CPU that it did not have before the first apply.

    \b
    Examples:
      cubectl llc apply --pid 4242 --domain 1
      cubectl llc apply --pid 4242 --domain 1 --name 'DSD-*' --dry-run
      cubectl llc apply --pid 4242 --restore
    """
    from cubectl.cli.llc.results import Applied
    from cubectl.llc.cpulist import format_cpu_list
    from cubectl.workflow.placement import starting as placement
    from cubectl.workflow.placement.applying import Target, apply_domain, restore_masks

    options.require_linux("apply")
    if restore and (domain is not None or gpu is not None):
        raise InputError("--restore takes no domain or GPU", fix="give one or the other")
    flags = {"llc.domain": domain, "llc.gpu": gpu, "llc.sysroot": sysroot}
    settings = load_settings(ctx, flags | {"llc.force": force or None}).llc
    target = Target(pid, tids or (), names or ())
    if restore:
        chosen, cpus, sweep = None, None, restore_masks(target, dry_run=dry_run)
    else:
        topology = placement.topology_of(settings)
        choice, sweep = apply_domain(target, topology, settings, dry_run=dry_run)
        chosen, cpus = choice.domain.id, format_cpu_list(choice.cpus)
        note(placement.describe_choice(choice))
        for caution in placement.cautions(topology, {chosen: choice.cpus}):
            warn(caution)
    result = Applied(pid, chosen, cpus, dry_run, sweep.passes, sweep.complete, sweep.threads)
    if as_json:
        print_json("llc.apply", result)
    else:
        _print_moves(result)
    if left := sum(thread.outcome == "left" for thread in sweep.threads):
        why = "placed by something else since" if restore else "with no allowed CPU in the domain"
        warn(f"left alone: {counted(left, 'thread')} {why}")
    if not sweep.complete:
        problem = f"threads with the old mask were still being born after {sweep.passes} passes"
        raise NotFoundError(problem, fix="run it again, or start the program with `llc exec`")


def _print_moves(result: "Applied") -> None:
    """One row for all threads that have the same name and fate."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for thread in result.threads:
        key = (thread.name, thread.before, thread.after, thread.outcome)
        groups.setdefault(key, []).append(thread.tid)
    rows = [
        (
            f"{tids[0]} +{len(tids) - 1}" if len(tids) > 1 else tids[0],
            *details,
            "would move" if result.dry_run and outcome == "moved" else outcome,
        )
        for (*details, outcome), tids in groups.items()
    ]
    print_table(["tid", "name", "before", "after", "result"], rows)
    moved = sum(thread.outcome == "moved" for thread in result.threads)
    verbs = ("restored", "would restore") if result.domain is None else ("moved", "would move")
    echo(f"{verbs[result.dry_run]} {moved:,} of {counted(len(result.threads), 'thread')}")
