"""Builds tests.real_burn outside the checkout: `python -m tests.burn_app [0.22|0.23] [FEATURE]...`.

0.22 has both backends, so that one binary serves lavapipe and a GPU. 0.23 has CUDA alone.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from cubectl.probes.hooks.cargo_command import CargoCommand
from cubectl.probes.hooks.preparing import prepare
from tests import real_app
from tests.support import DEV_CACHE, ROOT, find_oracle

SOURCE = ROOT / "tests" / "burn_app"

# Burn's CUDA backend links an LLVM that its build script downloads, unless DOCS_RS is set. Kernels
# that NVRTC compiles never call it.
VARIABLES = {"DOCS_RS": "1", "CUDARC_CUDA_VERSION": "13000"}
# Only 0.23 can give kernels their Rust lines.
RELEASE_VARIABLES = {"0.22": {}, "0.23": {"CUBECL_DEBUG": "1"}}
# No test spends time in these, and optimising them would take minutes.
_IDLE = ["turso_core", "pliron-llvm", "burn-flex", "cubek-interpolate", "cubek-quant", "cubecl-cpp"]
FOR_TESTS = [f"--config=profile.release.package.{name}.opt-level=0" for name in _IDLE]


def _link(folder, features, variables, link_argument, hooked):
    environment, target = real_app.build_environment() | variables, folder / "target"
    cargo, options = find_oracle("cargo"), ["--release", "--features", ",".join(features)]
    if hooked:
        options += FOR_TESTS
        build = prepare(CargoCommand.parse([cargo, "run", *options]), environment, folder)
        environment, target = environment | build.variables, build.target
    command = [cargo, "rustc", *options, "--quiet", "--target-dir", target]
    command += ["--", "-C", f"link-arg={link_argument}"]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return target / "release" / "burn_app"


def _write_traps(binary, traps):
    """An object that defines what `binary` lacks. Hidden, or lavapipe's own LLVM would call it."""
    listed = subprocess.run(["nm", "-Du", binary], capture_output=True, text=True, check=True)
    rows = [line.split() for line in listed.stdout.splitlines()]
    names = [name for kind, name in rows if kind == "U" and "@" not in name]
    source = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names)
    command = ["cc", "-c", "-fPIC", "-fvisibility=hidden", "-xc", "-", "-o", traps]
    subprocess.run(command, input=source, text=True, check=True)


def with_traps(release, *features, hooked=False):
    """The project's folder, with the object that a build with CUDA links."""
    folder = real_app.copy_project(SOURCE, release, DEV_CACHE / "apps" / f"burn-{release}")
    if not (traps := folder / "traps.o").exists():
        variables, lenient = (
            VARIABLES | RELEASE_VARIABLES[release],
            "-Wl,--unresolved-symbols=ignore-all",
        )
        _write_traps(_link(folder, ["cuda", *features], variables, lenient, hooked), traps)
    return folder


@cache
def build(release="0.22", *features, hooked=False):
    """The path of the program, built with these Cargo features besides `cuda`.

    The tests take it `hooked`, so that Burn is built once for them and for tests/burn_jobs. The
    hooks do nothing without --origins.
    """
    folder = with_traps(release, *features, hooked=hooked)
    features, variables = ["cuda", *features], VARIABLES | RELEASE_VARIABLES[release]
    linked = _link(folder, features, variables, folder / "traps.o", hooked)
    # Each set of features overwrites Cargo's output.
    kept = folder / "bin" / "-".join(features + ["hooked"] * hooked) / "burn_app"
    kept.parent.mkdir(parents=True, exist_ok=True)
    staged = Path(shutil.copy(linked, kept.with_suffix(f".{os.getpid()}")))
    return staged.replace(kept)


if __name__ == "__main__":
    print(build(*sys.argv[1:]))
