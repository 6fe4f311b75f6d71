"""run-N.stacks.json: what the addresses in the hooks' stacks stand for, and how the program was
built. With it a run can be read without its program."""

from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from cubectl.errors import InputError
from cubectl.files import write_bytes

VERSION = 1


class Crate(msgspec.Struct):
    version: str
    opt_level: str
    features: tuple[str, ...]


class Program(msgspec.Struct):
    package: str
    processes: list[tuple[int, int]]
    crates: dict[str, Crate]
    frames: list[tuple[str, str | None, int | None, bool, str | None]]
    """The function, file and line, whether the line is the user's own, and if so its text."""
    addresses: dict[int, list[int]]
    """The frames at each return address, innermost first."""


class _Version(msgspec.Struct):
    format: Literal["cubectl.stacks"]
    version: int


class _Stacks(_Version):
    programs: list[Program]


def write_stacks(path: Path, programs: list[Program]) -> None:
    write_bytes(path, msgspec.json.encode(_Stacks("cubectl.stacks", VERSION, programs)) + b"\n")


def read_stacks(stream: BinaryIO, name: str) -> list[Program]:
    data = stream.read()
    try:
        if (version := msgspec.json.decode(data, type=_Version).version) != VERSION:
            problem = f"stacks of version {version}; this cubectl reads version {VERSION}"
            raise InputError(problem, path=name, fix="upgrade cubectl")
        programs = msgspec.json.decode(data, type=_Stacks).programs
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"damaged stacks: {error}", path=name, fix="record again") from None
    for program in programs:
        used = (frame for frames in program.addresses.values() for frame in frames)
        if not all(0 <= frame < len(program.frames) for frame in used):
            raise InputError("damaged stacks: a frame is missing", path=name, fix="record again")
    return programs
