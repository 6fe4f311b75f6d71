"""The instructions of a module's functions, debug info aside: what a debug map points into."""

import hashlib
from bisect import bisect_left

from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.debug_map import MapError
from cubectl.spirv.index import SET
from cubectl.spirv.model import Module

Location = tuple[str | int, ...]

_WRONG_MODULE = "check the id with spirv-dis --raw-id, and that the map is for this module"


class Code:
    """An instruction's position is its index in `starts`, and is the same after a strip."""

    def __init__(self, module: Module) -> None:
        self.module, self.binary = module, module.binary
        words, starts, debug_sets = self.binary.words, self.binary.starts, module.index.debug_sets
        self.starts: list[int] = []
        for body in module.bodies:
            for start in starts[
                bisect_left(starts, body.start) : bisect_left(starts, body.end) + 1
            ]:
                opcode = words[start] & 0xFFFF
                is_record = opcode in c.EXTENDED and words[start + SET] in debug_sets
                if not (is_record or opcode in (c.OP_LINE, c.OP_NO_LINE)):
                    self.starts.append(start)

    def md5(self) -> str:
        data, end = self.binary.data, self.binary.end
        code = b"".join([data[4 * start : 4 * end(start)] for start in self.starts])
        return hashlib.md5(code, usedforsecurity=False).hexdigest()

    def position(self, start: int) -> int:
        return bisect_left(self.starts, start)

    def opcode(self, position: int) -> int:
        return self.binary.opcode(self.starts[position])

    def places(self) -> dict[int, str]:
        """How a map refers to each instruction."""
        places, latest, steps = {}, 0, 0
        for start in self.starts:
            if result := self.binary.result_id(start):
                latest, steps = result, 0
                places[start] = str(result)
            else:
                steps += 1
                places[start] = f"{latest}+{steps}"
        return places

    def definition(self, result_id: int, location: Location) -> int:
        start = self.binary.definitions.get(result_id)
        if start is None:
            raise MapError(location, f"{self.binary.name} has no %{result_id}", _WRONG_MODULE)
        return start

    def find(self, place: str, location: Location) -> int:
        """The position of a place such as `42+3`."""
        result_id, _, steps = place.partition("+")
        start = self.definition(int(result_id), location)
        position = self.position(start)
        if self.starts[position : position + 1] != [start]:
            name = grammar.opcode_name(self.binary.opcode(start))
            raise MapError(location, f"%{result_id} is an {name} outside functions", _WRONG_MODULE)
        if not steps:
            return position
        position += int(steps)
        if position > self.position(self.module.body_at(start).end):
            raise MapError(location, f"{place} is past the end of its function", _WRONG_MODULE)
        return position

    def extent(self, position: int) -> int:
        """The last position of the function or block that starts here; else `position` itself."""
        if self.opcode(position) == c.OP_FUNCTION:
            return self.position(self.module.body_at(self.starts[position]).end)
        if self.opcode(position) == c.OP_LABEL:
            while self.opcode(position + 1) not in (c.OP_LABEL, c.OP_FUNCTION_END):
                position += 1
        return position
