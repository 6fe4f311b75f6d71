"""The lines of a chunk as columns, so that millions are handled without a Python loop."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cubectl.profile.log import Integers

_PADDING = 32  # Lets a fixed number of bytes be read after any position.
_MAX_TRAILING_BLANKS = 256
_MAX_NUMBER_LENGTH = 20


class Lines:
    def __init__(self, text: bytes) -> None:
        self.text = text
        self.bytes = np.frombuffer(text + b"\n" + bytes(_PADDING), np.uint8)
        self.ends = np.flatnonzero(self.bytes == ord("\n"))
        self.starts = np.concatenate([[0], self.ends[:-1] + 1])
        self.last_bytes = self.bytes[self.ends - 1]
        self._trim()

    def __len__(self) -> int:
        return len(self.starts)

    def _trim(self) -> None:
        blank = np.flatnonzero((self.last_bytes == ord(" ")) | (self.last_bytes == ord("\t")))
        for _ in range(_MAX_TRAILING_BLANKS):
            if not len(blank):
                break
            self.ends[blank] -= 1
            last = self.last_bytes[blank] = self.bytes[self.ends[blank] - 1]
            blank = blank[(last == ord(" ")) | (last == ord("\t"))]

    def line_at(self, offset: int) -> int:
        return int(np.searchsorted(self.starts, offset, side="right")) - 1

    def numbered(self, numbers: Integers) -> list[tuple[int, bytes]]:
        columns = numbers.tolist(), self.starts[numbers].tolist(), self.ends[numbers].tolist()
        return [(number, self.text[start:end]) for number, start, end in zip(*columns, strict=True)]

    def search(self, numbers: Integers, pattern: str) -> Integers:
        """The column of the first match in each of these lines, or -1."""
        spans = self._spans(self.starts[numbers], self.ends[numbers])
        return _values(pc.find_substring_regex(spans, pattern), np.int64)[::2]

    def distinct(self, starts: Integers, ends: Integers) -> tuple[list[bytes], NDArray[np.int32]]:
        """The distinct texts among ascending spans, and for each span the index of its text."""
        encoded = pc.dictionary_encode(self._spans(starts, ends))
        return encoded.dictionary.to_pylist(), _values(encoded.indices, np.int32)[::2]

    def _spans(self, starts: Integers, ends: Integers) -> pa.Array:
        # An Arrow array has no gaps, so what lies between the spans becomes null items.
        offsets = np.full(2 * len(starts) + 1, len(self.text), np.int64)
        offsets[:-1:2], offsets[1::2] = starts, ends
        validity = b"\x55" * (len(starts) // 4 + 1)
        buffers = [pa.py_buffer(data) for data in (validity, offsets, self.text)]
        return pa.Array.from_buffers(pa.large_binary(), 2 * len(starts), buffers)

    def numbers(self, starts: Integers) -> tuple[Integers, NDArray[np.int8], NDArray[np.int8]]:
        """Read a decimal at each offset: its digits as an integer, how many of them are before
        the point, and how many characters it takes."""
        windows = np.lib.stride_tricks.sliding_window_view(self.bytes, _MAX_NUMBER_LENGTH)
        value = np.zeros(len(starts), np.int64)
        whole_digits, length = np.zeros((2, len(starts)), np.int8)
        reading, whole = np.ones((2, len(starts)), np.bool_)
        for column in np.ascontiguousarray(windows[starts].T):
            digit = column - np.uint8(ord("0"))
            is_digit = reading & (digit < 10)
            is_point = reading & whole & (column == ord("."))
            reading = is_digit | is_point
            if not reading.any():
                break
            whole &= ~is_point
            value *= is_digit * np.uint8(9) + np.uint8(1)
            value += digit * is_digit
            whole_digits += is_digit & whole
            length += reading
        return value, whole_digits, length


def _values(array: pa.Array, dtype: type[np.integer]) -> NDArray:  # type: ignore[type-arg]
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array))
