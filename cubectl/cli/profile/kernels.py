"""`cubectl profile kernels`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import note, print_json
from cubectl.cli.profile.common import Match, Paths, open_inputs, screen_names, warn_all
from cubectl.cli.tables import print_table
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.workflow.profiling.log_contents import Kernel

_VARIANTS_SHOWN = _ARGUMENTS_SHOWN = _LINES_SHOWN = 4
_LONGEST_NAME = 48  # Past it, the hash alone names a variant.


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
        labels = screen_names(kernel.name for kernel in result.kernels)
        rows = (row for k in result.kernels for row in _rows(k, labels[k.name], show_all))
        header = ["Variants", "Compiled", "Cube", "Language", "Kernel and comptime arguments"]
        print_table(header, rows, align=">>")
    warn_all(result.notes)
    if extract:
        written = sum(bool(one.file) for kernel in result.kernels for one in kernel.variants)
        note(f"wrote {counted(written, 'source')} to {extract}")


def _rows(kernel: "Kernel", label: str, show_all: bool) -> Iterator[list[object]]:
    from cubectl.profile.model.rust_debug import one_line

    differing = list(kernel.differs_in)[: None if show_all else _ARGUMENTS_SHOWN]
    differences = ", ".join(f"{path} ({kernel.differs_in[path]})" for path in differing)
    if more := len(kernel.differs_in) - len(differing):
        differences += f" and {more:,} more (--all)"
    is_fused = any(variant.ops for variant in kernel.variants) and not show_all
    title = f"{label}, differing in {differences}" if differences and not is_fused else label
    yield [kernel.variant_count or "-", kernel.compilations or "-", "", "", title]
    if kernel.path:
        yield ["", "", "", "", f"  in {kernel.path} ({kernel.family})"]
    for line in kernel.lines[: None if show_all else _LINES_SHOWN]:
        yield ["", "", "", "", f"  {line}"]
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
        if variant.name:
            name = variant.name[-8:] if len(variant.name) > _LONGEST_NAME else variant.name
            text = f"{name}: {text}"
        size = "×".join(map(str, variant.cube_dim or "-"))
        yield ["", "", size, variant.language or "-", f"  {text}"]
    if hidden := len(kernel.variants) - len(shown):
        yield ["", "", "", "", f"  and {hidden:,} more (--all)"]
