"""Writes CubeCL's own summary table, byte for byte."""

from collections.abc import Iterable

from cubectl.profile.model.table_row import Row
from cubectl.profile.readers.text_log.durations import rust_duration

_HEADER = ("Name", "Duration", "Num Computed", "Ratio")


def cubecl_table(rows: Iterable[Row]) -> str:
    """The table, ending in a newline. CubeCL logs one more after it."""
    ranked = sorted(rows, key=lambda row: -row.total_ns)
    total_ns = sum(row.total_ns for row in ranked)

    def cells(row: Row) -> tuple[str, ...]:
        # The ratio comes from whole microseconds, of which a short interval has none.
        ratio = 100 * (row.total_ns // 1000) // (total_ns // 1000) if total_ns >= 1000 else 0
        return row.name, rust_duration(row.total_ns), str(row.launches), f"{ratio} %"

    body = [cells(row) for row in ranked]
    total = (rust_duration(total_ns), str(sum(row.launches for row in ranked)), "100 %")
    # CubeCL measures in bytes but pads in characters, and does not measure the word Total.
    columns = zip(_HEADER, *body, ("", *total), strict=True)
    widths = [max(len(cell.encode()) for cell in column) for column in columns]

    def line(row: tuple[str, ...]) -> str:
        return f"| {' | '.join(map(str.ljust, row, widths))} |\n"

    def rule(character: str) -> str:
        return f"|{character * (sum(widths) + 11)}| \n"

    top, middle, bottom = map(rule, "⎺⎼⎯")
    return "".join(
        [top, line(_HEADER), middle, *map(line, body), middle, line(("Total", *total)), bottom]
    )
