"""Spells the settings for one CubeCL release, and says what that release would misread."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from cubectl.errors import InputError
from cubectl.settings.loading import CUBECL_VARIABLES
from cubectl.settings.model import Settings
from cubectl.settings.releases import Behaviour, Release
from cubectl.settings.sections.debug import LOG_WORDS, OPTION_WORDS, option_words

Level = Literal["basic", "medium", "full"]
Sink = Path | Literal["stdout", "stderr"] | None

DEFAULT_LOG = Path("/tmp/cubecl.log")  # CubeCL uses this path on every system.
_LEVELS: dict[str, Level] = {"profile": "basic", "profile-medium": "medium", "profile-full": "full"}
_PROFILE_WORDS = {level: word for word, level in _LEVELS.items()}


@dataclass(frozen=True)
class LogOption:
    """What CUBECL_DEBUG_OPTION asks for, in either spelling."""

    compilation: bool
    level: Level | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """The last profile word wins, and unknown words are passed over, as in CubeCL."""
        words = option_words(text.lower().replace("debug-full", "debug|profile-full"))
        levels = [_LEVELS[word] for word in words if word in _LEVELS]
        return cls("debug" in words or not levels, levels[-1] if levels else None)

    def spelled_for(self, behaviour: Behaviour) -> str:
        if self.level is None:
            return "debug"
        word = _PROFILE_WORDS[self.level]
        if self.compilation and behaviour.option_spelling != "word":
            return f"debug|{word}"
        return "debug-full" if self.compilation and self.level == "full" else word


def log_sink(log: str | None, behaviour: Behaviour) -> Sink:
    """Where `debug.log` sends the log once it is spelled for the release."""
    if log is None or log in ("0", "false"):
        return None
    if log in ("1", "true"):
        return DEFAULT_LOG
    if behaviour.numbers_mean_off and log.isdecimal() and len(log) < 4 and int(log) < 256:
        return DEFAULT_LOG if int(log) == 1 else None
    return "stdout" if log == "stdout" else "stderr" if log == "stderr" else Path(log)


def variables(settings: Settings, release: Release) -> dict[str, str]:
    """Each of CubeCL's four variables that is set."""
    behaviour = release.behaviour
    log, option = settings.debug.log, settings.debug.option
    values = {
        "source.root": settings.source.root,
        "source.cache": settings.source.cache,
        "debug.log": "/dev/stderr" if log == "stderr" and not behaviour.logs_to_stderr else log,
        "debug.option": option and LogOption.parse(option).spelled_for(behaviour),
    }
    return {CUBECL_VARIABLES[key]: str(value) for key, value in values.items() if value}


def cubecl_toml(settings: Settings, release: Release) -> dict[str, Any]:
    """The cubecl.toml that has the effect of `variables`."""
    behaviour = release.behaviour
    if not behaviour.config_files:
        raise InputError(f"{release} reads no cubecl.toml", fix="use `cubectl config env`")
    option = LogOption.parse(settings.debug.option or "debug")
    levels = {"compilation": "full", "autotune": "full"}
    if behaviour.profiling_log:
        levels["profiling"] = option.level or "medium"
    tables: dict[str, Any] = {}
    sink = log_sink(settings.debug.log, behaviour)
    for section, level in levels.items():
        if sink is not None:
            place = {"file": str(sink)} if isinstance(sink, Path) else {sink: True}
            tables[section] = {"logger": {"level": level, **place}}
        elif settings.debug.log is not None:
            tables[section] = {"logger": {"level": "disabled"}}
        elif settings.debug.option and section == "profiling":
            tables[section] = {"logger": {"level": level}}
    if settings.source.cache and behaviour.finds_sources:
        tables.setdefault("compilation", {})["source_cache"] = str(settings.source.cache)
    return tables


@dataclass(frozen=True)
class Misreading:
    key: str
    problem: str
    fix: str
    spelling: str | None = None
    """What cubectl passes in its place, if there is a spelling that the release takes."""


def misreadings(settings: Settings, release: Release) -> Iterator[Misreading]:
    """Values that the release ignores or takes for something else, in silence."""
    yield from _release_doubts(release)
    if settings.debug.log is not None:
        yield from _log_misreadings(settings.debug.log, release)
    if settings.debug.option is not None:
        yield from _option_misreadings(settings.debug.option, release)


def unused_by_cubecl(settings: Settings, release: Release) -> Iterator[Misreading]:
    """Values that serve cubectl well, but do nothing in a program started without it."""
    if not release.behaviour.finds_sources:
        for key in ("root", "cache"):
            if getattr(settings.source, key):
                problem = f"{release} ignores {CUBECL_VARIABLES[f'source.{key}']}"
                yield Misreading(f"source.{key}", problem, "cubectl uses it; CubeCL does from 0.12")
    if settings.debug.option and settings.debug.log is None:
        yield Misreading(
            "debug.option", f"{release} writes no log for an option alone", "set debug.log too"
        )


def _release_doubts(release: Release) -> Iterator[Misreading]:
    if release.version and not release.is_known:
        problem = f"CubeCL {release.version} is not known, and is treated as {release.treated_as}"
        yield Misreading("cubecl", problem, "upgrade cubectl, or name the nearest known release")
    if release.others:
        others = ", ".join(map(str, release.others))
        problem = f"Cargo.lock has CubeCL {others} too; {release.version} is taken"
        yield Misreading("cubecl", problem, "set `cubecl:` to the one that runs your kernels")


def _log_misreadings(log: str, release: Release) -> Iterator[Misreading]:
    sink = log_sink(log, release.behaviour)
    as_file = f"{release} takes {log!r} for the name of a file"
    if log == "stderr" and not release.behaviour.logs_to_stderr:
        yield Misreading("debug.log", as_file, "cubectl passes /dev/stderr", "/dev/stderr")
    elif sink is None and log not in ("0", "false"):
        yield Misreading("debug.log", f"{release} takes {log!r} for off", "use 1, or a path")
    elif sink == Path(log) and (log.isdecimal() or log.lower() in LOG_WORDS):
        yield Misreading("debug.log", as_file, "use 0, 1, false, true, stdout, stderr or a path")


def _option_misreadings(option: str, release: Release) -> Iterator[Misreading]:
    behaviour = release.behaviour
    wanted = LogOption.parse(option)
    words = option.split("|") if behaviour.option_spelling == "flags" else [option]
    understood = set(OPTION_WORDS) - (
        {"debug-full"} if behaviour.option_spelling == "flags" else set()
    )
    if behaviour.option_spelling is None or (wanted.level and not behaviour.profiling_log):
        problem = f"{release} has no profiling log, and ignores {option!r}"
        yield Misreading("debug.option", problem, NO_PROFILING_LOG_FIX)
    elif not understood.issuperset(words):
        problem, spelling = f"{release} ignores {option!r}", wanted.spelled_for(behaviour)
        if set(OPTION_WORDS).issuperset(option_words(option)):
            yield Misreading("debug.option", problem, f"cubectl passes {spelling!r}", spelling)
        else:
            yield Misreading("debug.option", problem, f"use one of {', '.join(OPTION_WORDS)}")


NO_PROFILING_LOG_FIX = (
    "record with `cubectl run --timer gpu`, or write trace lines from an observer "
    "(docs/recording.md has one)"
)
