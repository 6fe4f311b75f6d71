"""The lines that point a debugger or profiler at a source root, quoted for that tool."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from cubectl.errors import InputError

Debugger = Literal["gdb", "lldb", "vscode", "perf"]


def debugger_lines(tool: Debugger, root: Path, build_roots: Sequence[str] = ()) -> list[str]:
    """Make `tool` look in `root` for relative paths, and for paths below `build_roots`."""
    for folder in (str(root), *build_roots):
        if not folder.isprintable():
            raise _unusable(tool, folder, "a control character")
    trimmed = [folder.rstrip("/\\") or folder for folder in build_roots]
    return _WRITERS[tool](str(root), [folder for folder in trimmed if folder != str(root)])


def _unusable(tool: Debugger, folder: str, character: str) -> InputError:
    problem = f"{tool} cannot take a folder with {character} in its name"
    return InputError(problem, path=repr(folder), fix="reach it through a link with a plain name")


def _quoted(folder: str, special: str) -> str:
    if re.fullmatch(r"[\w./+@-]+", folder):
        return folder
    return '"' + "".join(f"\\{c}" if c in special else c for c in folder) + '"'


def _gdb(root: str, build_roots: list[str]) -> list[str]:
    if ":" in root[2:]:  # gdb splits its source path there, quoted or not.
        raise _unusable("gdb", root, "':'")
    new, *olds = (_quoted(folder, '"\\') for folder in (root, *build_roots))
    return [f"directory {new}", *(f"set substitute-path {old} {new}" for old in olds)]


def _lldb(root: str, build_roots: list[str]) -> list[str]:
    for folder in (root, *build_roots):
        if "`" in folder:  # lldb evaluates what lies between two of them.
            raise _unusable("lldb", folder, "'`'")
    new, *olds = (_quoted(folder, '"\\') for folder in (root, *build_roots, "."))
    return [f"settings append target.source-map {old} {new}" for old in olds]


def _vscode(root: str, build_roots: list[str]) -> list[str]:
    for folder in (root, *build_roots):
        if "${" in folder:  # launch.json expands variables and runs commands with it.
            raise _unusable("vscode", folder, "'${'")
    mapping = dict.fromkeys([*build_roots, "."], root)
    # CodeLLDB reads the first key, and Microsoft's C/C++ extension the second.
    return json.dumps({"sourceMap": mapping, "sourceFileMap": mapping}, indent=2).split("\n")


def _perf(root: str, build_roots: list[str]) -> list[str]:
    if not build_roots:
        # --prefix applies to absolute paths only; relative ones open from the working directory.
        return [f'(cd {shlex.quote(root)} && perf annotate --input "$OLDPWD/perf.data")']
    if character := re.search(r'["$`\\]', root):  # perf pastes it into a shell command.
        raise _unusable("perf", root, repr(character[0]))
    depths = dict.fromkeys(len(PurePosixPath(folder).parts) - 1 for folder in build_roots)
    return [f"perf annotate --prefix {shlex.quote(root)} --prefix-strip {n}" for n in depths]


_WRITERS: dict[Debugger, Callable[[str, list[str]], list[str]]] = {
    "gdb": _gdb,
    "lldb": _lldb,
    "vscode": _vscode,
    "perf": _perf,
}
