"""`cubectl profile record`."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

import typer

from cubectl.cli.options import load_settings
from cubectl.cli.output import warn
from cubectl.errors import InputError
from cubectl.units import parse_duration

_LONGEST_NS = 10**18 - 1  # What a log's reader takes: 31 years.


def record(ctx: typer.Context) -> None:
    """Log launches from stdin as CubeCL would, where and how debug.log and debug.option say.

    Each line is DURATION<TAB>NAME. A duration without a unit is in nanoseconds.

    \b
    Example:
      printf '1.5ms\\tGelu\\n' | CUBECL_DEBUG_LOG=stdout cubectl profile record
    """
    from cubectl.profile.exports.logger import ProfileLogger
    from cubectl.settings.releases import Behaviour
    from cubectl.settings.translation import LogOption, log_sink

    debug = load_settings(ctx).debug
    # All input is checked first: half of it in an appended log could not be taken back.
    launches = list(_launches())
    rules = Behaviour(option_spelling="flags")
    sink = log_sink(debug.log, rules)
    text = io.StringIO()
    option = LogOption.parse(debug.option or "debug|profile").spelled_for(rules)
    logger = ProfileLogger(text if sink else None, option)
    for nanoseconds, name in launches:
        logger.register_profiled(name, nanoseconds)
    logger.profile_summary()
    if not logger.is_activated():
        warn("nothing is logged: debug.log (CUBECL_DEBUG_LOG) is off or not set")
    elif not logger.profile_level():
        warn("nothing is logged: debug.option (CUBECL_DEBUG_OPTION) asks for no profiling")
    elif isinstance(sink, Path):
        sink.parent.mkdir(parents=True, exist_ok=True)
        with sink.open("ab") as stream:
            stream.write(text.getvalue().encode())
    else:
        (sys.stdout if sink == "stdout" else sys.stderr).write(text.getvalue())


def _launches() -> Iterator[tuple[int, str]]:
    lines = sys.stdin.buffer.read().decode("utf-8-sig", "replace").split("\n")
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        time, _, name = (part.strip() for part in line.partition("\t"))
        try:
            if not name:
                raise ValueError("expected DURATION<TAB>NAME")
            nanoseconds = parse_duration(f"{time}ns" if time.isdecimal() else time)
            if nanoseconds > _LONGEST_NS:
                raise ValueError("expected a duration under 31 years")
        except ValueError as error:
            problem, fix = f"{error}, found {line[:80]!r}", "write lines such as 1.5ms<TAB>Gelu"
            raise InputError(problem, path="<stdin>", line=number, fix=fix) from None
        yield nanoseconds, name
