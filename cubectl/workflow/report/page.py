"""Renders a report as one page. All text is escaped, and the page may load nothing."""

import shlex
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined

from cubectl import __version__
from cubectl.profile.names import abridged_names
from cubectl.units import counted, format_duration
from cubectl.workflow.report import plot
from cubectl.workflow.report.contents import MOST_SECTIONS, Report
from cubectl.workflow.report.listings import clipped

_MOST_ROWS = 1000


def _visible(value: object) -> object:
    """Control codes and right-to-left overrides could disguise a name."""
    if not isinstance(value, str) or hasattr(value, "__html__") or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in value)


def render(report: Report) -> str:
    names = [kernel.name for kernel in report.summary.kernels]
    labels = abridged_names(names + [k.name for k in (report.diff.kernels if report.diff else ())])
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clipped": clipped,
        "command": shlex.join,
        "count": "{:,}".format,
        "counted": counted,
        "duration": lambda ns: "–" if ns is None else format_duration(ns),
        "file_name": lambda path: PurePath(path).name,
        "label": lambda name: clipped(labels[name], 300),
        "percent": "{:.1%}".format,
        "signed": "{:+.1%}".format,
    }
    environment.globals |= {"WIDTH": plot.WIDTH, "HEIGHT": plot.HEIGHT}
    style, script = (
        files(__package__).joinpath("assets", name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    return environment.get_template("page.html").render(
        report=report,
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=__version__,
        most_rows=_MOST_ROWS,
        most_sections=MOST_SECTIONS,
    )
