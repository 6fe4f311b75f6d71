"""`cubectl profile host`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import print_json
from cubectl.cli.profile.common import Paths, StepAt, Steps, duration, open_inputs, warn_all
from cubectl.cli.screen import Paragraph, Part, Remark, Table, print_screen
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.profile.host.threads import HostTime, ThreadTime

_MOST_THREADS = 8


def json_output() -> type:
    from cubectl.profile.host.threads import HostTime

    return HostTime


def host(
    ctx: typer.Context,
    paths: Paths = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Show so many lines.")] = 6,
    step_at: StepAt = None,
    steps: Steps = None,
    as_json: AsJson = False,
) -> None:
    """Show how long each thread works and waits in a step, and which lines cost host time.

    \b
    Examples:
      cubectl run --origins -- cargo run --release && cubectl profile host
    """
    from cubectl.workflow.profiling.host import host_time_of

    configuration = load_configuration(ctx, {"profile.step_at": step_at, "profile.steps": steps})
    result = host_time_of(open_inputs(configuration, paths), configuration.settings.profile)
    print_json("profile.host", result) if as_json else _print(result, top)
    warn_all(result.notes)


def _print(result: "HostTime", top: int) -> None:
    from cubectl.profile.host.wording import BOUNDS

    own = sum(one.critical_ns for one in result.threads if one.role == result.bound)
    share = (own or result.gpu_critical_ns) / (result.step_ns or 1)
    answer = (
        f"A step takes {duration(result.step_ns)}, and {BOUNDS[result.bound]} bounds it, with "
        f"{share:.0%} of the critical path."
    )
    threads: list[list[str | Remark]] = [
        [
            *map(duration, (one.critical_ns, one.working_ns, one.waiting_ns)),
            one.role,
            one.name,
            _waits(one),
        ]
        for one in result.threads[:_MOST_THREADS]
    ]
    threads.append([duration(result.gpu_critical_ns), "-", "-", "gpu", "gpu", ""])
    header = ["Critical", "Works", "Waits", "Role", "Thread", "Mostly for"]
    parts: list[Part] = [Paragraph(answer), Table("thread", header, threads, ">>>", ["Role"])]
    lines: list[list[str | Remark]] = [
        [
            *map(duration, (one.critical_ns, one.host_ns)),
            next(iter(one.by_role)),
            Remark(str(one.place), (one.text or "").strip()),
        ]
        for one in result.lines[:top]
    ]
    parts += [Table("line", ["Critical", "Host", "Mostly on", "Line"], lines, ">>")] * bool(lines)
    hidden = {"thread": len(result.threads[_MOST_THREADS:]), "line": len(result.lines[top:])}
    left_out = " and ".join(counted(count, word) for word, count in hidden.items() if count)
    ending = f"The mean of {counted(result.steps, 'step')}."
    parts.append(Paragraph(ending + f" Not shown: {left_out}." * bool(left_out)))
    print_screen(parts, in_full=False, has_top=True, see="--json")


def _waits(thread: "ThreadTime") -> str:
    from cubectl.profile.host.wording import waited_for

    waits = thread.waits[:1]
    return "".join(f"{waited_for(one.reason, one.thread)} ({duration(one.ns)})" for one in waits)
