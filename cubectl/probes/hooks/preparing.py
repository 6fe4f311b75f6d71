"""Sets up the hooked build of a Cargo project, beside its plain one."""

import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cubectl.errors import InputError
from cubectl.files import write_text
from cubectl.probes.hooks import seeding, wrapper
from cubectl.probes.hooks.cargo_command import CargoCommand
from cubectl.probes.hooks.edits import MismatchError, edited_files, edits, write_copy
from cubectl.probes.hooks.packages import Package, Packages
from cubectl.probes.hooks.toolchain import Toolchain, output_of

FOLDER = "cubectl-origins"
_WITHOUT = (
    "leave out --origins: device times, `profile summary` and `profile timeline` need no hooks"
)


@dataclass(frozen=True)
class HookedBuild:
    command: CargoCommand
    variables: Mapping[str, str]
    """What Cargo needs, beside the user's environment."""
    target: Path
    library: Path
    is_first: bool

    def build(self, environment: Mapping[str, str], folder: Path | None) -> list[Path]:
        """The programs, built. Cargo shows its progress and its errors."""
        done = subprocess.run(
            self.command.building(),
            env={**environment, **self.variables},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        if done.returncode:
            raise InputError(
                f"the build with hooks failed (status {done.returncode})",
                fix=f"see Cargo's errors above. If the plain build works, {_WITHOUT}",
            )
        messages = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
        return [Path(each["executable"]) for each in messages if each.get("executable")]


def prepare(
    command: CargoCommand, environment: Mapping[str, str], folder: Path | None = None
) -> HookedBuild:
    """Refuses, before anything is built, a project that the hooks do not fit."""
    toolchain = Toolchain.find(command.cargo, environment, folder)
    metadata = output_of(
        command.metadata(toolchain.host), environment, folder, fix="run it in a Cargo project"
    )
    try:
        packages = Packages.of(json.loads(metadata), command)
    except (ValueError, LookupError, TypeError):
        raise InputError("`cargo metadata` did not describe the project", fix=_WITHOUT) from None
    texts = _edited_texts(packages)
    plain = [packages.target, *(Path(folder or "", d) for d in command.values("--target-dir"))][-1]
    target = plain.absolute() / FOLDER
    copies = {
        package: write_copy(package.name, package.folder, files, target / "sources")
        for package, files in texts.items()
    }
    library = toolchain.library()
    inner = environment.get("RUSTC_WRAPPER", environment.get("CARGO_BUILD_RUSTC_WRAPPER", ""))
    own = [str(each.folder) for each in packages.own()]
    within = (
        str(each.folder) for each in packages.all if each.folder.is_relative_to(packages.root)
    )
    vendored = sorted(set(within) - set(own))
    plan = {
        "wrapper": [inner] if inner else [],
        "copies": {str(package.folder): str(copy) for package, copy in copies.items()},
        "own": own,
        "described": [str(each.folder) for each in packages.described()],
        "exact_stacks": toolchain.exact_stacks,
        "library": str(library),
        "facts": {"version": 1, "root": str(packages.root), "own": own, "foreign": vendored},
    }
    profiles = [Path(each) / command.profile_folder() for each in ["", *command.values("--target")]]
    is_first = not seeding.units(target / profiles[-1], {"cubecl-runtime"})
    _forget_stale(target, copies)
    if is_first:
        rebuilt = {each.name for each in packages.above([*copies, *packages.described()])}
        for profile in profiles:
            seeding.seed(
                plain / profile, target / profile, {p.name for p in packages.all} - rebuilt
            )
    variables = {
        "RUSTC_WRAPPER": str(_write_wrapper(target, json.dumps(plan))),
        "CARGO_BUILD_BUILD_DIR": str(target),
    }
    return HookedBuild(command.in_target(target), variables, target, library, is_first)


def _edited_texts(packages: Packages) -> dict[Package, dict[str, str]]:
    hooked = [each for each in packages.all if each.name in edits()]
    if not any(each.name == "cubecl-runtime" for each in hooked):
        raise InputError(
            f"{packages.root}: the command builds nothing that uses CubeCL",
            fix="turn on the feature that selects a GPU backend, such as burn/cuda or burn/vulkan",
        )
    texts = {}
    for package in sorted(hooked, key=lambda each: each.name):
        try:
            texts[package] = edited_files(package.name, package.folder)
        except MismatchError as error:
            raise InputError(
                f"the hooks do not fit {package.name} {package.version}: {error}. They fit Burn"
                " 0.22 and 0.23, and CubeCL 0.11 and 0.12",
                fix=_WITHOUT,
            ) from None
    return texts


def _forget_stale(target: Path, copies: Mapping[Package, Path]) -> None:
    """Cargo cannot see that a crate's edits changed, so it is made to forget having built it."""
    for package, copy in copies.items():
        stamp = target / "sources" / f"{package.name}-{package.version}.built"
        if stamp.exists() and (before := stamp.read_text()) != copy.name:
            for fingerprints in [*target.glob("*/.fingerprint"), *target.glob("*/*/.fingerprint")]:
                for unit in seeding.units(fingerprints.parent, {package.name}):
                    shutil.rmtree(unit)
            shutil.rmtree(copy.with_name(before), ignore_errors=True)
        stamp.write_text(copy.name)


def _write_wrapper(target: Path, plan: str) -> Path:
    """Named by its content, since several projects may share the target folder."""
    source = Path(wrapper.__file__).read_text(encoding="utf-8")
    key = hashlib.sha256(repr((plan, source, sys.executable)).encode()).hexdigest()[:16]
    folder = target / "wrappers" / key
    script = folder / "rustc-wrapper"
    words = [sys.executable, "-I", "-S", str(folder / "wrapper.py"), str(folder / "plan.json")]
    if not script.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / "wrapper.py", source)
        write_text(folder / "plan.json", plan)
        write_text(script, f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    script.chmod(0o755)
    return script
