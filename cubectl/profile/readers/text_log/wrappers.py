"""Takes off what a log collector or a logger's format puts around CubeCL's lines."""

import json
import re
from contextlib import suppress

_SAMPLE_SIZE = 1 << 16
_MOST_FORMS = 32
_LONGEST_PREFIX = 2048
_USUAL_KEYS = b"log message msg MESSAGE textPayload".split()
# A field of a JSON record, or of logfmt's `msg="..."`.
_FIELD = rb'(?:"(?:%s)"\s*:\s*|\b(?:%s)=)(?=")'
_RECORD = rb'(?m)^[^\n]*?%s("(?:[^"\\\n]|\\.)*")[^\n]*'
_SURE_ENTRY = r"\| (?=[^|\n]{11,}\|)[0-9][0-9.]*(?:ns|µs|\\u00b5s|ms|s) +\| (?:[A-Z]\w*|\w+::)"
_SURE_LINE = r"\[START_KERNEL_COMPILATION\]|\|(?:⎺|⎼|⎯){8,}+\| ?"
_OURS = re.compile(rf"{_SURE_ENTRY}|(?P<whole>{_SURE_LINE})".encode())
_PLAIN_ENTRY = re.compile(r"\n?\| [0-9.]+(?:ns|µs|ms|s) +\| ".encode())
_KEY_BEFORE = re.compile(rb'([\w@.-]+)"?\s*[:=]\s*"[^"]*\Z')
_VARYING = re.compile(
    rb"(?P<number>\b[0-9a-f]*[0-9][0-9a-f]*\b|[0-9]+)|(?P<space> +)"
    rb"|(?P<word>\b(?:TRACE|DEBUG|INFO|WARN|ERROR|stdout|stderr|[A-Z][a-z]{2})\b)|.",
    re.DOTALL,
)
_PATTERNS = {"number": rb"[0-9a-f]+", "space": rb" +", "word": rb"[A-Za-z]+"}


def _form_of(text: bytes) -> bytes:
    """A pattern for all that differs from `text` only in its times, ids and levels."""
    return _VARYING.sub(lambda m: _PATTERNS.get(m.lastgroup or "") or re.escape(m[0]), text)


def _message(record: re.Match[bytes]) -> bytes:
    with suppress(ValueError):
        return str(json.loads(record[1], strict=False)).rstrip("\r\n").encode(errors="replace")
    return record[0]


def _surroundings(lines: bytes) -> list[tuple[bytes, bytes | None]]:
    """What is before the first of CubeCL's lines, and after those whose end is known."""
    first = _OURS.search(lines)
    start = first.start() if first else len(lines)
    found = []
    for ours in _OURS.finditer(lines, start, start + _SAMPLE_SIZE):
        prefix = lines[lines.rfind(b"\n", 0, ours.start()) + 1 : ours.start()]
        end = lines.find(b"\n", ours.end())
        found.append((prefix, lines[ours.end() : max(end, 0)] if ours["whole"] else None))
    return [pair for pair in found if max(len(part or b"") for part in pair) <= _LONGEST_PREFIX]


class Unwrapper:
    """Learns the wrapper from lines that are surely CubeCL's, so a plain log costs nothing."""

    def __init__(self) -> None:
        self._keys = dict.fromkeys(_USUAL_KEYS)
        self._prefixes: dict[bytes, None] = {}
        self._suffixes: dict[bytes, None] = {}

    def unwrapped(self, text: bytearray, start: int) -> bytearray:
        """What lies before `start` has been through here already."""
        if not self._is_wrapped(text, start):
            return text
        lines = bytes(text[start:])
        for prefix, _ in _surroundings(lines):
            if (key := _KEY_BEFORE.search(prefix)) and len(self._keys) < _MOST_FORMS:
                self._keys[re.escape(key[1])] = None
        if self._field.search(lines):
            lines = re.sub(_RECORD % self._field.pattern, _message, lines)
        self._learn(lines)
        # The longer of two forms is tried first.
        for forms, pattern in ((self._prefixes, rb"^(?:%s)"), (self._suffixes, rb"(?:%s)$")):
            if forms:
                either = b"|".join(sorted(forms, key=lambda form: -len(form)))
                lines = re.sub(pattern % either, b"", lines, flags=re.MULTILINE)
        return text[:start] + lines

    @property
    def _field(self) -> re.Pattern[bytes]:
        keys = b"|".join(self._keys)
        return re.compile(_FIELD % (keys, keys))

    def _is_wrapped(self, text: bytearray, start: int) -> bool:
        if self._prefixes or self._suffixes:
            return True
        # Text that begins with a plain entry is judged by its start, even if no entry is padded.
        end = start + _SAMPLE_SIZE if _PLAIN_ENTRY.match(text, start) else len(text)
        first = _OURS.search(text, start, end)
        if first is None:
            return bool(self._field.search(text, start, start + _SAMPLE_SIZE))
        sample = _OURS.finditer(text, first.start(), first.start() + _SAMPLE_SIZE)
        return any(found.start() and text[found.start() - 1] != ord("\n") for found in sample)

    def _learn(self, lines: bytes) -> None:
        found = _surroundings(lines)
        # Among plain entries, text before one is the program's own, which lacked a newline.
        if not all(prefix for prefix, suffix in found if suffix is None):
            return
        for prefix, suffix in found:
            if prefix.strip() and len(self._prefixes) < _MOST_FORMS and not _OURS.search(prefix):
                gap = len(prefix) - len(prefix.rstrip(b" "))
                self._prefixes[_form_of(prefix.rstrip(b" ")) + rb" {0,%d}" % gap] = None
            if prefix and suffix and suffix.strip() and len(self._suffixes) < _MOST_FORMS:
                self._suffixes[_form_of(suffix.strip())] = None
