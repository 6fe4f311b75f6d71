"""The two ways of writing locations. Each gives the instructions for a change of stack."""

from collections.abc import Iterable

from cubectl.spirv import constants as c
from cubectl.spirv.additions import Additions
from cubectl.spirv.fit import Declaration, Fitted, Site, Stack
from cubectl.spirv.model import EntryPoint
from cubectl.spirv.text import split_text
from cubectl.spirv.writer import MAX_STRING_BYTES, encode, encode_source

_UNIT_VERSION, _DWARF_VERSION = 1, 5


def _core_source(additions: Additions, path: str, text: bytes | None, language: int) -> None:
    # Validators before 2024 refuse Rust, and any later language, in OpSource.
    language = language if language < c.RUST else 0
    file = additions.string(path.encode())
    additions.sources += encode_source(language, 0, file, text)


def _line_of(stack: Stack) -> tuple[str, int, int] | None:
    if not (stack and stack[0].line):
        return None
    return stack[0].path or "", stack[0].line, stack[0].column


class OpLineStyle:
    """Only the innermost frame's line, which every driver and tool accepts."""

    def __init__(self, additions: Additions, fitted: Fitted, language: int) -> None:
        self._additions, self._definitions = additions, fitted.definitions
        self._line: tuple[str, int, int] | None = None
        for path, text in sorted(fitted.texts.items()):
            _core_source(additions, path, text, language)

    def before_function(self, body: int) -> bytes:
        self._line = None
        function = self._definitions.get(body)
        return self.locate((Site(function, *function[:3]),)) if function else b""

    def start_of_function(self, body: int) -> bytes:
        return b""

    def end_block(self) -> None:
        self._line = None

    def locate(self, stack: Stack) -> bytes:
        line = _line_of(stack)
        if line == self._line:
            return b""
        self._line = line
        if line is None:
            return encode(c.OP_NO_LINE)
        return encode(c.OP_LINE, self._additions.string(line[0].encode()), *line[1:])


class NonSemanticStyle:
    """NonSemantic.Shader.DebugInfo.100, in the shape that CubeCL writes."""

    def __init__(self, additions: Additions, fitted: Fitted, language: int) -> None:
        self._additions, self._definitions, self._language = additions, fitted.definitions, language
        self._sources: dict[str, int] = {}
        for path, text in sorted(fitted.texts.items()):
            if path in fitted.misfits:
                # spirv-val holds lines to the text of a DebugSource, but not of an OpSource.
                _core_source(additions, path, text, language)
                text = None
            self._add_source(path, text)
        self._functions = {function: self._add_function(function) for function in fitted.functions}
        # A record defines at most one body, and generic code can have several.
        self._body_records: dict[int, int] = {}
        defined: set[Declaration] = set()
        for body, function in sorted(fitted.definitions.items()):
            again = function in defined
            record = self._add_function(function) if again else self._functions[function]
            self._body_records[body] = record
            defined.add(function)
        self._body = 0
        self._scopes: dict[Stack, tuple[int, ...]] = {}
        self._scope: tuple[int, ...] = ()
        self._line: tuple[str, int, int] | None = None

    def _add_source(self, path: str, text: bytes | None) -> None:
        additions = self._additions
        file = additions.string(path.encode())
        pieces = [additions.string(p) for p in split_text(text, MAX_STRING_BYTES)] if text else []
        self._sources[path] = additions.new_record(c.DEBUG_SOURCE, file, *pieces[:1])
        for piece in pieces[1:]:
            additions.new_record(c.DEBUG_SOURCE_CONTINUED, piece)
        self._unit(path)

    def _unit(self, path: str) -> int:
        if path not in self._sources:
            self._add_source(path, None)
        uint = self._additions.uint
        versions = uint(_UNIT_VERSION), uint(_DWARF_VERSION)
        operands = *versions, self._sources[path], uint(self._language)
        return self._additions.record(c.DEBUG_COMPILATION_UNIT, *operands)

    def _add_function(self, function: Declaration) -> int:
        additions, uint = self._additions, self._additions.uint
        name, line, no_flags = (
            additions.string(function.name.encode()),
            uint(function.line),
            uint(0),
        )
        signature = additions.record(c.DEBUG_TYPE_FUNCTION, no_flags, additions.void())
        place = self._sources[function.path], line, uint(function.column)
        unit = self._unit(function.path)
        return additions.new_record(
            c.DEBUG_FUNCTION, name, signature, *place, unit, name, no_flags, line
        )

    def add_entry_points(self, entry_points: Iterable[EntryPoint], producer: str) -> None:
        additions = self._additions
        for entry in entry_points:
            if function := self._definitions.get(entry.id):
                texts = additions.string(producer.encode()), additions.string(b"")
                record, unit = self._body_records[entry.id], self._unit(function.path)
                additions.record(c.DEBUG_ENTRY_POINT, record, unit, *texts)

    def before_function(self, body: int) -> bytes:
        self._body, self._scopes = body, {}
        self.end_block()
        return b""

    def start_of_function(self, body: int) -> bytes:
        record = self._body_records.get(body)
        return b"" if record is None else self._local(c.DEBUG_FUNCTION_DEFINITION, record, body)

    def end_block(self) -> None:
        self._scope, self._line = (), None

    def locate(self, stack: Stack) -> bytes:
        scope, line, code = self._scopes.get(stack), _line_of(stack), b""
        if scope is None:
            scope = self._scopes[stack] = self._scope_operands(stack)
        if scope != self._scope:
            code += self._local(c.DEBUG_SCOPE if scope else c.DEBUG_NO_SCOPE, *scope)
        if line and (line != self._line or scope != self._scope):
            row, column = map(self._additions.uint, line[1:])
            code += self._local(c.DEBUG_LINE, self._sources[line[0]], row, row, column, column)
        elif self._line and not line:
            code += self._local(c.DEBUG_NO_LINE)
        self._scope, self._line = scope, line
        return code

    def _scope_operands(self, stack: Stack) -> tuple[int, ...]:
        if not stack or (len(stack) == 1 and stack[0].function is None):
            return ()
        inlined_at: tuple[int, ...] = ()
        for site in reversed(stack[1:]):
            line, scope = self._additions.uint(site.line), self._scope_of(site, not inlined_at)
            inlined_at = (self._additions.record(c.DEBUG_INLINED_AT, line, scope, *inlined_at),)
        # A line names its own file, so the scope need not.
        innermost = stack[0]._replace(path=None) if stack[0].line else stack[0]
        return self._scope_of(innermost, not inlined_at), *inlined_at

    def _scope_of(self, site: Site, is_outermost: bool) -> int:
        function, path = site.function, site.path
        if function is None:
            scope = self._unit(min(self._sources, default="") if path is None else path)
        elif is_outermost and function == self._definitions.get(self._body):
            scope = self._body_records[self._body]
        else:
            scope = self._functions[function]
        if path is None or (function and path == function.path):
            return scope
        # A call takes its file from its scope, so one in another file needs a block there.
        start = self._additions.uint(1), self._additions.uint(0)
        return self._additions.record(c.DEBUG_LEXICAL_BLOCK, self._sources[path], *start, scope)

    def _local(self, number: int, *operands: int) -> bytes:
        return self._additions.extended(c.SHADER_DEBUG_INFO, number, *operands)
