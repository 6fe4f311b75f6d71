"""The debug map: debug info as a document that stands apart from its module."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema, with_config

from cubectl.documents import FirstVersion
from cubectl.errors import InputError
from cubectl.spirv.constants import LANGUAGES
from cubectl.spirv.model import MAX_INLINE_DEPTH

_STRICT = ConfigDict(extra="forbid", use_attribute_docstrings=True)
_LANGUAGE_NAMES = {name.lower(): name for name in LANGUAGES}


class MapError(InputError):
    """A map that does not fit its module. `location` leads to the value at fault."""

    def __init__(self, location: tuple[str | int, ...], problem: str, fix: str) -> None:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
        super().__init__(f"{key[1:]}: {problem}", fix=fix)
        self.location = location


def _id(value: Any) -> Any:
    return value.strip().removeprefix("%") if isinstance(value, str) else value


def _place(value: Any) -> str:
    result_id, plus, steps = (part.strip() for part in str(_id(value)).partition("+"))
    numbers = [result_id, steps] if plus else [result_id]
    if not all(number.isascii() and number.isdigit() and len(number) < 11 for number in numbers):
        raise ValueError("expected an id such as 42, or 42+3 for the third instruction after it")
    return "+".join(numbers)


def _language(value: Any) -> Any:
    if str(value).isascii() and str(value).isdigit() and int(value) < 1 << 32:
        return int(value)
    if str(value).lower() not in _LANGUAGE_NAMES:
        raise ValueError(f"expected a number or one of {', '.join(LANGUAGES)}")
    return _LANGUAGE_NAMES[str(value).lower()]


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("a SPIR-V string cannot hold a NUL")
    text.encode()  # Refuses a lone surrogate, which JSON can spell.
    return text


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["integer", "string"]})
Text = Annotated[str, AfterValidator(_storable)]
Number = Annotated[int, Field(ge=0, lt=1 << 32)]
Id = Annotated[Number, BeforeValidator(_id), _NUMBER_OR_TEXT]
# `42` is the instruction that defines %42, and `42+3` the third after it, debug info aside.
Place = Annotated[str, BeforeValidator(_place), _NUMBER_OR_TEXT]


@with_config(_STRICT)
@dataclass(frozen=True, slots=True)
class MapSource:
    path: Text
    text: Text | None = None
    text_base64: str | None = None
    """In place of `text`, for text that is not UTF-8."""
    md5: Annotated[str, Field(pattern="^[0-9a-fA-F]{32}$")] | None = None
    """For a source without text: a file is embedded only if it has this MD5."""
    check_lines: bool = True
    """False keeps text that the lines do not fit, as when it has `#line` directives."""


@with_config(_STRICT)
@dataclass(frozen=True, slots=True)
class MapFunction:
    name: Text
    path: Text
    line: Number | None = None
    column: Number | None = None
    key: str | None = None
    """What stacks call it, when two functions share a name."""
    bodies: tuple[Id, ...] = ()
    """The OpFunctions that it defines. By default, those whose first stack ends in it."""


@with_config(_STRICT)
@dataclass(frozen=True, slots=True)
class MapFrame:
    function: str | None = None
    """A function's key or name. Without one, the instructions get a line and no scope."""
    path: Text | None = None
    """By default, the function's."""
    line: Number | None = None
    """For a caller, the line of the call. 0 is no line."""
    column: Number | None = None
    """Only the innermost frame can have one."""


@with_config(_STRICT)
@dataclass(frozen=True, slots=True)
class MapRange:
    first: Place
    stack: Annotated[tuple[MapFrame, ...], Field(max_length=MAX_INLINE_DEPTH)]
    """Innermost first."""
    last: Place | None = None
    """By default `first` alone, which for an OpFunction or OpLabel is all that it holds."""


@with_config(_STRICT)
@dataclass(frozen=True, slots=True)
class MapPrintf:
    after: Place
    format: Text
    arguments: tuple[Id, ...] = ()


@with_config(_STRICT | ConfigDict(title="cubectl debug map"))
@dataclass(frozen=True, slots=True)
class DebugMap:
    """The debug info of one SPIR-V module."""

    version: FirstVersion = 1
    code_md5: str | None = None
    """Of the module's functions without debug info. When given, any other module is refused."""
    producer: Text | None = None
    language: Annotated[str | int, BeforeValidator(_language)] = "Rust"
    sources: tuple[MapSource, ...] = ()
    """A path that is used and not listed here is a source without text."""
    functions: tuple[MapFunction, ...] = ()
    names: dict[Id, Text] = field(default_factory=dict)
    member_names: dict[Id, dict[Number, Text]] = field(default_factory=dict)
    """By struct type, then by the member's index."""
    ranges: tuple[MapRange, ...] = ()
    """Where two overlap, the later one wins."""
    printf: tuple[MapPrintf, ...] = ()
    """Calls to insert."""
