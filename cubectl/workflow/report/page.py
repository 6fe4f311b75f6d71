"""Renders a report as one page. All text is escaped, and the page may load nothing."""

import re
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cubectl import __version__
from cubectl.profile.comparison import wording
from cubectl.profile.model.identity import hash_of
from cubectl.profile.model.names import HASH_SUFFIX, abridged_names, base_name
from cubectl.profile.readers.text_log.memory import decimal_size
from cubectl.units import counted, format_duration, format_size
from cubectl.workflow.report import entries, plot
from cubectl.workflow.report.contents import Report
from cubectl.workflow.report.listings import clipped
from cubectl.workflow.runs.sharing import without_home

_NOTHING = "–"
_LONGEST_LABEL = 120
_ROOM_FOR_NAMES = 600_000
_LEAST_ROOM_FOR_A_NAME = 600


def _visible(value: object) -> object:
    """Control codes and right-to-left overrides could disguise a name."""
    if not isinstance(value, str) or hasattr(value, "__html__") or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in value)


def _prose(text: str) -> Markup:
    """What a message puts in backticks is code."""
    pieces = re.split(r"`([^`]+)`", str(_visible(text)))
    forms = Markup("{}"), Markup("<code>{}</code>")
    return Markup().join(forms[number % 2].format(piece) for number, piece in enumerate(pieces))


def _or_nothing(form: Callable[[float], str]) -> Callable[[float | None], str]:
    return lambda value: _NOTHING if value is None else form(value)


def _amount(value: float) -> str:
    """Three digits, as in `1.23M`."""
    for prefix, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= 0.9995 * scale:
            return f"{value / scale:.3g}{prefix}"
    return f"{value:.3g}"


def _labels(report: Report) -> Callable[[str], str]:
    """A variant is abridged as its kernel is, and keeps its hash."""
    names = {one.name for row in report.entries.rows for one in (row, *row.variants)}
    names |= wording.names_in(report.diff) if report.diff else set()
    kernels = abridged_names({HASH_SUFFIX.sub("", name) for name in names})

    def label(name: str) -> str:
        kernel = HASH_SUFFIX.sub("", name)
        return clipped(kernels.get(kernel, kernel), _LONGEST_LABEL) + (hash_of(name) or "")

    return label


def _filters(report: Report) -> dict[str, Callable[..., object]]:
    runs, homes = report.summary.runs or 1, report.entries.homes
    longest = max(_ROOM_FOR_NAMES // (len(report.entries.rows) or 1), _LEAST_ROOM_FOR_A_NAME)
    return {
        "amount": _or_nothing(_amount),
        "anchor": entries.anchor_of,
        "base_name": base_name,
        "clipped": clipped,
        "count": _or_nothing(lambda value: wording.transition(value, value)),
        "counted": counted,
        "decimal_size": decimal_size,
        "duration": _or_nothing(format_duration),
        "file_name": lambda path: PurePath(path).name,
        "home": lambda name: entries.anchor_of(homes[name]) if name in homes else None,
        "label": _labels(report),
        "per_run": lambda total: total / runs,
        "percent": _or_nothing("{:.1%}".format),
        "prose": _prose,
        "signed": _or_nothing("{:+.1%}".format),
        "size": _or_nothing(lambda size: format_size(int(size))),
        "whole": lambda name: clipped(name, longest),
    }


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= _filters(report)
    environment.globals |= {"report": report, "wording": wording, "plots": plot, "limits": entries}
    style, *scripts = (
        files(__package__).joinpath("assets", name).read_text("utf-8")
        for name in ("page.css", "page.js", "step.js")
    )
    script = "\n".join(scripts)
    page = environment.get_template("page.html").render(
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    return without_home(page)
