"""Keys of cubecl.toml that the release ignores, misreads or panics on."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cubectl.documents import suggestion
from cubectl.files import shortened
from cubectl.settings import Settings
from cubectl.settings.cubecl_file import CubeclFile
from cubectl.settings.releases import Release
from cubectl.settings.vocabulary import KEYS, advice_on_unread
from cubectl.workflow.doctor.findings import Finding
from cubectl.workflow.doctor.machine import why_unwritable
from cubectl.workflow.doctor.project import wants_lines

_NAMES = list(dict.fromkeys(term.name for term in KEYS))
_SECTIONS = ("profiling", "compilation", "autotune", "memory", "streaming")


def file_findings(file: CubeclFile, settings: Settings, release: Release) -> Iterator[Finding]:
    name = str(shortened(file.path))
    if file.path.name not in release.behaviour.config_files:
        fix = (
            "move the tables to cubecl.toml" if release.behaviour.config_files else "use variables"
        )
        yield Finding(name, f"{release} does not read this file", fix)
    elif file.syntax_error:
        yield Finding(name, f"{_rejects(release)}: {file.syntax_error}", "mend the syntax")
    else:
        found = [*_key_findings(file, release), *_trap_findings(file, settings, release)]
        yield from (Finding(f"{name}: {f.subject}", f.message, f.fix, f.severity) for f in found)


def _rejects(release: Release) -> str:
    return (
        f"{release} {'panics' if release.behaviour.bad_config_panics else 'skips the whole file'}"
    )


def _key_findings(file: CubeclFile, release: Release) -> Iterator[Finding]:
    for one in file.oddities(release):
        if one.expected:
            shown = json.dumps(one.value, default=str)
            why = f"{shown} is no table" if one.expected == "a table" else f"of the value {shown}"
            yield Finding(one.key, f"{_rejects(release)}, because {why}", f"use {one.expected}")
        else:
            message = (
                f"{_rejects(release)}: unknown key" if one.is_fatal else f"{release} ignores it"
            )
            fix = advice_on_unread(release, one.key, KEYS) or _right_place(one.key) or "remove it"
            yield Finding(one.key, message, fix)


def _right_place(key: str) -> str | None:
    if name := next((name for name in _NAMES if key.endswith(f".{name}")), None):
        return (
            f"leave out `{key.removesuffix(name)}`, so that the table is [{name.partition('.')[0]}]"
        )
    return suggestion(key, _NAMES)


def _trap_findings(file: CubeclFile, settings: Settings, release: Release) -> Iterator[Finding]:
    for section in _SECTIONS:
        if isinstance(logger := file.get(key := f"{section}.logger"), dict):
            yield from _logger_findings(key, logger, release)
    level = file.get(key := "profiling.logger.level")
    if level == "minimal":
        yield Finding(key, "this level counts launches, and gives no times", "use medium", "note")
    elif level and settings.debug.log is not None:
        message = "CUBECL_DEBUG_LOG (debug.log) replaces the levels in this file"
        yield Finding(key, message, "keep one of the two", "note")
    is_dumping = settings.run.spirv and settings.run.timer != "gpu"
    if file.get(key := "compilation.cache"):
        message = "a kernel from the cache is neither logged as compiled nor dumped"
        fix = "turn the cache off while you look at kernels"
        yield Finding(key, message, fix, "problem" if is_dumping else "note")
    if file.get(key := "compilation.debug_info") == "none" and release.behaviour.lines_from_profile:
        message = "it takes the source lines out of kernels"
        yield Finding(key, message, "remove it", "problem" if wants_lines(settings) else "note")


def _logger_findings(key: str, logger: dict[str, Any], release: Release) -> Iterator[Finding]:
    has_sink = any(logger.get(sink) for sink in ("file", "stdout", "stderr", "log"))
    level = logger.get("level", "minimal" if key == "autotune.logger" else None)
    if logger.get("level", "disabled") != "disabled" and not has_sink:
        yield Finding(key, "a level without a sink writes nothing", 'add file = "cubecl.log"')
    elif has_sink and level is None:
        yield Finding(key, "a sink without a level gets nothing", 'add level = "full"')
    if logger.get("append") is False:
        message = "CubeCL overwrites the file from its start, and leaves the old tail"
        yield Finding(f"{key}.append", message, "remove it, and use a fresh file for each run")
    if logger.get("log") in ("debug", "trace") and not release.is_at_least("0.10.0-pre.4"):
        yield Finding(f"{key}.log", f"{release} swaps debug and trace", "use info", "note")
    if isinstance(path := logger.get("file"), str):
        if reason := why_unwritable(Path(path), is_folder=False):
            message = f"cannot write {path}: {reason}"
            yield Finding(f"{key}.file", message, "choose another place")
        elif not (Path(path).parent.is_dir() or release.behaviour.creates_log_folder):
            message = f"{release} panics, because the folder of {path} does not exist"
            yield Finding(f"{key}.file", message, "create the folder")
