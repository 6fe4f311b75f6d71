"""Renders a report as one page. All text is escaped, and the page may load nothing."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cubectl import __version__
from cubectl.profile.advice import wording as advice
from cubectl.profile.comparison import wording
from cubectl.profile.host import wording as host_wording
from cubectl.profile.kernels.series import Series
from cubectl.profile.model.identity import hash_of
from cubectl.profile.model.names import short_names, shortened_name
from cubectl.profile.model.origins import Line
from cubectl.profile.readers.text_log.memory import decimal_size
from cubectl.profile.timeline.wording import CAUSES, IDLE_CAUSES
from cubectl.units import counted, format_duration, format_size
from cubectl.workflow.report import entries
from cubectl.workflow.report.contents import Report
from cubectl.workflow.report.flame import Flame
from cubectl.workflow.report.listings import clipped
from cubectl.workflow.report.picture import Label
from cubectl.workflow.report.stepping import drawn_steps, slowest_step
from cubectl.workflow.runs.sharing import without_home

_NOTHING = "–"
_ROOM = 4_600_000  # The scripts come on top.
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


def _points(series: Series) -> str:
    steady = [[b.position, b.median_ns, b.min_ns, b.max_ns] for b in series.steady]
    steady = steady if series.is_thinned else [point[:2] for point in steady]
    return _json([steady, series.warmup, series.run_starts])


def _labels(report: Report) -> Callable[[str], str]:
    names = {name for row in report.entries.rows for name in (row.name, *row.aliases)}
    labels = short_names(names | (wording.names_in(report.diff) if report.diff else set()))
    return lambda name: labels.get(name) or shortened_name(name)


def _filters(report: Report) -> dict[str, Callable[..., Any]]:
    runs, program = report.summary.runs or 1, report.story and report.story.program
    longest = max(_ROOM_FOR_NAMES // (len(report.entries.rows) or 1), _LEAST_ROOM_FOR_A_NAME)

    def home(subject: str | Line | None) -> str | None:
        """The anchor of what tells of a kernel or a line."""
        if isinstance(subject, Line):
            is_shown = program and subject in program.costs
            return f"line-{quote(str(subject), '/:', errors='replace')}" if is_shown else None
        name = subject and report.entries.home(subject)
        return entries.anchor_of(name) if name else None

    return {
        "amount": _or_nothing(_amount),
        "anchor": entries.anchor_of,
        "clipped": clipped,
        "count": _or_nothing(lambda value: wording.transition(value, value)),
        "counted": counted,
        "decimal_size": decimal_size,
        "duration": _or_nothing(format_duration),
        "file_name": lambda path: PurePath(path).name,
        "hash": hash_of,
        "home": home,
        "label": _labels(report),
        "per_run": lambda total: total / runs,
        "percent": _or_nothing("{:.1%}".format),
        "points": _points,
        "prose": _prose,
        "sentence": lambda text: text[:1].upper() + text[1:],
        "signed": _or_nothing("{:+.1%}".format),
        "size": _or_nothing(lambda size: format_size(int(size))),
        "whole": lambda name: clipped(name, longest),
    }


def _data(report: Report, filters: dict[str, Any], asked: Sequence[int], room: int) -> str:
    """What the script draws."""
    if not (story := report.story):
        return "{}"

    def text(words: str) -> object:
        return _visible(clipped(without_home(words), 300))

    def link(place: Line | None) -> list[object] | None:
        return [text(str(place)), filters["home"](place)] if place else None

    def block(one: Label) -> dict[str, object]:
        words, home = one.words, None
        if one.kind == "kernel":
            words, home = filters["label"](words), filters["home"](words)
        texts = {"words": text(words), "remark": text(one.remark), "line": link(one.place)}
        return {"kind": one.kind, "colour": one.colour.replace(" ", "-"), "home": home, **texts}

    def frame(one: Flame) -> dict[str, object]:
        texts = {"name": text(one.name), "line": link(one.place)}
        return {**texts, "new": one.new, "base": one.base, "children": [*map(frame, one.children)]}

    data = {
        "causes": CAUSES,
        "spanNs": story.device.span_ns,
        "pool": story.pool.over_time if story.pool and story.plots_the_pool else [],
        "inUse": story.in_use,
        "flame": story.flame and frame(story.flame),
    }
    drawn = drawn_steps(story.account, story.device.steps, asked, room - len(_json(data)))
    tracks = [[rank, text(title)] for rank, title in drawn.tracks]
    data |= {"tracks": tracks, "labels": [*map(block, drawn.labels)], **drawn.packed}
    return _json(data | {"mostLaunches": drawn.most_launches})


def _json(value: object) -> str:
    """No text in it can end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _assets(*names: str) -> str:
    return "\n".join(files(__package__).joinpath("assets", n).read_text("utf-8") for n in names)


def _library(name: str, file: str) -> str:
    return f"/* {name}\n\n{_assets(f'vendor/{name}/LICENSE')}*/\n{_assets(f'vendor/{name}/{file}')}"


def render(report: Report, asked_steps: Sequence[int] = ()) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters, story = _filters(report), report.story
    environment.filters |= filters
    environment.globals |= {"report": report, "story": story, "limits": entries, "Line": Line}
    environment.globals |= {"wording": wording, "advice": advice, "host_wording": host_wording}
    environment.globals |= {"CAUSES": CAUSES, "IDLE": IDLE_CAUSES, "slowest_step": slowest_step}
    scripts = [_library("uplot", "uPlot.iife.min.js")]
    if story and story.flame:
        scripts.append(_library("d3", "d3.min.js"))
        scripts.append(_library("d3-flame-graph", "d3-flamegraph.umd.min.js"))
    scripts.append(_assets("page.js", "plots.js", "steps.js", "flame.js"))
    page = environment.get_template("page.html").render(
        style=_assets("vendor/uplot/uPlot.min.css", "page.css"),
        script_hashes=[b64encode(sha256(one.encode()).digest()).decode() for one in scripts],
        asked_steps=asked_steps,
        version=__version__,
    )
    data = _data(report, filters, asked_steps, _ROOM - len(page.encode()))
    # These come last, since base64 and minified code may spell a home folder by chance.
    tail = [f'<script id="data" type="application/json">{data}</script>']
    tail += (f"<script>{script}</script>" for script in scripts)
    return "\n".join([without_home(page), *tail, "</body></html>\n"])
