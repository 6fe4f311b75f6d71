"""`cubectl source`: find and cache kernel sources."""

from typing import Any

from cubectl.cli.main import COMMANDS
from cubectl.cli.options import new_app
from cubectl.cli.source import finding, upkeep

app = new_app(COMMANDS["source"])
app.command("resolve")(finding.resolve)
app.command("cache")(finding.cache)
app.command("list")(upkeep.list_trees)
app.command("verify")(upkeep.verify)
app.command("prune")(upkeep.prune)
app.command("map")(finding.map_sources)


def json_outputs() -> dict[str, type[Any]]:
    from cubectl.cli.source.results import Listing, PruneResult, SourceMap, Verification
    from cubectl.source.storing import StoredTree
    from cubectl.workflow.inputs.source_root import SourceRoot

    return {
        "source.resolve": SourceRoot,
        "source.cache": StoredTree,
        "source.list": Listing,
        "source.verify": Verification,
        "source.prune": PruneResult,
        "source.map": SourceMap,
    }
