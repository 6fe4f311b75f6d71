"""What a way of measuring has to do, for each run of the program."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from cubectl.settings import Configuration
from cubectl.settings.releases import Release


@dataclass(frozen=True)
class Context:
    configuration: Configuration
    release: Release
    note: Callable[[str], None]
    warn: Callable[[str], None]


class Collector(Protocol):
    """Made from a `Context` before anything is written, and raises then if it cannot work."""

    def files(self, stem: str) -> dict[str, str]:
        """By kind, the files and folders that a repeat named `stem` gets in the run's folder."""

    def collecting(
        self, files: Mapping[str, Path], environment: dict[str, str]
    ) -> AbstractContextManager[list[str] | None]:
        """Adds to the program's `environment`. The program runs in the block, and fills `files`.

        It may give a list, which has a sentence for each of its losses once the block has ended.
        """


@runtime_checkable
class Finishing(Protocol):
    """A collector that has work to do for each window, while the program runs on."""

    def finish(self, files: Mapping[str, Path]) -> None:
        """The files of a repeat, with or without a window, are written."""


@runtime_checkable
class Building(Protocol):
    """A collector that needs a build of its own."""

    def build(self, command: tuple[str, ...], environment: dict[str, str]) -> tuple[str, ...]:
        """The command that runs that build. Adds to the `environment` of every run."""
