"""What the project's rustc can do, and the hooks' library as it builds it."""

import hashlib
import platform
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.errors import InputError
from cubectl.probes.hooks.edits import SOURCES

_LIBRARY_FLAGS = (
    *("--edition=2024", "--crate-type=cdylib", "--crate-name=cubectl_hooks"),
    *("-Copt-level=3", "-Clto", "-Ccodegen-units=1", "-Cpanic=abort", "-Cstrip=symbols"),
    # Its thread and its exit handler must outlive any dlclose.
    *("-Cforce-frame-pointers=yes", "-Clink-arg=-Wl,-z,nodelete"),
)
# Each of these optimisations would drop a frame, or give one line's call to another line.
_UNMERGED = (
    *("-C", "llvm-args=-enable-tail-merge=false"),
    *("-C", "llvm-args=-simplifycfg-sink-common=false"),
    *("-C", "llvm-args=-simplifycfg-hoist-common=false"),
    *("-Z", "merge-functions=disabled"),
)
_NO_TAIL_CALLS = ("-C", "llvm-args=-opt-disable=tailcallelim")
_FIRST_LLVM_WITH_OPT_DISABLE = 22
_SHOWN_LINES = 12


def output_of(
    command: Sequence[str], environment: Mapping[str, str], folder: Path | None, *, fix: str
) -> str:
    try:
        done = subprocess.run(
            command,
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise InputError(f"{command[0]} was not found", fix="install Rust") from None
    if done.returncode:
        said = "".join(f"\n  {line}" for line in done.stderr.splitlines()[-_SHOWN_LINES:])
        raise InputError(f"{' '.join(command[:2])} failed:{said}", fix=fix)
    return done.stdout


@dataclass(frozen=True)
class Toolchain:
    rustc: tuple[str, ...]
    version: str
    environment: Mapping[str, str]
    folder: Path | None

    @staticmethod
    def find(
        cargo: Sequence[str], environment: Mapping[str, str], folder: Path | None
    ) -> "Toolchain":
        chosen = [word for word in cargo if word.startswith("+")]
        rustc = (environment["RUSTC"],) if environment.get("RUSTC") else ("rustc", *chosen)
        version = output_of([*rustc, "-vV"], environment, folder, fix="repair the toolchain")
        return Toolchain(rustc, version, environment, folder)

    @property
    def host(self) -> str:
        return str(re.findall(r"^host: (\S+)", self.version, re.MULTILINE)[0])

    @property
    def exact_stacks(self) -> list[str]:
        """The flags that keep every call of the user's in its own frame, at its own line."""
        llvm = re.search(r"^LLVM version: (\d+)", self.version, re.MULTILINE)
        is_new = llvm is not None and int(llvm[1]) >= _FIRST_LLVM_WITH_OPT_DISABLE
        return [*_UNMERGED, *(_NO_TAIL_CALLS if is_new else ())]

    def library(self) -> Path:
        sources = [SOURCES / "events.rs", *sorted(SOURCES.glob("hooks/src/*.rs"))]
        facts = (self.version, _LIBRARY_FLAGS, platform.libc_ver())
        key = hashlib.sha256(repr((facts, [each.read_bytes() for each in sources])).encode())
        folder = user_cache_path("cubectl") / "probes" / f"hooks-{key.hexdigest()[:16]}"
        library = folder / "libcubectl_hooks.so"
        if not library.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                root = SOURCES / "hooks" / "src" / "lib.rs"
                command = [*self.rustc, *_LIBRARY_FLAGS, str(root), "--out-dir", scratch]
                command += ["--remap-path-prefix", f"{SOURCES}=cubectl"]
                output_of(command, self.environment, self.folder, fix="update Rust")
                Path(scratch, library.name).replace(library)
        return library
