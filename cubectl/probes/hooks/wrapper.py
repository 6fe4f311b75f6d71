"""Stands between Cargo and rustc. Run as a script with the plan's path, so it imports no cubectl.

It compiles a hooked crate from its edited copy, keeps the frames and lines that stacks need, and
appends to each program a zip archive that says how it was built.
"""

import io
import json
import os
import subprocess
import sys
import time
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

FACTS = "build.json"
LIBRARY = "hooks.so"
# Busy code that calls none whose stack is taken, so it can do without frame pointers.
_NEVER_A_CALLER = {"burn_cubecl_fusion", "cubecl_cuda", "cubecl_ir", "cubecl_server", "pliron"}


def _values(arguments: list[str], flag: str, prefix: str = "") -> list[str]:
    pairs = pairwise(arguments)
    return [
        value.removeprefix(prefix)
        for name, value in pairs
        if name == flag and value.startswith(prefix)
    ]


def _rewritten(arguments: list[str], plan: dict[str, Any], folder: str) -> list[str]:
    if os.environ["CARGO_CRATE_NAME"] not in _NEVER_A_CALLER:
        arguments = [*arguments, "-C", "force-frame-pointers=yes"]
    if copy := plan["copies"].get(folder):
        root = os.path.join(folder, "src", "lib.rs")
        arguments = [
            os.path.join(copy, "src", "lib.rs") if os.path.abspath(each) == root else each
            for each in arguments
        ]
        arguments += ["--remap-path-prefix", f"{copy}={folder}"]
        if "--cap-lints" not in arguments:
            arguments += ["--cap-lints", "allow"]
    if folder in plan["described"]:
        if not {"2", "full"} & set(_values(arguments, "-C", "debuginfo=")):
            # Line tables alone would name an inlined method without its type.
            arguments += ["-C", "debuginfo=1"]
        arguments += ["-C", "strip=none", "-C", "split-debuginfo=off", *plan["exact_stacks"]]
    return arguments


def _facts_file(library: str) -> Path:
    return Path(library).with_suffix(".cubectl")


def _facts(arguments: list[str], is_own: bool) -> dict[str, Any]:
    """How this crate, and each below it that passed through here, was compiled."""
    crates: dict[str, Any] = {}
    for extern in _values(arguments, "--extern"):
        if "=" in extern and (file := _facts_file(extern.split("=", 1)[1])).exists():
            crates |= json.loads(file.read_bytes())
    name = os.environ["CARGO_PKG_NAME"]
    if is_own or name.startswith(("burn", "cubecl")):
        crates[name] = {
            "version": os.environ["CARGO_PKG_VERSION"],
            "opt_level": ["0", *_values(arguments, "-C", "opt-level=")][-1],
            "features": [each.strip('"') for each in _values(arguments, "--cfg", "feature=")],
        }
    return crates


def append_archive(program: BinaryIO, facts: dict[str, Any], library: Path) -> None:
    """The loader ignores what follows a program, and zipfile what precedes an archive."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(zipfile.ZipInfo(FACTS), json.dumps(facts))
        archive.writestr(zipfile.ZipInfo(LIBRARY), library.read_bytes())
    program.write(data.getvalue())


def main(plan_file: str, rustc: str, *given: str) -> int:
    plan = json.loads(Path(plan_file).read_bytes())
    command = [*plan["wrapper"], rustc]
    arguments = list(given)
    folder = os.environ.get("CARGO_MANIFEST_DIR", "")
    names, kinds = _values(arguments, "--crate-name"), _values(arguments, "--crate-type")
    outputs = _values(arguments, "--out-dir")
    is_tool = "proc-macro" in kinds or any(name.startswith("build_script_") for name in names)
    # Build scripts also compile trial programs through the wrapper.
    if is_tool or not outputs or names != [os.environ.get("CARGO_CRATE_NAME")]:
        os.execvp(command[0], [*command, *arguments])

    stem = names[0] + "".join(_values(arguments, "-C", "extra-filename="))
    crates = _facts(arguments, folder in plan["own"])
    is_program = "bin" in kinds or "--test" in arguments or (not kinds and "test" in arguments)
    if crates and not is_program:
        _facts_file(f"{outputs[0]}/lib{stem}.rlib").write_text(json.dumps(crates))
    if "-Z" in plan["exact_stacks"] and folder in plan["described"]:
        os.environ.setdefault("RUSTC_BOOTSTRAP", names[0])
    command += _rewritten(arguments, plan, folder)
    if not is_program:
        os.execvp(command[0], command)
    facts = {"package": os.environ["CARGO_PKG_NAME"], "crates": crates, "built": time.time()}
    status = subprocess.call(command, close_fds=False)  # Cargo's job server is inherited.
    program = Path(outputs[0], stem)
    if status == 0 and program.is_file():
        with program.open("ab") as stream:
            append_archive(stream, plan["facts"] | facts, Path(plan["library"]))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
