"""`cubectl profile`."""

from importlib import import_module

from cubectl.cli.main import COMMANDS
from cubectl.cli.options import new_app

# Each is a module here that has a function of its name, and `json_output()` if it takes --json.
_NAMES = (
    *("summary", "timeline", "layers", "host", "work", "lines", "diff", "check"),
    *("export", "kernels", "autotune", "memory", "record"),
)
_MODULES = {name: import_module(f"{__name__}.{name}") for name in _NAMES}

app = new_app(COMMANDS["profile"])
for _name, _module in _MODULES.items():
    app.command()(getattr(_module, _name))


def json_outputs() -> dict[str, type]:
    from cubectl.profile.timeline.listing import StepListing

    return {"profile.timeline.step": StepListing} | {
        f"profile.{name}": module.json_output()
        for name, module in _MODULES.items()
        if hasattr(module, "json_output")
    }


def documents() -> dict[str, type]:
    from cubectl.profile.comparison.baseline import Baseline

    return {"baseline": Baseline}
