"""Reads the file that `rustc -Zoffload=HostMetadata=FILE` writes."""

from collections.abc import Iterator
from pathlib import Path

from cubectl.errors import InputError
from cubectl.files import input_name, read_bytes
from cubectl.manifest.decoder import Decoder
from cubectl.manifest.kernels import Kernel, Manifest, named
from cubectl.manifest.layouts import END_MARKER
from cubectl.manifest.limits import MAX_FILE, LimitError
from cubectl.manifest.spelling import Speller
from cubectl.units import counted


def read_manifest(path: Path) -> Manifest:
    """Read a manifest file; `-` is stdin. Raises `InputError` with the offset of a fault."""
    return decode_manifest(manifest_bytes(path), input_name(path))


def decode_manifest(data: bytes, name: str = "<manifest>") -> Manifest:
    """Decode the bytes of a manifest. `name` is for errors."""
    return Manifest(tuple(iter_kernels(Decoder(body_of(data, name), name))))


def manifest_bytes(path: Path) -> bytes:
    return read_bytes(path, limit=MAX_FILE, kind="a manifest")


def body_of(data: bytes, name: str) -> bytes:
    """What comes before the end marker."""
    if data.endswith(END_MARKER):
        return data[: -len(END_MARKER)]
    marker = data.rfind(END_MARKER)
    offset = len(data)
    fix = "run the -Zoffload=HostMetadata pass again; it did not finish, or this is not a manifest"
    if not data:
        problem = "the file is empty: it has no end marker"
    elif marker < 0:
        problem = f"no end marker ({END_MARKER.decode()}): the file is truncated or of another kind"
    else:
        offset = marker + len(END_MARKER)
        problem = f"{counted(len(data) - offset, 'byte')} after the end marker"
        fix = "an editor or a shell may have added a newline; copy the file as binary"
    raise InputError(problem, path=name, offset=offset, fix=fix)


def iter_kernels(decoder: Decoder) -> Iterator[Kernel]:
    speller = Speller()
    for _ in range(decoder.count("the kernel count")):
        start = decoder.position
        try:
            kernel = named(decoder.instance(), speller)
        except LimitError as error:
            raise decoder.error(start, str(error)) from None
        yield kernel
    if left := len(decoder.data) - decoder.position:
        problem = (
            f"{counted(left, 'byte')} after the last kernel, which rustc would skip in silence"
        )
        fix = "join manifests with `cubectl manifest merge`, not cat; otherwise the file is damaged"
        raise decoder.error(decoder.position, problem, fix)
