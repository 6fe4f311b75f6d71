"""Which ids a set of instructions needs."""

from collections.abc import Iterable

from cubectl.spirv import constants as c
from cubectl.spirv.binary import Binary

# Naming an id does not use it.
_NAMES = frozenset({c.OP_NAME, c.OP_MEMBER_NAME})


def unused_ids(binary: Binary, candidates: Iterable[int], users: Iterable[int]) -> set[int]:
    """The `candidates` that none of the instructions `users` refers to."""
    unused, words = set(candidates), binary.words
    for start in users:
        first = words[start]
        # The grammar is slow, and is needed only to tell a candidate from a literal that equals it.
        is_suspect = not unused.isdisjoint(words[start + 1 : start + (first >> 16)])
        if is_suspect and first & 0xFFFF not in _NAMES:
            unused -= binary.used_ids(start)
    return unused
