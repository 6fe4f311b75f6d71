"""Turns YAML or JSON into plain values, and finds the line of each.

YAML scalars stay text, null aside, and the model that validates them gives them their type. So
`off` and `0.10` mean what they look like, whatever YAML 1.1 says.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from cubectl.errors import InputError
from cubectl.files import MIB, input_name, read_bytes

Location = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
# Faults of pasted text, which the parser reports elsewhere or in other words.
_PASTED = (
    (rb"^ *(?:[\w-]+:?)?\xc2\xa0", "a no-break space", "replace it with a plain space"),
    (rb"^```", "a Markdown code fence", "remove the ``` lines"),
)


@dataclass(frozen=True)
class _Builder:
    """Builds values from parser events, so that limits hold before any recursion goes deep."""

    name: str
    limit: int
    max_depth: int
    fold_keys: bool

    def build(self, raw: bytes, lines: dict[Location, int] | None = None) -> Any:
        events: Iterator[Any] = yaml.parse(raw, Loader=_LOADER)
        anchors: dict[str, tuple[Any, int, int]] = {}
        size = deepest = 0

        def value(event: Any, where: Location) -> Any:
            nonlocal size, deepest
            start, outer_deepest, deepest = size, deepest, len(where)
            if isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    problem = f"alias *{event.anchor} refers to itself or to no earlier anchor"
                    raise self._error(event, problem, "quote text that starts with *")
                result, expanded, height = anchors[event.anchor]
                size, deepest = size + expanded, deepest + height
            elif isinstance(event, yaml.ScalarEvent):
                size += len(event.value) + 1
                result = None if not event.style and event.value in _NULLS else event.value
            elif deepest < self.max_depth:
                size += 1
                is_mapping = isinstance(event, yaml.MappingStartEvent)
                result = mapping(where) if is_mapping else sequence(where)
            else:
                deepest += 1
            if deepest > self.max_depth:
                raise self._error(
                    event, f"nested deeper than {self.max_depth} levels", "flatten it"
                )
            if size > self.limit + 1:
                problem = f"aliases expand past {self.limit / MIB:g} MiB"
                raise self._error(event, problem, "use fewer aliases")
            if event.anchor and not isinstance(event, yaml.AliasEvent):
                anchors[event.anchor] = result, size - start, deepest - len(where)
            deepest = max(deepest, outer_deepest)
            return result

        def sequence(where: Location) -> list[Any]:
            items: list[Any] = []
            while not isinstance(event := next(events), yaml.SequenceEndEvent):
                if lines is not None:
                    lines[*where, len(items)] = _line(event)
                items.append(value(event, (*where, len(items))))
            return items

        def mapping(where: Location) -> dict[str, Any]:
            nonlocal size
            items: dict[str, Any] = {}
            first_lines: dict[str, int] = {}
            while not isinstance(event := next(events), yaml.MappingEndEvent):
                if not isinstance(event, yaml.ScalarEvent):
                    raise self._error(event, "a key must be plain text", "quote it")
                key = fold_key(event.value) if self.fold_keys else event.value
                if key in first_lines:
                    problem = f"duplicate key {key!r}, first on line {first_lines[key]}"
                    raise self._error(event, problem, "keep one of the two")
                size += len(key)
                first_lines[key] = _line(event)
                if lines is not None:
                    lines[*where, key] = _line(event)
                item = value(next(events), (*where, key))
                if key == "<<" and not event.style:
                    for merged in item if isinstance(item, list) else [item]:
                        if not isinstance(merged, dict):
                            raise self._error(event, "<< merges mappings only", "alias a mapping")
                        items = merged | items
                else:
                    items[key] = item
            return items

        result = None
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                found = value(event, ())
                if found is not None and result is not None:
                    raise self._error(event, "a second YAML document", "remove the --- line above")
                result = result if found is None else found
        return result

    def _error(self, event: Any, problem: str, fix: str) -> InputError:
        return InputError(problem, path=self.name, line=_line(event), fix=fix)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def fold_key(key: str) -> str:
    return key.lower().replace("-", "_")


@dataclass(frozen=True)
class Document:
    """The values of one file. `data` is None when the file is empty."""

    name: str
    data: Any
    _raw: bytes
    _builder: _Builder

    def line_of(self, location: Location) -> int | None:
        """The line of a value, or of the nearest value that holds it."""
        line = None
        known: Location = ()
        for step in location:
            # pydantic puts the names of union members between the real steps.
            if (*known, step) in self._lines:
                known = (*known, step)
                line = self._lines[known]
        return line

    @cached_property
    def _lines(self) -> dict[Location, int]:
        lines: dict[Location, int] = {}
        # Some JSON is not YAML; its later values go without a line.
        with suppress(yaml.YAMLError, InputError):
            self._builder.build(self._raw, lines)
        return lines


def read_document(
    path: Path,
    *,
    kind: str,
    limit: int,
    max_depth: int = 32,
    fold_keys: bool = False,
    as_json: bool = False,
) -> Document:
    """Read YAML, or JSON from a file named `*.json`. `kind` is e.g. "a config file"."""
    raw = read_bytes(path, limit=limit, kind=kind)
    return parse_document(
        raw,
        input_name(path),
        limit=limit,
        max_depth=max_depth,
        fold_keys=fold_keys,
        as_json=as_json,
    )


def parse_document(
    raw: bytes,
    name: str,
    *,
    limit: int,
    max_depth: int = 32,
    fold_keys: bool = False,
    as_json: bool = False,
) -> Document:
    """With `fold_keys`, `Max-Median` is read as `max_median`. `max_depth` applies to YAML."""
    builder = _Builder(name, limit, max_depth, fold_keys)
    is_json = as_json or name.lower().endswith(".json")
    try:
        data = _parse_json(raw, builder) if is_json else builder.build(raw)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, raw, builder) from None
    except yaml.reader.ReaderError as error:
        problem = f"not UTF-8 text: {error.reason}"
        raise InputError(
            problem, path=name, offset=error.position, fix="save it as UTF-8"
        ) from None
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg} (column {error.colno})"
        raise InputError(problem, path=name, line=error.lineno, fix="mend the syntax") from None
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}", path=name, fix="save it as UTF-8") from None
    except RecursionError:
        raise InputError("nested too deeply", path=name, fix="flatten it") from None
    return Document(name, data, raw, builder)


def _syntax_error(error: yaml.MarkedYAMLError, raw: bytes, builder: _Builder) -> InputError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else None
    problem = f"not valid YAML: {' '.join(filter(None, [error.problem, error.context]))}"
    if error.context_mark:
        problem += f" that starts on line {error.context_mark.line + 1}"
    fix = "indent with spaces, start comments with #, and quote text that holds : # * or ["
    if "nesting depth" in problem:  # libyaml looks ahead, and meets its own limit before ours.
        problem, fix = f"nested deeper than {builder.max_depth} levels", "flatten it"
    for pattern, cause, remedy in _PASTED:
        if found := re.search(pattern, raw, re.MULTILINE):
            line = raw.count(b"\n", 0, found.start()) + 1
            problem, fix = f"not valid YAML: {cause}", remedy
    return InputError(problem, path=builder.name, line=line, fix=fix)


def _parse_json(raw: bytes, builder: _Builder) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if builder.fold_keys:
            pairs = [(fold_key(key), value) for key, value in pairs]
        items = dict(pairs)
        if len(items) < len(pairs):
            builder.build(raw)  # Finds the duplicate again, with its line.
            raise InputError("duplicate key", path=builder.name, fix="keep one of the two")
        return items

    return json.loads(raw, object_pairs_hook=unique)
