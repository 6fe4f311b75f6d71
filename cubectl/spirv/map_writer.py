"""Writes a debug map with one record to a line, so that it reads and diffs well."""

import json
import re
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import yaml

from cubectl.spirv.debug_map import DebugMap

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_ALWAYS_PLAIN = re.compile(r"[0-9]+\+[0-9]+")
_PLACE_KEYS = ("first", "last", "after")


def format_map(debug_map: DebugMap, syntax: Literal["yaml", "json"] = "yaml") -> str:
    document = {"version": debug_map.version, **_plain(debug_map)}
    return "".join(_json_lines(document) if syntax == "json" else _yaml_lines(document))


@cache
def _defaults(record_type: Any) -> list[tuple[str, Any]]:
    return [
        (item.name, item.default if item.default_factory is MISSING else item.default_factory())
        for item in fields(record_type)
    ]


def _plain(value: Any) -> Any:
    """Dicts and lists, without the keys that have their default value."""
    if isinstance(value, str | int | dict):
        return value
    if not is_dataclass(value):
        return [_plain(item) for item in value]
    record = {}
    for name, default in _defaults(type(value)):  # type: ignore[arg-type]
        if (item := getattr(value, name)) != default:
            record[name] = int(item) if name in _PLACE_KEYS and item.isdigit() else _plain(item)
    if "stack" in record:
        record["stack"] = record.pop("stack")  # After `last`.
    return record


def _json_lines(document: dict[str, Any]) -> Iterator[str]:
    entries = []
    for key, value in document.items():
        if isinstance(value, list):
            text = "[\n" + ",\n".join(f"    {_json(item)}" for item in value) + "\n  ]"
        else:
            text = _json(value)
        entries.append(f'  "{key}": {text}')
    yield "{\n" + ",\n".join(entries) + "\n}\n"


def _json(value: Any) -> str:
    # Readable as YAML too, which stdin is taken for: that has no escapes for surrogate pairs.
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]",
        lambda match: f"\\u{ord(match[0]):04x}",
        json.dumps(value, ensure_ascii=False),
    )


def _yaml_lines(document: dict[str, Any]) -> Iterator[str]:
    """PyYAML spells each string, but is too slow to lay out a hundred thousand ranges."""
    for key, value in document.items():
        if not isinstance(value, list | dict):
            yield f"{key}: {_flow(value)}\n"
            continue
        yield f"{key}:\n"
        if isinstance(value, dict):
            yield from (f"  {name}: {_flow(item)}\n" for name, item in value.items())
        elif key == "sources":
            yield from map(_source, value)
        else:
            yield from (f"  - {_flow(item)}\n" for item in value)


def _source(source: dict[str, Any]) -> str:
    text = source.get("text", "")
    lines = [f"{key}: {_flow(value)}" for key, value in source.items() if key != "text"]
    is_clean = text.replace("\n", "").replace("\t", "").isprintable()
    if is_clean and text.strip() and not text.endswith("\n\n"):
        lines.append("text: |2" if text.endswith("\n") else "text: |2-")
        lines += [f"  {line}" for line in text.removesuffix("\n").split("\n")]
    elif "text" in source:
        lines.append(f"text: {_string(text)}")
    indented = (line if line == "  " else f"    {line}" for line in lines[1:])
    return f"  - {lines[0]}\n" + "".join("\n" if s == "  " else f"{s}\n" for s in indented)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{key}: {_flow(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str):
        return value if _ALWAYS_PLAIN.fullmatch(value) else _string(value)
    return str(value).lower()


@lru_cache(maxsize=4096)
def _string(text: str) -> str:
    if not text.isprintable():
        return _json(text)
    spelled: str = yaml.dump(
        [text], Dumper=_DUMPER, default_flow_style=True, allow_unicode=True, width=1 << 30
    )
    return spelled.rstrip()[1:-1]
