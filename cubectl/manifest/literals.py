"""Rust's scalar literals and identifiers, read and spelled."""

import re
import sys
import unicodedata
from contextlib import suppress

from cubectl.manifest import model as m
from cubectl.manifest.layouts import words

# Compilers that can offload run on 64-bit hosts.
_INTEGER_SIZES = {
    sign + width: 8 if width == "size" else int(width) // 8
    for sign in "iu"
    for width in words("8 16 32 64 128 size")
}
SCALAR_SIZES = _INTEGER_SIZES | {"bool": 1, "char": 4}
SUFFIX = r"[iu](?:8|16|32|64|128|size)"
_INTEGER = re.compile(rf"(-?)\s*(0x[0-9a-fA-F_]+|0o[0-7_]+|0b[01_]+|[0-9][0-9_]*)({SUFFIX})?")
_ESCAPES = {"\0": r"\0", "\t": r"\t", "\n": r"\n", "\r": r"\r", "\\": r"\\"}
_UNESCAPES = {escape: char for char, escape in _ESCAPES.items()} | {r"\'": "'", r"\"": '"'}
_NUMERIC_ESCAPE = re.compile(r"\\x([0-7][0-9a-fA-F])|\\u\{([0-9a-fA-F]{1,6})\}")
_SURROGATES = range(0xD800, 0xE000)

KEYWORDS = frozenset(
    words(
        "abstract as async await become box break const continue do dyn else enum extern false "
        "final fn for gen if impl in let loop macro match mod move mut override priv pub ref "
        "return static struct trait true try type typeof unsafe unsized use virtual where while "
        "yield"
    )
)
RELATIVE_ROOTS = words("crate self super Self")
_COMPONENT = re.compile(r"\{[a-z_-]+#(?:0|[1-9][0-9]*)\}|([^#]+)(?:#[1-9][0-9]*)?")


def is_identifier(text: str) -> bool:
    """Whether rustc could store `text` as a name. It keeps them in Unicode's form NFC."""
    return text.isidentifier() and unicodedata.is_normalized("NFC", text)


def is_component(text: str) -> bool:
    """Whether `text` is like `name`, `name#1` or `{impl#0}`, as the parts of a def path are."""
    match = _COMPONENT.fullmatch(text)
    return match is not None and (match[1] is None or is_identifier(match[1]))


def type_name(ty: m.Ty) -> str:
    """The name of a primitive type; empty for any other."""
    return ty.shape.name if isinstance(ty.shape, m.Primitive) else ""


def split_integer(text: str) -> tuple[int, str]:
    """The value and the suffix of an integer literal. Raises ValueError."""
    if match := _INTEGER.fullmatch(text):
        digits = match[2].replace("_", "")
        with suppress(ValueError):
            value = int(digits, 10 if digits.isdigit() else 0)
            return -value if match[1] else value, match[3] or ""
    raise ValueError("not an integer literal")


def integer(value: int, name: str) -> m.Scalar:
    """`value` as a const of the integer type `name`. Raises ValueError."""
    size = _INTEGER_SIZES[name]
    span = 1 << 8 * size
    low = -span // 2 if name[0] == "i" else 0
    if not low <= value < low + span:
        raise ValueError(f"out of range for {name}, which holds {low} to {low + span - 1}")
    return m.Scalar(m.PRIMITIVES[name], size, value % span)


def character(literal: str) -> m.Scalar:
    """The const for `'a'` or `'\\n'`. Raises ValueError."""
    body = _UNESCAPES.get(literal[1:-1], literal[1:-1])
    if match := _NUMERIC_ESCAPE.fullmatch(body):
        code = int(match[1] or match[2], 16)
    else:
        code = ord(body) if len(body) == 1 else -1
    if not _is_char(code):
        raise ValueError("not a valid char")
    return m.Scalar(m.PRIMITIVES["char"], 4, code)


def _is_char(code: int) -> bool:
    return 0 <= code <= sys.maxunicode and code not in _SURROGATES


def quoted(text: str, quote: str) -> str:
    escapes = _ESCAPES | {quote: "\\" + quote}
    body = (escapes.get(c) or (c if c.isprintable() else f"\\u{{{ord(c):x}}}") for c in text)
    return quote + "".join(body) + quote


def spell_scalar(scalar: m.Scalar, *, suffix: bool) -> str | None:
    """The literal for `scalar`, if there is one."""
    name, bits = type_name(scalar.type), scalar.bits
    if name in _INTEGER_SIZES:
        if name[0] == "i" and bits >> 8 * scalar.size - 1:
            bits -= 1 << 8 * scalar.size
        return f"{bits}{name}" if suffix else str(bits)
    if name == "bool" and bits <= 1:
        return "true" if bits else "false"
    return quoted(chr(bits), "'") if name == "char" and _is_char(bits) else None


def spell_path(item: m.DefId) -> str:
    """rustc stores `r#fn` as `fn`; Rust spells it with the prefix."""
    text = item.crate + item.path
    parts = text.split("::")
    if KEYWORDS.isdisjoint(parts):
        return text
    return "::".join(f"r#{part}" if part in KEYWORDS else part for part in parts)
