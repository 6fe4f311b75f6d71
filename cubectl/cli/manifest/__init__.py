"""`cubectl manifest`: rustc's offload manifests."""

from typing import Any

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
