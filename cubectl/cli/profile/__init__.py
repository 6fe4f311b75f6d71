"""`cubectl profile`."""

from cubectl.cli.main import COMMANDS
from cubectl.cli.options import new_app
from cubectl.cli.profile import autotune, check, diff, export, kernels, record, summary

app = new_app(COMMANDS["profile"])
for _command in (
    summary.summary,
    diff.diff,
    check.check,
    export.export,
    kernels.kernels,
    autotune.autotune,
    record.record,
):
    app.command()(_command)


def json_outputs() -> dict[str, type]:
    from cubectl.profile.diff import Diff
    from cubectl.profile.summary import Summary
    from cubectl.workflow.gates import Checks
    from cubectl.workflow.log_contents import CompiledKernels, Tunings

    return {
        "profile.summary": Summary,
        "profile.diff": Diff,
        "profile.check": Checks,
        "profile.kernels": CompiledKernels,
        "profile.autotune": Tunings,
    }


def documents() -> dict[str, type]:
    from cubectl.profile.baseline import Baseline

    return {"baseline": Baseline}
