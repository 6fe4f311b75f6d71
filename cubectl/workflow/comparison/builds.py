"""Whether the two sides really ran different builds, by the executables that their runs list."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from cubectl.profile.comparison.ruling import Reason
from cubectl.workflow.comparison.checkout import Checkout
from cubectl.workflow.runs.run_record import Executable, RunRecord
from cubectl.workflow.runs.sources import is_compiled, sources_of

# These run the program, and are not it.
_TOOL_FOLDERS = re.compile(r"\A(/usr)?/(s?bin|lib\w*)/|/toolchains/[^/]+/")
_TOOLS = re.compile(r"cargo(-.*)?|rust(up|c)|sccache|g?make|just|env|(ba|da|z)?sh|python[\d.]*|uv")


def _programs(record: RunRecord) -> list[Executable]:
    """Those that used the GPU or, where that is not known, all but the tools."""
    ran = list(dict.fromkeys(one for repeat in record.repeats for one in repeat.executables))
    own = [one for one in ran if not _TOOLS.fullmatch(PurePath(one.path).name)]
    return [one for one in own if one.used_gpu] or [
        one for one in own if not _TOOL_FOLDERS.search(one.path)
    ]


def same_builds(base: RunRecord, new: RunRecord, checkout: Checkout) -> Iterator[Reason]:
    if not (changed := checkout.changed_files()):
        return  # They are meant to be one program.
    # Where only the command itself can be seen, as on macOS, Cargo is known to build in place.
    if not (_programs(base) and _programs(new)) and PurePath(base.command[0]).stem != "cargo":
        yield Reason("unknown_build")
        return
    for one in (one for repeat in base.repeats for one in repeat.executables):
        if one.cwd and not checkout.owns(Path(one.cwd)) and _holds(one.cwd, checkout, changed):
            yield Reason("same_build", PurePath(one.path).name, "in the working tree")
            return
    tracked = {os.path.realpath(path) for path in checkout.tracked_files()}
    # A checked-in script differs where git says so. What it starts may not.
    built = [one for one in _programs(base) if one.path not in tracked]
    others = {one.build_id for one in _programs(new)}
    is_rebuilt = any(map(is_compiled, changed))
    for one in built:
        is_own = checkout.owns(Path(one.path)) and (not is_rebuilt or _is_from(one, checkout))
        if is_own or all(two.build_id not in others for two in built if two.path == one.path):
            return
    yield from (
        Reason("same_build", PurePath(one.path).name, "from the same build") for one in built
    )


def _holds(folder: str, checkout: Checkout, changed: Sequence[str]) -> bool:
    """A data set's folder in the working tree is the same for both sides."""
    is_inside = Path(folder).is_relative_to(checkout.root)
    return is_inside and any((checkout.root / name).is_relative_to(folder) for name in changed)


def _is_from(program: Executable, checkout: Checkout) -> bool:
    """An edit may leave the code as it was. Cargo's list of sources shows whose it compiled."""
    return any(map(checkout.owns, sources_of(Path(program.path))))
