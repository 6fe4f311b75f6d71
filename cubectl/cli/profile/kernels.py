"""`cubectl profile kernels`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import note, print_json
from cubectl.cli.profile.common import Match, Paths, open_inputs, shown_names, warn_all
from cubectl.cli.screen import Paragraph, Remark, Table, is_brief, print_screen
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.workflow.profiling.log_contents import Kernel

_VARIANTS_SHOWN = _ARGUMENTS_SHOWN = _LINES_SHOWN = 4
_ROWS_OF_A_SCREEN = 16


def json_output() -> type:
    from cubectl.workflow.profiling.log_contents import CompiledKernels

    return CompiledKernels


def kernels(
    ctx: typer.Context,
    paths: Paths = None,
    match: Match = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Every variant, with every argument.")
    ] = False,
    extract: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each generated source to a file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the compiled kernels, their variants, and what each computes or differs in.

    \b
    Examples:
      cubectl profile kernels
      cubectl profile kernels run.log --match 'Matmul*' --extract generated/
    """
    from cubectl.workflow.profiling.log_contents import list_kernels

    result = list_kernels(open_inputs(load_configuration(ctx), paths), match or (), extract)
    if as_json:
        print_json("profile.kernels", result)
    else:
        _print(result.kernels, show_all, is_overview=is_brief(show_all) and not match)
    warn_all(result.notes)
    if extract:
        written = sum(bool(one.file) for kernel in result.kernels for one in kernel.variants)
        note(f"wrote {counted(written, 'source')} to {extract}")


def _print(kernels: Sequence["Kernel"], show_all: bool, *, is_overview: bool) -> None:
    labels = shown_names((kernel.name for kernel in kernels), short=is_brief(show_all))
    answer = counted(len(kernels), "kernel")
    most = max(kernels, key=lambda kernel: kernel.variant_count or 0)
    if most.variant_count:
        answer += f" in {counted(sum(k.variant_count or 1 for k in kernels), 'variant')}"
    if len(kernels) > 1 and (most.variant_count or 0) > 1:
        answer += f"; {labels[most.name]} has most, {most.variant_count:,}"
    header = ["Variants", "Compiled", "Cube", "Language", "Kernel and comptime arguments"]
    groups = [list(_rows(kernel, labels, show_all)) for kernel in kernels]
    table = Table("row", header, [row for rows in groups for row in rows], ">>", ["Language"])
    if is_overview and len(table.rows) > _ROWS_OF_A_SCREEN:
        ranked = sorted(zip(kernels, groups, strict=True), key=lambda k: -(k[0].variant_count or 0))
        heads = [[*rows[0][:2], rows[0][-1]] for _, rows in ranked]
        table = Table("kernel", [*header[:2], "Kernel"], heads, ">>")
        answer += ". --match shows a kernel's variants"
    print_screen([Paragraph(f"{answer}.", "bold"), table], in_full=show_all)


def _rows(
    kernel: "Kernel", labels: Mapping[str, str], show_all: bool
) -> Iterator[list[str | Remark]]:
    from cubectl.profile.model.names import shortened_name
    from cubectl.profile.model.rust_debug import one_line

    def detail(text: str) -> list[str | Remark]:
        return ["", "", "", "", Remark("", f"  {text}")]

    differing = list(kernel.differs_in)[: None if show_all else _ARGUMENTS_SHOWN]
    differences = ", ".join(f"{path} ({kernel.differs_in[path]})" for path in differing)
    if more := len(kernel.differs_in) - len(differing):
        differences += f" and {more:,} more (--all)"
    is_fused = any(variant.ops for variant in kernel.variants) and not show_all
    remark = f"differing in {differences}" if differences and not is_fused else None
    counts = (str(count or "-") for count in (kernel.variant_count, kernel.compilations))
    yield [*counts, "", "", Remark(labels[kernel.name], remark)]
    if kernel.path:
        yield detail(f"in {kernel.path} ({kernel.family})")
    yield from map(detail, map(str, kernel.lines[: None if show_all else _LINES_SHOWN]))
    shown = kernel.variants if show_all or is_fused else kernel.variants[:_VARIANTS_SHOWN]
    for variant in shown:
        arguments = {**variant.options, **variant.arguments}
        if not show_all:
            wanted = differing or list(variant.arguments)[:_ARGUMENTS_SHOWN]
            arguments = {path: value for path, value in arguments.items() if path in wanted}
        is_cut = not (show_all or differing) and len(variant.arguments) > len(arguments)
        text = (one_line(arguments) or "-") + (" and more (--all)" if is_cut else "")
        if variant.description:
            text = variant.description if is_fused else f"{variant.description}; {text}"
        # Its kernel's name stands whole above it.
        cell = Remark(f"  {shortened_name(variant.name)}", text) if variant.name else None
        size = "×".join(map(str, variant.cube_dim or "-"))
        yield ["", "", size, variant.language or "-", cell or Remark("", f"  {text}")]
    if hidden := len(kernel.variants) - len(shown):
        yield detail(f"and {hidden:,} more (--all)")
