"""`cubectl llc`: keep threads under one last-level cache."""

from typing import Any

from cubectl.cli.llc import apply, follow, show, start
from cubectl.cli.main import COMMANDS
from cubectl.cli.options import PASS_THROUGH, new_app

app = new_app(COMMANDS["llc"])
app.command("show")(show.show)
app.command("exec", context_settings=PASS_THROUGH)(start.execute)
app.command("apply")(apply.apply)
app.command("follow", context_settings=PASS_THROUGH)(follow.follow)


def json_outputs() -> dict[str, type[Any]]:
    from cubectl.cli.llc.results import Applied, Followed, Layout, Pinning

    return {"llc.show": Layout, "llc.exec": Pinning, "llc.apply": Applied, "llc.follow": Followed}
