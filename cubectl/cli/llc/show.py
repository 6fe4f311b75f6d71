"""`llc show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.llc.options import Issuer, Server, Sysroot, require_linux
from cubectl.cli.options import AsJson, load_settings
from cubectl.cli.output import echo, note, print_json, printable, warn
from cubectl.cli.tables import print_table
from cubectl.units import counted, format_size

if TYPE_CHECKING:
    from cubectl.cli.llc.results import DomainRow, Layout
    from cubectl.llc.snapshot import Snapshot


def show(
    ctx: typer.Context,
    pid: Annotated[
        int | None, typer.Option("--pid", min=1, help="Also show this process's threads.")
    ] = None,
    server: Server = None,
    issuer: Issuer = None,
    sysroot: Sysroot = None,
    as_json: AsJson = False,
) -> None:
    """Show which CPUs share a last-level cache.

    \b
    Examples:
      cubectl llc show
      cubectl llc show --pid 4242        is CubeCL's server apart from its issuer?
      cubectl llc show --sysroot node7   a /sys captured on another machine
    """
    from cubectl.cli.llc.results import Layout
    from cubectl.llc.procfs import Process
    from cubectl.llc.snapshot import take_snapshot
    from cubectl.llc.sysfs import captured_cpuset
    from cubectl.workflow.placement.starting import own_cpus, topology_of

    flags = {"llc.sysroot": sysroot, "llc.server": server, "llc.issuer": issuer}
    settings = load_settings(ctx, flags).llc
    captured = None if settings.sysroot == Path("/") else settings.sysroot
    if captured is None or pid is not None:
        require_linux("show" if pid is None else "show --pid")
    topology = topology_of(settings)
    snapshot = None
    if pid is not None:
        with Process.named_by_user(pid) as process:
            allowed = frozenset().union(*process.masks().values())
            snapshot = take_snapshot(process, topology, settings.server, settings.issuer)
    elif captured is not None:
        allowed = (captured_cpuset(captured) or topology.online) & topology.online
    else:
        allowed = own_cpus()
    layout = Layout.of(topology, allowed, snapshot)
    if as_json:
        print_json("llc.show", layout)
    else:
        _print_layout(layout)
        if snapshot:
            _print_threads(snapshot)
    if layout.overlapping:
        warn("the kernel lists some CPUs under two of these caches, so cubectl will place nothing")


def _print_layout(layout: "Layout") -> None:
    from cubectl.llc.cpulist import format_cpu_list

    if layout.domains:
        rows = [
            (
                domain.id,
                f"L{domain.level}",
                format_size(domain.size_kib << 10) if domain.size_kib else "-",
                format_cpu_list(domain.numa_nodes) or "-",
                len(domain.gpus) or "-",
                _allowed(domain),
                domain.cpus,  # Last, because interleaved lists are long.
            )
            for domain in layout.domains
        ]
        header = ["domain", "level", "size", "node", "gpus", "allowed", "cpus"]
        dimmed = {domain.id: "dim" for domain in layout.domains if not domain.allowed}
        print_table(header, rows, align="><>>><<", styles=dimmed)
        echo()
    if layout.gpus:
        gpus = [
            (
                gpu.address,
                (gpu.vendor or "-") + (" (display only)" if gpu.display_only else ""),
                "-" if gpu.numa_node is None else gpu.numa_node,
                "all" if gpu.local_cpus == layout.online else format_cpu_list(gpu.domains) or "-",
            )
            for gpu in layout.gpus
        ]
        print_table(["gpu", "vendor", "node", "near domains"], gpus, align="<<><")
        echo()
    spanned = sum(bool(domain.allowed) for domain in layout.domains)
    if not layout.domains:
        echo(f"The kernel reports no cache information (online CPUs: {layout.online or 'none'}).")
    elif spanned == 1:
        echo("The allowed CPUs share one last-level cache, so placement changes nothing.")
    else:
        echo(f"The allowed CPUs span {counted(spanned, 'last-level cache')}.")
    if layout.domains and layout.unknown:
        echo(f"No cache information for CPUs {layout.unknown}.")
    if layout.isolated:
        echo(f"CPUs {layout.isolated} are isolated, and are used only when no others are allowed.")


def _allowed(domain: "DomainRow") -> str:
    return "all" if domain.allowed == domain.cpus else domain.allowed or "none"


def _print_threads(snapshot: "Snapshot") -> None:
    threads = sorted(snapshot.threads, key=lambda thread: thread.role is None)
    rows = [
        (
            t.tid,
            t.name,
            t.role or "",
            t.state,
            t.cpu,
            "-" if t.domain is None else t.domain,
            t.allowed,
        )
        for t in threads
    ]
    echo()
    print_table(["tid", "name", "role", "state", "cpu", "domain", "allowed"], rows, align="><<<>><")
    by_tid = {thread.tid: thread for thread in threads}
    if snapshot.servers:
        echo()
    for server in snapshot.servers:
        subject = f"Server {printable(server.name)} ({server.tid})"
        if server.issuer_tid is None:
            echo(f"{subject} has no active issuer; name one with --issuer.")
            continue
        issuer = f"its issuer {printable(by_tid[server.issuer_tid].name)} ({server.issuer_tid})"
        if server.apart is None:
            echo(f"{subject} or {issuer} is on a CPU with no known cache.")
        else:
            relation = "apart from" if server.apart else "under the same cache as"
            echo(f"{subject} is {relation} {issuer}.")
    if not snapshot.servers:
        from cubectl.workflow.placement.starting import NO_SERVER

        note(f"{NO_SERVER}\nif this is a launcher such as cargo or a shell, pass its child's id")
