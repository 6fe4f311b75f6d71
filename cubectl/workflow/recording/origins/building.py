"""Turns the user's command into one that runs a program with the hooks."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.errors import InputError
from cubectl.files import shortened, write_bytes
from cubectl.probes.hooks.cargo_command import CargoCommand
from cubectl.probes.hooks.preparing import prepare
from cubectl.probes.hooks.programs import HookedProgram


@dataclass(frozen=True)
class Hooked:
    command: tuple[str, ...]
    variables: Mapping[str, str]
    """For every run of the command, or Cargo would build it again."""
    library: Path
    programs: tuple[Path, ...]


def hooked(
    command: Sequence[str], environment: Mapping[str, str], note: Callable[[str], None]
) -> Hooked:
    """Builds it, unless it names a program that has the hooks already."""
    if cargo := CargoCommand.parse(command):
        build = prepare(cargo, environment)
        if build.is_first:
            note(
                f"building with hooks in {shortened(build.target)}. This first build compiles "
                "CubeCL and Burn again, and takes up to the time and disk space of a plain one. "
                "Later ones are incremental"
            )
        programs = [path for path in build.build(environment, None) if HookedProgram.open(path)]
        if not programs:
            problem = "the command builds no program that uses CubeCL"
            raise InputError(problem, fix="choose one with --package, --bin or --example")
        return Hooked(tuple(build.command.running()), build.variables, build.library, (*programs,))
    for word in command:
        path = Path(shutil.which(word, path=environment.get("PATH")) or "")
        if path.is_file() and (program := HookedProgram.open(path)):
            return Hooked(tuple(command), {}, _unpacked(program.library()), (path,))
    raise InputError(
        f"--origins has to build the program, and `{command[0]}` is not `cargo run`, `cargo test` "
        "or `cargo bench`",
        fix="give the Cargo command, or a program made by `cubectl run --origins --build-to DIR`",
    )


def _unpacked(library: bytes) -> Path:
    """The machine that records may have no Rust compiler."""
    key = hashlib.sha256(library).hexdigest()[:16]
    path = user_cache_path("cubectl") / "probes" / f"hooks-{key}" / "libcubectl_hooks.so"
    if not path.is_file():
        write_bytes(path, library)
    return path


def build_to(
    folder: Path,
    command: Sequence[str],
    environment: Mapping[str, str],
    note: Callable[[str], None],
) -> list[Path]:
    """Copies of the command's programs, each of which can be recorded by itself, anywhere."""
    build = hooked(command, environment, note)
    folder.mkdir(parents=True, exist_ok=True)
    programs = filter(None, map(HookedProgram.open, build.programs))
    return [each.copy_to(folder / each.path.name, build.library) for each in programs]
