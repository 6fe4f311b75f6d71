"""`cubectl manifest`: rustc's offload manifests."""

import gc
from typing import Any

import typer

from cubectl.cli.main import COMMANDS
from cubectl.cli.manifest import checking, reading, writing
from cubectl.cli.options import new_app

app = new_app(COMMANDS["manifest"])
for command in (
    reading.show,
    reading.dump,
    writing.write,
    checking.diff,
    writing.merge,
    checking.check,
):
    app.command()(command)


@app.callback()
def _pause_garbage_collector(ctx: typer.Context) -> None:
    # Types form no cycles, and the collector would walk all of them again and again.
    gc.disable()
    ctx.call_on_close(gc.enable)


def json_outputs() -> dict[str, type[Any]]:
    return {
        "manifest.show": reading.Listing,
        "manifest.dump": documents()["manifest"],
        "manifest.write": writing.Written,
        "manifest.diff": checking.Comparison,
        "manifest.merge": writing.Merged,
        "manifest.check": checking.Verdict,
    }


def documents() -> dict[str, type[Any]]:
    from cubectl.manifest.document import ManifestDocument

    return {"manifest": ManifestDocument}
