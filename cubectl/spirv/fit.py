"""Checks a debug map against a module, and resolves it to one stack per instruction."""

import base64
import binascii
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from cubectl.documents import suggestion
from cubectl.spirv import constants as c
from cubectl.spirv.code import Code, Location
from cubectl.spirv.debug_map import DebugMap, MapError, MapFrame, MapSource
from cubectl.spirv.model import Source
from cubectl.spirv.text import Extent
from cubectl.units import counted

_OP_TYPE_STRUCT = 30


class Declaration(NamedTuple):
    """A function. Equal ones share a record."""

    path: str
    line: int
    column: int
    name: str


class Site(NamedTuple):
    """A frame, where 0 is no line."""

    function: Declaration | None
    path: str | None
    line: int
    column: int


Stack = tuple[Site, ...]


@dataclass(frozen=True)
class Fitted:
    texts: dict[str, bytes | None]
    """By path, for every path that the map uses."""
    misfits: set[str]
    """Paths whose text spirv-val would find too small for the lines."""
    functions: list[Declaration]
    definitions: dict[int, Declaration]
    """By OpFunction."""
    stacks: list[Stack]
    """By position in the module's `Code`; empty for no location."""
    notes: list[str]


def fit(debug_map: DebugMap, code: Code, files: Mapping[str, bytes] | None) -> Fitted:
    """`files` has text for sources that the map has none for. None leaves all text out."""
    return _Fitter(debug_map, code, files).run()


def _text_of(source: MapSource, location: Location) -> bytes | None:
    if source.text_base64 is None:
        return (source.text or "").encode() or None
    if source.text is not None:
        raise MapError(location, "has both text and text_base64", "keep one of the two")
    try:
        text = base64.b64decode("".join(source.text_base64.split()), validate=True)
    except (binascii.Error, ValueError):
        raise MapError((*location, "text_base64"), "not base64", "use text instead") from None
    if b"\0" in text:
        raise MapError((*location, "text_base64"), "SPIR-V text cannot hold a NUL", "remove it")
    return text or None


class _Fitter:
    def __init__(self, debug_map: DebugMap, code: Code, files: Mapping[str, bytes] | None) -> None:
        self._map, self._code, self._files = debug_map, code, files
        self._texts: dict[str, bytes | None] = {}
        self._extents: dict[str, Extent] = {}
        self._strict: set[str] = set()
        self._from_files: set[str] = set()
        self._misfits: set[str] = set()
        self._functions: dict[str, Declaration] = {}
        self._notes: list[str] = []

    def run(self) -> Fitted:
        debug_map, code = self._map, self._code
        if debug_map.code_md5 is not None and debug_map.code_md5.lower() != code.md5():
            problem = f"the map is for other code than that of {code.binary.name}"
            fix = "dump the map from this module, or delete code_md5 if the ids still apply"
            raise MapError(("code_md5",), problem, fix)
        for number, source in enumerate(debug_map.sources):
            if source.path in self._texts:
                problem = f"{source.path} is listed twice"
                raise MapError(("sources", number), problem, "keep one of the two")
            self._add_source(source, _text_of(source, ("sources", number)))
        definitions = self._add_functions()
        self._check_names()
        stacks = self._stacks()
        self._join_merges(stacks)
        self._infer_definitions(stacks, definitions)
        functions = sorted(set(self._functions.values()))
        return Fitted(self._texts, self._misfits, functions, definitions, stacks, self._notes)

    def _add_source(self, source: MapSource, text: bytes | None) -> None:
        path = source.path
        if self._files is None:
            text = None
        elif text is None and (file := self._files.get(path)):
            if source.md5 and source.md5.lower() != Source(path, file).md5:
                self._notes.append(f"{path} is not embedded: the file has another MD5")
            elif b"\0" in file:
                self._notes.append(f"{path} is not embedded: the file is not text")
            else:
                text = file
                if source.md5 is None:
                    self._from_files.add(path)
        self._texts[path] = text
        if text:
            self._extents[path] = Extent(text)
            if source.check_lines:
                self._strict.add(path)

    def _check_place(
        self, path: str, line: int, column: int, location: Location, *, is_call: bool = False
    ) -> None:
        if path not in self._texts:
            self._add_source(MapSource(path), None)
        fault = self._extents[path].fault(line, column) if path in self._extents else None
        if fault is None:
            return
        if path in self._from_files:
            self._notes.append(f"{path} is not embedded, as it seems to have changed: {fault}")
            self._texts[path] = None
            del self._extents[path]
        elif path in self._strict:
            fix = "correct it, or give the source `check_lines: false`"
            raise MapError(location, f"{path}: {fault}", fix)
        elif not is_call:
            self._misfits.add(path)

    def _add_functions(self) -> dict[int, Declaration]:
        definitions: dict[int, Declaration] = {}
        body_ids = {body.id for body in self._code.module.bodies}
        for number, entry in enumerate(self._map.functions):
            location = ("functions", number)
            function = Declaration(entry.path, entry.line or 0, entry.column or 0, entry.name)
            key = entry.name if entry.key is None else entry.key
            if self._functions.setdefault(key, function) != function:
                raise MapError(location, f"a second function {key}", "give one of them a `key`")
            self._check_place(function.path, function.line, function.column, location)
            for body in entry.bodies:
                if body not in body_ids or definitions.setdefault(body, function) != function:
                    problem = f"%{body} is not an OpFunction, or is another function's body"
                    raise MapError((*location, "bodies"), problem, "correct the id")
        return definitions

    def _check_names(self) -> None:
        code, binary = self._code, self._code.binary
        for target in self._map.names:
            code.definition(target, ("names", str(target)))
        for target, members in self._map.member_names.items():
            location = ("member_names", str(target))
            start = code.definition(target, location)
            count = len(binary.instruction(start)) - 2
            if binary.opcode(start) != _OP_TYPE_STRUCT or max(members, default=-1) >= count:
                raise MapError(location, f"%{target} is not a struct with such members", "mend it")

    def _stacks(self) -> list[Stack]:
        code = self._code
        stacks: list[Stack] = [()] * len(code.starts)
        known: dict[tuple[MapFrame, ...], Stack] = {}
        for number, item in enumerate(self._map.ranges):
            location = ("ranges", number)
            first = code.find(item.first, (*location, "first"))
            last = first if item.last is None else code.find(item.last, (*location, "last"))
            last = code.extent(last)
            if not code.starts[first] <= code.starts[last] <= self._body_end(first):
                problem = f"{item.last} is not after {item.first} in the same function"
                raise MapError((*location, "last"), problem, "write one range per function")
            stack = known.get(item.stack)
            if stack is None:
                stack = known[item.stack] = tuple(
                    self._site(frame, (*location, "stack", depth), is_call=depth > 0)
                    for depth, frame in enumerate(item.stack)
                )
            stacks[first : last + 1] = [stack] * (last + 1 - first)
        return stacks

    def _body_end(self, position: int) -> int:
        return self._code.module.body_at(self._code.starts[position]).end

    def _site(self, frame: MapFrame, location: Location, *, is_call: bool) -> Site:
        function = None
        if frame.function is not None:
            function = self._functions.get(frame.function)
            if function is None:
                fix = suggestion(frame.function, self._functions) or "add it to `functions`"
                raise MapError(location, f"no function {frame.function}", fix)
            if frame.path is None:
                frame = replace(frame, path=function.path)
        line = frame.line or 0
        if frame.column and is_call:
            raise MapError(location, "SPIR-V has no column for a call", "remove the column")
        column = (frame.column or 0) if line else 0
        if frame.path is not None:
            self._check_place(frame.path, line, column, location, is_call=is_call)
        elif line and not is_call:
            raise MapError(location, "a line without a function or a path", "add one of them")
        return Site(function, frame.path, line, column)

    def _join_merges(self, stacks: list[Stack]) -> None:
        """Nothing may come between a merge instruction and its branch, so they share a stack."""
        words, moved = self._code.binary.words, 0
        for position, start in enumerate(self._code.starts):
            if words[start] & 0xFFFF in c.MERGES and stacks[position] != stacks[position + 1]:
                moved += bool(stacks[position] and stacks[position + 1])
                stacks[position] = stacks[position + 1] = stacks[position + 1] or stacks[position]
        if moved:
            merges = counted(moved, "merge instruction")
            self._notes.append(f"{merges} took the location of the branch, as SPIR-V requires")

    def _infer_definitions(self, stacks: list[Stack], definitions: dict[int, Declaration]) -> None:
        code = self._code
        for body in code.module.bodies:
            located = stacks[code.position(body.start) : code.position(body.end)]
            roots = dict.fromkeys(stack[-1].function for stack in located if stack)
            functions = [function for function in roots if function]
            if functions:
                own = definitions.setdefault(body.id, functions[0])
                if other := next((function for function in functions if function != own), None):
                    self._notes.append(
                        f"%{body.id} is {own.name}, but has a stack that ends in {other.name}"
                    )
