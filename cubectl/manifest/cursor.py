"""Reads the primitives of rustc's serializer, and never past the end."""

from cubectl.errors import InputError
from cubectl.manifest.layouts import MANIFEST_LAYOUT, STRING_END, Tags

DAMAGED = "run the -Zoffload=HostMetadata pass again; the file is damaged or not a manifest"
OTHER_VERSION = (
    f"another compiler version may have written it: cubectl follows {MANIFEST_LAYOUT.revision}, "
    "and any release may renumber tags; otherwise the file is damaged"
)
_MAX_LEB_BITS = 70


class Cursor:
    """Each method takes `what` is being read, for errors and for the annotated listing."""

    def __init__(self, data: bytes, name: str) -> None:
        self.data = data
        self.name = name
        self.position = 0

    def error(self, offset: int, problem: str, fix: str = DAMAGED) -> InputError:
        return InputError(problem, path=self.name, offset=offset, fix=fix)

    def truncated(self, what: str) -> InputError:
        return self.error(len(self.data), f"truncated: the data ends where {what} should be")

    def byte(self, what: str) -> int:
        try:
            value = self.data[self.position]
        except IndexError:
            raise self.truncated(what) from None
        self.position += 1
        return value

    def fixed(self, size: int, what: str) -> int:
        """A little-endian number of `size` bytes."""
        start = self.position
        self.position += size
        if self.position > len(self.data):
            raise self.truncated(what)
        return int.from_bytes(self.data[start : self.position], "little")

    def leb(self, what: str) -> int:
        data, position = self.data, self.position
        value = shift = 0
        try:
            while (byte := data[position]) & 0x80:
                value |= (byte & 0x7F) << shift
                position += 1
                shift += 7
                if shift >= _MAX_LEB_BITS:
                    raise self.error(self.position, f"{what} is a number of more than 64 bits")
        except IndexError:
            raise self.truncated(what) from None
        self.position = position + 1
        return value | byte << shift

    def u32(self, what: str) -> int:
        start = self.position
        value = self.leb(what)
        if value >> 32:
            raise self.error(start, f"{what} is {value:,}, which does not fit 32 bits")
        return value

    def count(self, what: str) -> int:
        """A count of things that take at least a byte each."""
        start = self.position
        value = self.leb(what)
        left = len(self.data) - self.position
        if value > left:
            raise self.error(start, f"{what} is {value:,}, but only {left:,} bytes are left")
        return value

    def flag(self, what: str) -> bool:
        value = self.byte(what)
        if value > 1:
            problem = f"unknown tag {value:#04x} for {what}, expected 0 or 1"
            raise self.error(self.position - 1, problem, OTHER_VERSION)
        return value == 1

    def tag(self, tags: Tags) -> str:
        value = self.byte(tags.what)
        if name := tags.names.get(value):
            return name
        if value < len(tags.variants):
            variant = tags.variants[value].removeprefix("-")
            problem = f"{tags.what} tag {value:#04x} is {variant}, which no kernel instance holds"
        else:
            problem = f"unknown {tags.what} tag {value:#04x}"
        raise self.error(self.position - 1, problem, OTHER_VERSION)

    def text(self, what: str) -> str:
        length = self.count(f"the length of {what}")
        start = self.position
        end = start + length
        if end == len(self.data):
            raise self.truncated(f"the end of {what}")
        if self.data[end] != STRING_END:
            problem = f"{what} ends with {self.data[end]:#04x}, expected {STRING_END:#04x}"
            raise self.error(end, problem, OTHER_VERSION)
        self.position = end + 1
        try:
            return self.data[start:end].decode()
        except UnicodeDecodeError as error:
            raise self.error(start + error.start, f"{what} is not valid UTF-8") from None
