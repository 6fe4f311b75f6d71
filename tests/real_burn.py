"""Builds tests.real_burn outside the checkout: `python -m tests.burn_app [0.22|0.23] [FEATURE]...`.

0.22 has both backends, so that one binary serves lavapipe and a GPU. 0.23 has CUDA alone.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests import real_app
from tests.support import DEV_CACHE, ROOT, find_oracle

SOURCE = ROOT / "tests" / "burn_app"

# Burn's CUDA backend links an LLVM that its build script downloads, unless DOCS_RS is set. Kernels
# that NVRTC compiles never call it.
VARIABLES = {"DOCS_RS": "1", "CUDARC_CUDA_VERSION": "13000"}
# Only 0.23 can give kernels their Rust lines.
RELEASE_VARIABLES = {"0.22": {}, "0.23": {"CUBECL_DEBUG": "1"}}


def _link(folder, features, variables, link_argument):
    command = [find_oracle("cargo"), "rustc", "--release", "--features", ",".join(features)]
    command += ["--quiet", "--", "-C", f"link-arg={link_argument}"]
    subprocess.run(command, cwd=folder, env=real_app.build_environment() | variables, check=True)
    return folder / "target" / "release" / "burn_app"


def _write_traps(binary, traps):
    """An object that defines what `binary` lacks. Hidden, or lavapipe's own LLVM would call it."""
    listed = subprocess.run(["nm", "-Du", binary], capture_output=True, text=True, check=True)
    rows = [line.split() for line in listed.stdout.splitlines()]
    names = [name for kind, name in rows if kind == "U" and "@" not in name]
    source = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names)
    command = ["cc", "-c", "-fPIC", "-fvisibility=hidden", "-xc", "-", "-o", traps]
    subprocess.run(command, input=source, text=True, check=True)


def with_traps(release, *features):
    """The project's folder, with the object that a build with CUDA links."""
    folder = real_app.copy_project(SOURCE, release, DEV_CACHE / "apps" / f"burn-{release}")
    if not (traps := folder / "traps.o").exists():
        variables = VARIABLES | RELEASE_VARIABLES[release]
        lacking = _link(
            folder, ["cuda", *features], variables, "-Wl,--unresolved-symbols=ignore-all"
        )
        _write_traps(lacking, traps)
    return folder


def build(release="0.22", *features):
    """The path of the program, built with these Cargo features besides `cuda`."""
    folder = with_traps(release, *features)
    features = ["cuda", *features]
    linked = _link(folder, features, VARIABLES | RELEASE_VARIABLES[release], folder / "traps.o")
    # Each set of features overwrites Cargo's output.
    kept = folder / "bin" / "-".join(features) / "burn_app"
    kept.parent.mkdir(parents=True, exist_ok=True)
    staged = Path(shutil.copy(linked, kept.with_suffix(f".{os.getpid()}")))
    return staged.replace(kept)


if __name__ == "__main__":
    print(build(*sys.argv[1:]))
