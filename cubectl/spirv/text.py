"""Source text as debug info counts it: lines end at LF, CRLF or CR, and columns are bytes."""

import re
from collections.abc import Iterator

# Groups: the line number, and the file if one is named.
LINE_DIRECTIVE = re.compile(rb'^[ \t]*#[ \t]*line[ \t]+([0-9]{1,10})(?:[ \t]+"([^"\n]*)")?', re.M)

# glslang and DXC put comments and `#line 1` before the text of the file.
_PREAMBLE = re.compile(rb'(?:// OpModuleProcessed [^\n]*\n)*#line 1(?: "[^"\n]*")?\r?\n')


def without_preamble(text: bytes) -> bytes:
    preamble = _PREAMBLE.match(text)
    return text[preamble.end() :] if preamble else text


def has_line_directives(text: bytes) -> bool:
    return LINE_DIRECTIVE.search(text) is not None


def numbered_lines(text: bytes, path: str) -> dict[int, bytes]:
    """Each line by the number that a compiler gives it, which `#line` can change."""
    text = without_preamble(text)
    lines = text.splitlines()
    if not has_line_directives(text):
        return dict(enumerate(lines, start=1))
    numbered: dict[int, bytes] = {}
    number, is_this_file = 1, True
    for line in lines:
        if directive := LINE_DIRECTIVE.match(line):
            number = int(directive[1])
            if directive[2] is not None:
                is_this_file = directive[2].replace(b"\\\\", b"\\") == path.encode()
            continue
        if is_this_file:
            numbered[number] = line
        number += 1
    return dict(sorted(numbered.items()))


def shown(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace")


class Extent:
    """The places that spirv-val accepts for a text."""

    def __init__(self, text: bytes) -> None:
        self._lengths = list(map(len, text.splitlines()))

    def fault(self, line: int | None, column: int | None = None) -> str | None:
        """Why a place is outside the text, if it is."""
        if not line:
            return None
        if line > len(self._lengths):
            return f"line {line} is past the end of the text, which has {len(self._lengths)} lines"
        if column and column > (length := self._lengths[line - 1]) + 1:
            return f"column {column} is past the end of line {line}, which has {length} bytes"
        return None


def split_text(text: bytes, size: int) -> Iterator[bytes]:
    """Pieces of at most `size` bytes, cut after a line or else between characters."""
    start = 0
    while len(text) - start > size:
        cut = text.rfind(b"\n", start, start + size) + 1
        if cut <= start:
            cut = start + size
            while cut > start + size - 3 and text[cut] & 0xC0 == 0x80:
                cut -= 1
            cut -= text[cut - 1 : cut + 1] == b"\r\n"
        yield text[start:cut]
        start = cut
    yield text[start:]
