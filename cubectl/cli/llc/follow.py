"""`llc follow`."""

from collections import Counter, deque
from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.llc import options
from cubectl.cli.options import AsJson, DryRun, load_settings
from cubectl.cli.output import note, print_json, warn
from cubectl.errors import InputError

if TYPE_CHECKING:
    from cubectl.llc.follower import FollowEvent

_MOST_EVENTS = 10_000


def follow(
    ctx: typer.Context,
    command: options.Command = None,
    pid: Annotated[
        int | None, typer.Option("--pid", min=1, help="A running process, instead of CMD.")
    ] = None,
    server: options.Server = None,
    issuer: options.Issuer = None,
    samples: Annotated[
        int | None,
        typer.Option(metavar="N", help="Samples in a row before a move (llc.samples, 8)."),
    ] = None,
    interval: Annotated[
        str | None, typer.Option(metavar="TIME", help="Between samples (llc.interval, 10ms).")
    ] = None,
    force: options.ForceSmall = False,
    sysroot: options.Sysroot = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Keep CubeCL's server threads under their issuers' caches.

    For CubeCL 0.10 and 0.11; 0.12 does this itself. Child processes are followed too. Each move is
    logged, and the masks are restored on exit or on a signal.

    \b
    Examples:
      cubectl llc follow -- cargo run --release
      cubectl llc follow --pid 4242 --issuer decode
    """
    from cubectl.cli.llc.events import log_event
    from cubectl.cli.llc.results import Followed
    from cubectl.llc.follower import Follower
    from cubectl.llc.procfs import not_permitted
    from cubectl.workflow.placement import following
    from cubectl.workflow.placement import starting as placement
    from cubectl.workflow.placement.child import CannotStartError

    options.require_linux("follow")
    if pid is not None and command:
        raise InputError("both --pid and a command were given", fix="give one or the other")
    flags = {"llc.server": server, "llc.issuer": issuer, "llc.force": force or None}
    timing = {"llc.samples": samples, "llc.interval": interval}
    settings = load_settings(ctx, {**flags, **timing, "llc.sysroot": sysroot})
    words = [] if pid else options.command_line(command, settings.run.command)
    allowed = following.allowed_cpus(pid, settings.llc) if pid else placement.own_cpus()
    topology = placement.topology_of(settings.llc)
    events: deque[FollowEvent] = deque(maxlen=_MOST_EVENTS)
    counts: Counter[str] = Counter()

    def on_event(event: "FollowEvent") -> None:
        events.append(event)
        counts[event.kind] += 1
        log_event(event, dry_run=dry_run)

    follower = None
    if reason := placement.nothing_to_do(topology, allowed):
        note(reason)
    else:
        for warning in placement.check_followable(topology, allowed, settings.llc.force):
            warn(warning)
        chosen = placement.follow_options(settings.llc, dry_run=dry_run)
        follower = Follower(topology, chosen, on_event)

    status = 0
    if pid is None:
        try:
            pid, status = following.start_and_follow(words, follower, warn)
        except CannotStartError as error:
            raise options.cannot_start(words, error.cause) from None
    elif follower:
        following.follow_running(pid, follower)
    if as_json:
        print_json("llc.follow", Followed(pid, dry_run, counts["moved"], tuple(events)))
    if follower and not counts:
        wanted = settings.llc.server
        warn(placement.NO_SERVER if wanted is None else f"no thread matched the server {wanted!r}")
    elif counts["server"] and not (counts["issuer"] or counts["moved"]):
        warn("no issuer was seen running, so nothing moved; check --issuer")
    if counts["refused"] and not words:
        raise not_permitted(pid)
    raise typer.Exit(status)
