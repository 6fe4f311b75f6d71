"""`cubectl profile memory`."""

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import print_json
from cubectl.cli.profile.common import Paths, open_inputs, warn_all
from cubectl.cli.tables import print_table


def json_output() -> type:
    from cubectl.workflow.profiling.timelines import MemoryLog

    return MemoryLog


def memory(ctx: typer.Context, paths: Paths = None, as_json: AsJson = False) -> None:
    """List the reports of CubeCL's memory log: bytes in use against bytes reserved.

    \b
    Examples:
      cubectl profile memory memory.log
    """
    from cubectl.profile.readers.text_log.memory import decimal_size
    from cubectl.workflow.profiling.timelines import memory_log_of

    result = memory_log_of(open_inputs(load_configuration(ctx), paths))
    if as_json:
        print_json("profile.memory", result)
    else:
        rows = (
            [n, f"{one.allocations:,}", *map(decimal_size, list(vars(one).values())[1:])]
            for n, one in enumerate(result.reports, start=1)
        )
        print_table(["Report", "Allocations", "In use", "Padding", "Reserved"], rows, align=">>>>>")
    warn_all(result.notes)
