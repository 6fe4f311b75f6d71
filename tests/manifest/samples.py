"""Manifests assembled byte by byte, without the encoder under test."""

from pathlib import Path

from cubectl.manifest import dump_document, load_document
from cubectl.manifest.dump import as_json, as_yaml

END = b"rust-end-file"
F32 = "04 01"
USIZE = "03 00"


def leb(value):
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes(group | 0x80 for group in groups[:-1]) + bytes(groups[-1:])


def join(*parts):
    """Bytes as they are, and text as hex."""
    return b"".join(bytes.fromhex(part) if isinstance(part, str) else part for part in parts)


def string(text):
    return join(leb(len(text.encode())), text.encode(), "c1")


def item(path, crate="demo"):
    return string(crate) + string(path)


def kernel(path, *args, crate="demo"):
    return join("00", item(path, crate), leb(len(args)), *args)


def file(*kernels):
    return join(leb(len(kernels)), *kernels, END)


def of_type(*parts):
    """A file whose one kernel is `demo::k::<T>`; T starts at `TYPE_OFFSET`."""
    return file(kernel("::k", join("01", *parts)))


TYPE_OFFSET = 15


def shorthand(offset):
    return leb(offset + 128)


def point(seed="11", last_field="y"):
    """The type `#[repr(C)] struct Point { pub x: _, y: _ }`."""
    return join(
        "05", item("::Point"),
        "01", item("::Point"), "00", string("Point"), "01 00",  # one variant, no constructor
        "02", item("::Point::x"), string("x"), "00 00 01 00",  # pub, mutable, safe, no default
        item(f"::Point::{last_field}"), string(last_field), "01", item(""), "00 01 00",
        "00 00",  # error slot, variant flags
        "04 00", "00 00 00 01 00", seed * 8,  # a struct; repr(C)
        "00",  # no arguments
    )  # fmt: skip


def doubling(levels, start=TYPE_OFFSET):
    """`(T, T)` nested, where the second T is a shorthand: 2 ** levels leaves."""
    repeats = (shorthand(start + 2 * level) for level in range(levels, 0, -1))
    return join("16 02" * levels, F32, *repeats)


def through_dump(manifest, form):
    path = Path(f"dump.{form}")
    path.write_text({"yaml": as_yaml, "json": as_json}[form](dump_document(manifest)))
    return load_document(path)
