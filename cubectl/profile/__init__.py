"""Reads kernel times, and summarizes, explains and compares them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cubectl.profile.comparison.baseline import read_baseline
    from cubectl.profile.comparison.diff import Criteria, compare
    from cubectl.profile.comparison.measurements import Measurements
    from cubectl.profile.comparison.reducing import measure
    from cubectl.profile.comparison.results import Diff
    from cubectl.profile.exports.logger import ProfileLogger
    from cubectl.profile.kernels.summary import KernelSummary, Summary, summarize
    from cubectl.profile.model.launches import Launches
    from cubectl.profile.model.log import Log
    from cubectl.profile.readers.cubecl_log import read_log
    from cubectl.profile.readers.dispatch import read_launches
    from cubectl.profile.timeline.analysis import analyze_timeline
    from cubectl.profile.timeline.model import Timeline

__all__ = [
    "Criteria",
    "Diff",
    "KernelSummary",
    "Launches",
    "Log",
    "Measurements",
    "ProfileLogger",
    "Summary",
    "Timeline",
    "analyze_timeline",
    "compare",
    "measure",
    "read_baseline",
    "read_launches",
    "read_log",
    "summarize",
]

_MODULES = {
    "Criteria": "comparison.diff",
    "Diff": "comparison.results",
    "Measurements": "comparison.measurements",
    "compare": "comparison.diff",
    "measure": "comparison.reducing",
    "read_baseline": "comparison.baseline",
    "Launches": "model.launches",
    "Log": "model.log",
    "ProfileLogger": "exports.logger",
    "Timeline": "timeline.model",
    "analyze_timeline": "timeline.analysis",
    "read_launches": "readers.dispatch",
    "read_log": "readers.cubecl_log",
}


def __getattr__(name: str) -> object:
    # numpy is slow to import, and writing a log does not need it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'kernels.summary')}"), name)
