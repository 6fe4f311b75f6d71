"""What `--json` prints, where that is more than an engine's result."""

from dataclasses import dataclass
from pathlib import Path

from cubectl.source.debuggers import Debugger
from cubectl.source.inventory import Tree, TreeCheck
from cubectl.source.pruning import Pruning


@dataclass(frozen=True)
class Listing:
    cache: Path
    size_bytes: int
    trees: tuple[Tree, ...]


@dataclass(frozen=True)
class Verification:
    cache: Path
    intact: bool
    trees: tuple[TreeCheck, ...]


@dataclass(frozen=True)
class PruneResult(Pruning):
    cache: Path
    dry_run: bool


@dataclass(frozen=True)
class SourceMap:
    tool: Debugger
    root: Path
    build_roots: tuple[str, ...]
    lines: tuple[str, ...]
