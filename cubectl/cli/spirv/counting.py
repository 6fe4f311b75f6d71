"""`size`."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_settings
from cubectl.cli.output import echo, note, print_json, printable
from cubectl.cli.screen import Paragraph, Part, Table, print_as_markdown, print_screen
from cubectl.cli.spirv.options import HOW_TO_GET_DEBUG_INFO, STATIC_COUNTS, Batch, Modules, place
from cubectl.cli.tables import print_csv, print_table
from cubectl.errors import InputError
from cubectl.units import counted, format_size

if TYPE_CHECKING:
    from cubectl.spirv import Module
    from cubectl.spirv.counts import Grouping
    from cubectl.spirv.sizes import SizeReport


def size(
    ctx: typer.Context,
    modules: Modules = None,
    by: Annotated[
        Literal["function", "file", "line"], typer.Option(help="What to count by.")
    ] = "function",
    base: Annotated[
        list[str] | None,
        typer.Option(metavar="OTHER", help="Show the change since this module or folder."),
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only N rows.")] = None,
    form: Annotated[
        Literal["text", "markdown", "csv", "json", "folded", "tree"],
        typer.Option("--format", help="folded is for flame graphs; tree is the inline tree."),
    ] = "text",
    as_json: AsJson = False,
) -> None:
    """Count instructions by function, file or line. These are static counts, not time.

    \b
    Examples:
      cubectl spirv size kernel.spv --by line --top 10
      cubectl spirv size new/ --base old/
      cubectl spirv size kernel.spv --format folded | flamegraph.pl > size.svg
    """
    from cubectl import spirv

    settings = load_settings(ctx)
    batches = [Batch(modules, settings), *([Batch(base, settings)] if base else [])]
    current, before = batches[0].modules_for_stacks(), batches[1].modules() if base else None
    form = "json" if as_json else form
    if form in ("folded", "tree") and top:
        raise InputError(f"--top does not apply to --format {form}", fix="leave it out")
    if form == "folded":
        _print_folded([current] if before is None else [before, current], by)
    elif form == "tree":
        if base or by != "function":
            raise InputError("the tree is of functions, without a base", fix="drop --base and --by")
        _print_tree(current)
    else:
        report = spirv.size(current, by, before)
        if not base and all(row.path is None for row in report.rows):
            note(f"no source locations; to get them, {HOW_TO_GET_DEBUG_INFO}")
        _print_report(report.top(top) if top else report, form, has_top=bool(top))
    for batch in batches:
        batch.finish()


def _print_report(report: "SizeReport", form: str, *, has_top: bool) -> None:
    if form == "json":
        print_json("spirv.size", report)
    elif form == "csv":
        keys = ["name", "path", "line", "self", "inclusive", "inlined_copies"]
        keys += [f"{key}_change" for key in keys[3:]] if report.base_totals else []
        print_csv(keys, ([getattr(row, key) for key in keys] for row in report.rows))
        if report.omitted_rows:
            note(f"{counted(report.omitted_rows, 'more row')} not shown")
    else:
        header, rows = _table(report)
        align = ">" * (len(header) - 1 - (report.by == "function"))
        nothing = "No instruction count changed." if report.base_totals else "No instructions."
        table = Table(report.by, header, rows, align) if rows else Paragraph(nothing)
        parts: list[Part] = [
            Paragraph(_totals(report), "bold"),
            table,
            *map(Paragraph, _footer(report)),
        ]
        if form == "markdown":
            print_as_markdown(parts)
        else:
            print_screen(parts, in_full=False, has_top=has_top, see="--top")


def _table(report: "SizeReport") -> tuple[list[str], list[list[str]]]:
    columns: dict[str, list[str]] = {}
    rows, whole = report.rows, report.totals.instructions or 1
    columns["self"] = [f"{row.self:,}" for row in rows]
    if report.base_totals:
        columns["change"] = [_change(row.self_change) for row in rows]
    else:
        columns["share"] = [f"{row.self / whole:.1%}" for row in rows]
    columns["inclusive"] = [f"{row.inclusive:,}" for row in rows]
    if report.base_totals:
        columns["incl. change"] = [_change(row.inclusive_change) for row in rows]
    columns["copies"] = [f"{row.inlined_copies:,}" if row.inlined_copies else "" for row in rows]
    columns[report.by] = [row.name for row in rows]
    if report.by == "function":
        columns["declared"] = [place(row.path, row.line) for row in rows]
    return list(columns), list(map(list, zip(*columns.values(), strict=True)))


def _change(difference: int | None) -> str:
    return f"{difference:+,}" if difference else ""


def _totals(report: "SizeReport") -> str:
    totals, base = report.totals, report.base_totals

    def since(key: str, unit: str = "") -> str:
        return f" ({getattr(totals, key) - getattr(base, key):+,}{unit})" if base else ""

    return (
        f"{counted(totals.instructions, 'instruction')}{since('instructions')} in "
        f"{counted(totals.modules, 'module')}. "
        f"Code: {format_size(totals.code_bytes)}{since('code_bytes', ' B')}. "
        f"Debug info: {format_size(totals.debug_bytes)}{since('debug_bytes', ' B')}, "
        f"of which source text is {format_size(totals.text_bytes)}."
    )


def _footer(report: "SizeReport") -> Iterable[str]:
    if report.omitted_rows:
        share = sum(row.self for row in report.rows) / (report.totals.instructions or 1)
        shown = "" if report.base_totals else f"; these have {share:.1%} of the instructions"
        yield f"{counted(report.omitted_rows, 'more row')} not shown{shown}."
    yield STATIC_COUNTS


def _print_folded(sides: list[Iterable["Module"]], by: "Grouping") -> None:
    """With two sides, each line has both counts, which is what differential flame graphs take."""
    from cubectl.spirv.counts import folded_stacks
    from cubectl.spirv.sizes import key_name

    totals: list[Counter[str]] = [Counter() for _ in sides]
    for total, modules in zip(totals, sides, strict=True):
        for module in modules:
            for stack, count in folded_stacks(module, by).items():
                names = (
                    f"{key.function} ({key_name(key, by)})" if by == "line" else key_name(key, by)
                    for key in stack
                )
                total[";".join(printable(name).replace(";", ",") for name in names)] += count
    for line in sorted(set().union(*totals)):
        echo(" ".join([line, *(str(total[line]) for total in totals)]))


def _print_tree(modules: Iterable["Module"]) -> None:
    from cubectl.spirv import inline_tree

    rows = (
        (
            f"{node.self:,}",
            f"{node.inclusive:,}",
            "  " * node.depth + node.function,
            place(node.call_path, node.call_line),
        )
        for node in inline_tree(modules)
    )
    print_table(["self", "inclusive", "function", "called at"], rows, align=">>")
    echo(f"\n{STATIC_COUNTS}")
