"""The lines of a chunk as columns, so that millions are handled without a Python loop."""

import re

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import first_equal_rows, numbered
from cubectl.profile.model.launches import Integers

_PADDING = 32  # Lets a fixed number of bytes be read after any position.
_MAX_TRAILING_BLANKS = 256
_USUAL_NUMBER_LENGTH, _MAX_NUMBER_LENGTH = 12, 20  # Multiples of four.
_FITS_IN_CACHE = 1 << 18


class Lines:
    def __init__(self, text: bytearray) -> None:
        """Pads `text` in place."""
        text += b"\n" + bytes(_PADDING)
        self.text, self.bytes = text, np.frombuffer(text, np.uint8)
        self.ends = np.concatenate(
            [
                np.flatnonzero(self.bytes[start : start + _FITS_IN_CACHE] == ord("\n")) + start
                for start in range(0, len(text), _FITS_IN_CACHE)
            ]
        )
        self.starts = np.concatenate([[0], self.ends[:-1] + 1])
        self.last_bytes = self.bytes.take(self.ends - 1)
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

    def numbered(self, numbers: Integers) -> list[tuple[int, bytearray]]:
        columns = numbers.tolist(), self.starts[numbers].tolist(), self.ends[numbers].tolist()
        return [(number, self.text[start:end]) for number, start, end in zip(*columns, strict=True)]

    def search(self, numbers: Integers, pattern: re.Pattern[bytes]) -> Integers:
        """The column of the first match in each of these lines, or -1."""
        texts, ids = self.distinct(self.starts[numbers], self.ends[numbers])
        found = (match.start() if match else -1 for match in map(pattern.search, texts))
        return np.fromiter(found, np.int64, len(texts)).take(ids)

    def distinct(self, starts: Integers, ends: Integers) -> tuple[list[bytes], Integers]:
        """The distinct texts among spans, and for each span the index of its text."""
        lengths, firsts = np.maximum(ends - starts, 0), np.arange(len(starts))
        keys = lengths.astype(np.min_scalar_type(lengths.max(initial=0)))  # Narrow keys sort fast.
        order = np.argsort(keys, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(keys.take(order))) + 1):
            if len(alike) > 1:
                words = self._words(starts.take(alike), int(lengths[alike[0]]))
                firsts[alike] = alike.take(first_equal_rows(words))
        distinct, ids = numbered(firsts)
        spans = zip(starts[distinct].tolist(), ends[distinct].tolist(), strict=True)
        return [bytes(self.text[start:end]) for start, end in spans], ids

    def _words(self, starts: Integers, length: int) -> NDArray[np.uint64]:
        """A row for each offset, with the next `length` bytes and then zeros."""
        count = length // 8 + 1
        words = self._fetched(starts, 8 * count).view("<u8").reshape(-1, count)
        words[:, -1] &= np.uint64((1 << 8 * (length % 8)) - 1)
        return words

    def _fetched(self, starts: Integers, width: int) -> NDArray[np.void]:
        # As one item, the bytes after an offset are fetched in one step.
        return np.ndarray(len(self.bytes) - width, f"V{width}", self.bytes, strides=(1,))[starts]

    def columns(self, starts: Integers, width: int) -> NDArray[np.uint8]:
        """Row `n` has the byte that is `n` after each offset."""
        items = self._fetched(starts, width)
        return np.ascontiguousarray(items.view(np.uint8).reshape(-1, width).T)

    def numbers(self, starts: Integers) -> tuple[Integers, NDArray[np.int8], NDArray[np.int8]]:
        """Read a decimal at each offset: its digits as an integer, how many of them are before
        the point, and how many characters it takes."""
        rows = self.columns(starts, _USUAL_NUMBER_LENGTH)
        is_digit, is_point = _number_masks(rows)
        if (is_digit[-1] | is_point[-1]).any():
            rows = self.columns(starts, _MAX_NUMBER_LENGTH)
            is_digit, is_point = _number_masks(rows)
        digits = is_digit.view(np.uint8)
        length = (digits | is_point).sum(axis=0, dtype=np.int8)
        point = (is_point * np.arange(len(rows), dtype=np.int8)[:, None]).sum(0, dtype=np.int8)
        whole_digits = np.where(is_point.any(axis=0), point, length)
        # Neighbouring digits are joined in the narrowest type, since wide arithmetic is slow.
        values, scales = (rows - np.uint8(ord("0"))) * digits, digits * np.uint8(9) + np.uint8(1)
        for wider in (np.uint8, np.uint16):
            scale = scales[1::2].astype(wider, copy=False)
            values, scales = values[::2] * scale + values[1::2], scales[::2] * scale
        value = values[0].astype(np.int64)
        for part, scale in zip(values[1:], scales[1:], strict=True):
            value *= scale
            value += part
        return value, whole_digits, length


def _number_masks(rows: NDArray[np.uint8]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which bytes are the digits and the point of the number that starts in the first row."""
    is_digit, is_point = rows - np.uint8(ord("0")) < 10, rows == ord(".")
    reading, is_whole = np.ones((2, rows.shape[1]), np.bool_)
    for digit, point in zip(is_digit, is_point, strict=True):
        digit &= reading
        point &= reading & is_whole
        reading = digit | point
        is_whole &= ~point
    return is_digit, is_point
