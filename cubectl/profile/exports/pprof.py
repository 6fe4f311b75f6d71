"""Encodes pprof's protocol buffer."""

import gzip
from collections.abc import Sequence
from typing import NamedTuple


class Frame(NamedTuple):
    function: str
    file: str = ""
    line: int = 0


def _varint(value: int) -> bytes:
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def encode(
    sample_types: Sequence[tuple[str, str]],
    samples: Sequence[tuple[Sequence[Frame], Sequence[int]]],
) -> bytes:
    """A type is a name and a unit. A sample has frames, outermost first, and a value for each type.

    The numbers are the fields of `Profile` in pprof's profile.proto.
    """
    strings = {"": 0}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    frames = dict.fromkeys(frame for stack, _ in samples for frame in stack)
    locations = {frame: number for number, frame in enumerate(frames, start=1)}
    functions: dict[tuple[str, str], int] = {}
    fields = [(1, _message((1, text(name)), (2, text(unit)))) for name, unit in sample_types]
    for stack, values in samples:
        ids = ((1, locations[frame]) for frame in reversed(stack))
        fields.append((2, _message(*ids, *((2, value) for value in values))))
    fields.append((3, _message((1, 1), (7, 1), (8, 1), (9, 1))))  # One mapping, with its symbols.
    for frame, number in locations.items():
        function = functions.setdefault((frame.function, frame.file), len(functions) + 1)
        line = _message((1, function), (2, frame.line))
        fields.append((4, _message((1, number), (2, 1), (4, line))))
    for (name, file), number in functions.items():
        fields.append((5, _message((1, number), (2, text(name)), (4, text(file)))))
    fields += ((6, value.encode(errors="replace")) for value in strings)
    return gzip.compress(_message(*fields), mtime=0)
