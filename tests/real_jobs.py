"""Builds tests/burn_jobs with the hooks: `python -m tests.real_jobs [--full]`.

It shares its dependencies' build with tests/burn_app. `--full` is a build of its own for figures,
in Cargo's default release profile.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from cubectl.probes.hooks.cargo_command import CargoCommand
from cubectl.probes.hooks.preparing import prepare
from cubectl.probes.hooks.programs import HookedProgram
from cubectl.profile.model.origins import Line
from tests import real_app, real_burn
from tests.support import DEV_CACHE, ROOT, find_oracle

SOURCE = ROOT / "tests" / "burn_jobs"

# Each mistake's flag, with its job and the flags of the job once it is mended. Whether a mistake
# costs anything depends on the sizes: the device hides a loader that keeps ahead of it.
MISTAKES = {
    "slow-loader": ("learner", []),
    "busy-loader": ("learner", []),
    "item-tensors": ("learner", []),
    "loss-read": ("learner", []),
    "constant-upload": ("accumulation", []),
    "row-loop": ("accumulation", []),
    "odd-width": ("accumulation", []),
    "micro-read": ("accumulation", []),
    "kept-graph": ("accumulation", ["evaluate"]),
    "thawed-teacher": ("accumulation", ["teacher"]),
    "growing-cache": ("decoder", []),
    "layer-check": ("decoder", []),
    "autodiff": ("decoder", []),
    "no-cache": ("decoder", []),
    "logits-read": ("decoder", []),
    "layer-sync": ("server", []),
    "reload": ("server", []),
    "history": ("server", []),
    "head-loop": ("encoder", []),
    "head-layers": ("encoder", []),
    "sample-loop": ("encoder", []),
    "same-prompt": ("encoder", []),
    "new-model": ("encoder", []),
    "round-trip": ("encoder", []),
    "thawed-model": ("saliency", []),
    "cleanup": ("saliency", []),
    "leak": ("ladder", []),
}


def line_of(comment):
    """The one line of the jobs that ends with this comment, such as `mistake: reload`."""
    [found] = (
        Line(f"src/{path.name}", number)
        for path in SOURCE.glob("src/*.rs")
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if line.endswith(f"// {comment}")
    )
    return found


@dataclass(frozen=True)
class Project:
    folder: Path
    command: list[str]
    variables: dict[str, str]


def project(*, full=False, features=("fusion",)):
    """Where and how Cargo runs it. The job and its flags follow `command`."""
    apps = DEV_CACHE / "apps"
    folder = real_app.copy_project(
        SOURCE, "0.22", apps / ("burn-jobs-full" if full else "burn-jobs")
    )
    shared = real_burn.with_traps("0.22", hooked=True)
    if not (folder / "Cargo.lock").exists():
        lock = (shared / "Cargo.lock").read_text()
        (folder / "Cargo.lock").write_text(lock.replace('"burn_app"', '"burn_jobs"'))
    variables = real_burn.VARIABLES | {"LINK_ARGUMENT": str(shared / "traps.o")}
    options = ["--release", "--no-default-features", "--features", ",".join(["cuda", *features])]
    if full:
        variables["CARGO_PROFILE_RELEASE_OPT_LEVEL"] = "3"
    else:
        options += real_burn.FOR_TESTS
        variables["CARGO_TARGET_DIR"] = str(shared / "target")
    return Project(folder, [find_oracle("cargo"), "run", "--quiet", *options, "--"], variables)


def build(*, full=False, features=("fusion",)):
    """The program, which `cubectl run --origins` can record as it is."""
    found = project(full=full, features=features)
    environment = real_app.build_environment() | found.variables
    hooked = prepare(CargoCommand.parse(found.command), environment, found.folder)
    [program] = hooked.build(environment, found.folder)
    name = "-".join(["burn_jobs", *features])
    return HookedProgram.open(program).copy_to(found.folder / name, hooked.library)


def build_plain(*, full=False):
    """The program as Cargo alone builds it."""
    found = project(full=full)
    environment = real_app.build_environment() | found.variables
    command = [found.command[0], "build", *found.command[2:-1]]
    subprocess.run(command, cwd=found.folder, env=environment, check=True)
    return Path(environment.get("CARGO_TARGET_DIR", found.folder / "target"), "release/burn_jobs")


if __name__ == "__main__":
    print(build(full="--full" in sys.argv))
