"""Compiles a probe on first use, into the user's cache."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.errors import InputError, explained

SOURCES = Path(__file__).parent / "c"
SHARED_SOURCES = (SOURCES / "containers.c", SOURCES / "record.c")
STRICT_FLAGS = ("-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror")

_FLAGS = ("-std=gnu11", "-O2", "-g", "-fPIC", "-shared", "-pthread", "-fvisibility=hidden")
# A probe's thread and exit handlers outlive the driver's dlclose.
_LINKER_FLAGS = ("-Wl,-z,nodelete",)
_SHOWN_LINES = 12


def build(
    name: str,
    sources: Sequence[str | Path],
    environment: Mapping[str, str],
    *,
    include: Sequence[Path] = (),
    libraries: Sequence[str | Path] = (),
    flags: Sequence[str] = (),
) -> Path:
    """The shared library `libNAME.so`, in a folder that holds this build alone.

    `sources` are relative to `SOURCES`. A library is a name such as "dl", or a file, which is then
    also found at run time. `environment` gives `CC` and `PATH`.
    """
    compiler = find_compiler(environment)
    files = [SOURCES / source for source in sources]
    command = [
        *compiler,
        *_FLAGS,
        f"-I{SOURCES}",
        *(f"-isystem{folder}" for folder in include),
        *flags,
        *map(str, files),
        *_LINKER_FLAGS,
        *(argument for library in libraries for argument in _linking(library)),
    ]
    others = [Path(compiler[0]), *(each for each in libraries if isinstance(each, Path))]
    others += [header for folder in include for header in sorted(folder.glob("*.h"))]
    try:
        key = _key(command, [*files, *sorted(SOURCES.rglob("*.h"))], others)
        library = user_cache_path("cubectl") / "probes" / f"{name}-{key}" / f"lib{name}.so"
        if not library.is_file():
            _compile(command, library, environment)
    except OSError as error:
        raise explained(error) from error
    return library


def find_compiler(environment: Mapping[str, str]) -> list[str]:
    """The command of the C compiler, with its program's full path."""
    if sys.platform != "linux":
        raise InputError("the GPU probes need Linux", fix="use --timer log")
    try:
        program, *arguments = shlex.split(environment.get("CC", "")) or ["cc"]
    except ValueError as error:
        raise InputError(f"CC is not a command: {error}", fix="correct or unset CC") from error
    found = shutil.which(program, path=environment.get("PATH"))
    if found is None:
        raise InputError(
            f"no C compiler to build the GPU probe with: {program!r} was not found",
            fix="install gcc or clang, or name a compiler in CC",
        )
    return [os.path.abspath(found), *arguments]


def _linking(library: str | Path) -> Iterator[str]:
    if isinstance(library, Path):
        # Unlike -Wl, -Xlinker keeps a comma in the path. An old-style rpath comes before
        # LD_LIBRARY_PATH, so the library that is loaded is the one whose headers were read.
        yield from (str(library), "-Wl,--disable-new-dtags")
        yield from ("-Xlinker", "-rpath", "-Xlinker", str(library.parent))
    else:
        yield f"-l{library}"


def _key(command: Sequence[str], ours: Sequence[Path], others: Sequence[Path]) -> str:
    """Our files count by their text. The others are large, and count by their size and time."""
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, others)]
    texts = [path.read_bytes() for path in ours]
    # Machines of several kinds may share one home folder.
    machine = (platform.machine(), platform.libc_ver())
    return hashlib.sha256(repr((command, stamps, texts, machine)).encode()).hexdigest()[:16]


def _compile(command: Sequence[str], library: Path, environment: Mapping[str, str]) -> None:
    """Parallel runs each build their own copy, and the renames are atomic."""
    cache = library.parent.parent
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".building-", dir=cache) as scratch:
        built = Path(scratch, library.name)
        result = subprocess.run(
            [*command, "-o", str(built)],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if result.returncode or not built.is_file():
            said = "".join(f"\n  {line}" for line in result.stdout.splitlines()[:_SHOWN_LINES])
            raise InputError(
                f"{command[0]} could not build {library.name} (status {result.returncode}){said}",
                fix="check that it compiles C with the C library's headers, or name another in CC",
            )
        library.parent.mkdir(exist_ok=True)
        built.replace(library)
