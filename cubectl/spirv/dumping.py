"""Turns a module's debug info into a debug map, as it is or completed with scopes."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

from cubectl.spirv import constants as c
from cubectl.spirv.binary import decoded, read_binary
from cubectl.spirv.code import Code
from cubectl.spirv.debug_map import DebugMap, MapFrame, MapFunction, MapRange, MapSource
from cubectl.spirv.model import Body, Frame, Function, Module, Source
from cubectl.spirv.stripping import strip
from cubectl.spirv.text import Extent

_Stack = tuple[MapFrame, ...]


def dump(module: Module, *, with_text: bool = True) -> DebugMap:
    """A map from which `emit` gives each eligible instruction the stack that it has now."""
    return _Dumper(module, lambda body, frame: frame).run(with_text)


def implied_map(module: Module) -> DebugMap:
    """Like `dump`, but code without a scope gets one, and a module without lines a stand-in."""
    kernel_names = {entry.id: entry.name for entry in reversed(module.entry_points)}
    first_kernel = module.entry_points[0].name if module.entry_points else "module"
    functions: dict[int, Function] = {}
    for body in module.bodies:
        frames = module.frames[body.eligible.start : body.eligible.stop]
        function = body.function
        if not function.is_inferred or not frames:
            functions[body.id] = function
        elif scoped := next((f for f in frames if f.has_scope and not f.caller), None):
            functions[body.id] = scoped.function
        else:
            if function.path is None:
                stand_in = Frame(function, kernel_names.get(body.id, first_kernel), 1, None)
                first = next((frame for frame in frames if frame.line), stand_in)
                function = replace(function, path=first.path, line=first.line)
            functions[body.id] = replace(function, is_inferred=False)

    def completed(body: Body, frame: Frame) -> Frame:
        function = functions[body.id]
        if frame.has_scope:
            return frame
        if not module.has_locations:
            return Frame(function, function.path, function.line, None)
        return replace(frame, function=function, path=frame.path if frame.line else function.path)

    return _Dumper(module, completed).run(with_text=True)


class _Dumper:
    def __init__(self, module: Module, adjust: Callable[[Body, Frame], Frame]) -> None:
        self._module, self._adjust, self._code = module, adjust, Code(module)
        self._functions: dict[MapFunction, str] = {}
        self._namesakes: Counter[str] = Counter()
        self._keys: set[str] = set()
        self._callers: dict[Frame, _Stack] = {}

    def run(self, with_text: bool) -> DebugMap:
        module = self._module
        for function in module.functions:
            self._key(function)
        ranges = tuple(self._ranges())
        bodies: dict[str | None, list[int]] = {}
        for body in module.bodies:
            bodies.setdefault(self._key(body.function), []).append(body.id)
        functions = tuple(
            replace(f, key=None if key == f.name else key, bodies=tuple(bodies.get(key, ())))
            for f, key in self._functions.items()
        )
        misfits = self._misfit_paths(functions, ranges)
        sources = (module.source_at[path] for path in dict.fromkeys(s.path for s in module.sources))
        language = c.RUST if module.language is None else module.language
        names, member_names = surviving_names(module, strip(module))
        return DebugMap(
            code_md5=self._code.md5(),
            producer=module.producer,
            language=c.LANGUAGES[language] if language < len(c.LANGUAGES) else language,
            sources=tuple(map_source(s, with_text, s.path not in misfits) for s in sources),
            functions=functions,
            names=names,
            member_names=member_names,
            ranges=ranges,
        )

    def _key(self, function: Function) -> str | None:
        if function.is_inferred:
            return None
        entry = MapFunction(function.name, function.path or "", function.line, function.column)
        if entry not in self._functions:
            key = function.name
            while key in self._keys:
                self._namesakes[function.name] += 1
                key = f"{function.name}#{self._namesakes[function.name] + 1}"
            self._functions[entry] = key
            self._keys.add(key)
        return self._functions[entry]

    def _ranges(self) -> Iterator[MapRange]:
        module, places = self._module, self._code.places()
        for body in module.bodies:
            frames = module.frames[body.eligible.start : body.eligible.stop]
            stacks = {f: self._stack(self._adjust(body, f)) for f in dict.fromkeys(frames)}
            position = body.eligible.start
            for stack, run in groupby(map(stacks.__getitem__, frames)):
                first = position
                position += len(list(run))
                if stack:
                    last = places[module.eligible[position - 1]] if position > first + 1 else None
                    yield MapRange(places[module.eligible[first]], stack, last)

    def _stack(self, frame: Frame) -> _Stack:
        if not frame.is_located:
            return ()
        if frame.caller and frame.caller not in self._callers:
            self._callers[frame.caller] = tuple(map(self._frame, frame.caller.stack()))
        return (self._frame(frame), *(self._callers[frame.caller] if frame.caller else ()))

    def _frame(self, frame: Frame) -> MapFrame:
        key = self._key(frame.function)
        path = None if key is not None and frame.path == frame.function.path else frame.path
        return MapFrame(key, path, frame.line, frame.column or None)

    def _misfit_paths(
        self, functions: tuple[MapFunction, ...], ranges: tuple[MapRange, ...]
    ) -> set[str | None]:
        extents = {p: Extent(s.text) for p, s in self._module.source_at.items() if s.text}
        homes = {key: function.path for function, key in self._functions.items()}
        frames = {frame for stack in {item.stack for item in ranges} for frame in stack}
        places = [(function.path, function.line, function.column) for function in functions]
        for frame in frames:
            path = homes.get(frame.function or "", "") if frame.path is None else frame.path
            places.append((path, frame.line, frame.column))
        return {path for path, *place in places if path in extents and extents[path].fault(*place)}


def map_source(source: Source, with_text: bool = True, check_lines: bool = True) -> MapSource:
    entry = MapSource(source.path, check_lines=check_lines)
    if source.text is None or not with_text:
        return replace(entry, md5=source.md5)
    try:
        return replace(entry, text=source.text.decode())
    except UnicodeDecodeError:
        return replace(entry, text_base64=base64.b64encode(source.text).decode())


def surviving_names(
    module: Module, stripped: bytes
) -> tuple[dict[int, str], dict[int, dict[int, str]]]:
    """The names of ids, and of struct members, without those of ids that a strip removes."""
    index, binary = module.index, module.binary
    removed = binary.definitions.keys() - read_binary(stripped, module.name).definitions.keys()
    names = {
        target: index.name(target) or ""
        for target in index.names
        if target in binary.definitions and target not in removed
    }
    member_names: dict[int, dict[int, str]] = {}
    for start in index.by_opcode[c.OP_MEMBER_NAME]:
        name = decoded(binary.string(start, 3))
        member_names.setdefault(binary.words[start + 1], {})[binary.words[start + 2]] = name
    return names, member_names
