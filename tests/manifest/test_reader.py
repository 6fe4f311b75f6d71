import tracemalloc

import pytest

from cubectl.errors import InputError
from cubectl.manifest import decode_manifest, encode_manifest, read_manifest
from cubectl.manifest.annotation import annotate
from tests.manifest.samples import (
    END,
    F32,
    TYPE_OFFSET,
    USIZE,
    doubling,
    file,
    item,
    join,
    kernel,
    leb,
    of_type,
    point,
    shorthand,
    string,
    through_dump,
)

FOUR = join("05", USIZE, "00 08 04 00 00 00 00 00 00 00")
RESTRICTED_FIELD = join(
    "05", item("::S"), "01", item("::S"), "00", string("S"), "01 00",
    "01", item("::S::a"), string("a"), "00", "01", item("::m"), "00 00 00", "01 00",
    "00 00", "04 00", "00 00 00 40", "01 00 04 00", "00" * 8, "00",  # scalable, 4 elements
)  # fmt: skip
FILES = {
    "demo::fill": file(kernel("::fill")),
    "demo::k::<f32, f32, bool, bool>": file(
        kernel("::k", join("01", F32), join("01", shorthand(TYPE_OFFSET)), "01 00", "01 00")
    ),
    "demo::k::<&[f32; 4], -2>": file(
        kernel("::k", join("01 0c 06 08", F32, FOUR, "00"), "02 05 02 02 00 02 fe ff")
    ),
    "demo::{impl#0}::r#fn::<'_>": file(kernel("::{impl#0}::fn", "00 06")),
    "demo::k::<demo::Point>": of_type(point()),
    # What follows is encoded in another way by the compilers that can be tested against.
    "demo::k::<demo::S>": of_type(RESTRICTED_FIELD),
    "demo::k::<demo::f::<f32>>": of_type("0d", item("::f"), "00", "01 01", F32),
    "demo::k::<fn(f32) -> bool>": of_type("0e 00 02", F32, "00 42 ff"),
    'demo::k::<unsafe extern "gpu-kernel" fn(())>': of_type("0e 00 02 16 00 92 01 10 00"),
    'demo::k::<extern "win64" fn() -> !>': of_type("0e 00 01 15 65 ff"),
    "demo::k::<dyn demo::T<N = true>>": of_type(
        "10 02", "00 00", item("::T"), "00", "00 01", item("::T::N"), "00 01 05 00 00 01 01", "06"
    ),
    # No compiler writes these, but they decode.
    "demo::k::<&'^0_3 bool>": of_type("0c 01 00 00 03 00 00 00"),
    "demo::k::<{0xd800: char}>": file(kernel("::k", "02 05 01 00 04 00 d8 00 00")),
}
EVERYTHING = file(
    kernel("::k", join("01 0c 06 08", F32, FOUR, "00"), join("01", point())),
    kernel("::größe", join("01", shorthand(TYPE_OFFSET)), "01 0e 01 01 00 01 15 42 ff"),
)


def _borrowed_const(depth):
    """The start of a const of type `&&..&T` with one item; no two share a type."""
    return join("05", "0c 06" * depth, "06", item(f"::T{depth}"), "00" * depth, "01 01")


def refusal(data):
    with pytest.raises(InputError) as caught:
        decode_manifest(data)
    assert caught.value.fix
    return caught.value


@pytest.mark.parametrize(("name", "data"), FILES.items(), ids=FILES)
def test_assembled_bytes_are_read_and_written_back(name, data):
    manifest = decode_manifest(data)
    assert [each.name for each in manifest.kernels] == [name]
    assert encode_manifest(through_dump(manifest, "yaml")) == data


def test_a_kernel_has_its_parts():
    [only] = decode_manifest(FILES["demo::k::<&[f32; 4], -2>"]).kernels
    assert (only.crate, only.path, only.args) == ("demo", "::k", ("&[f32; 4]", "-2"))


def test_a_repeated_definition_is_read_each_time_it_differs():
    kernels = [kernel("::k", join("01", point(seed))) for seed in ("11", "11", "22")]
    first, second, third = decode_manifest(file(*kernels)).kernels
    assert first == second != third


@pytest.mark.parametrize(
    ("data", "offset", "problem"),
    [
        (b"", 0, "empty"),
        (b"kernels: []\n", 12, "no end marker"),
        (END, 0, "ends where the kernel count should be"),
        (file() + b"\r\n", 14, "2 bytes after the end marker"),
        (file() + file(kernel("::k")), 1, "after the last kernel"),
        (join(leb(2**60), END), 0, "kernel count is 1,152,921,504,606,846,976"),
        (join("ff" * 11, END), 0, "more than 64 bits"),
        (of_type("16", leb(2**40)), TYPE_OFFSET + 1, "only 0 bytes are left"),
        (join("01 00 02 61 ff c1", END), 4, "not valid UTF-8"),
        (join("01 00 01 61 00", END), 4, "expected 0xc1"),
        (of_type(shorthand(TYPE_OFFSET)), TYPE_OFFSET, "points at itself"),
        (of_type(shorthand(200)), TYPE_OFFSET, "points forward"),
        (of_type("0a", shorthand(TYPE_OFFSET)), TYPE_OFFSET + 1, "no finished type"),
        (of_type(shorthand(3)), TYPE_OFFSET, "no finished type"),
        (of_type("0e 00 00 42 ff"), TYPE_OFFSET + 2, "no return type"),
        (of_type("0f", leb(1025), "01 00" * 1025), TYPE_OFFSET + 1, "the limit is 1,024"),
        (file(kernel("::k", "02 05 00 00 11")), TYPE_OFFSET + 3, "expected 1 to 16"),
        (of_type("0a" * 129, "00"), TYPE_OFFSET, "deeper than 128"),
        (of_type("0a" * 100_000, "00"), TYPE_OFFSET + 129, "deeper than 128"),
        (file(kernel("::k", join("02", "05 00 01 01" * 9999))), 533, "deeper than 128"),
        (of_type("09 00", "01 01" * 9999), 273, "deeper than 128"),
        (of_type(doubling(100)), 1, "expands past 1 MiB"),
        (of_type("16", leb(2**21), bytes(2**21)), TYPE_OFFSET + 4, "expands past 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_at_its_offset(data, offset, problem):
    error = refusal(data)
    assert problem in error.problem
    assert error.offset == offset


@pytest.mark.parametrize(
    ("data", "offset", "problem"),
    [
        (of_type("7f"), TYPE_OFFSET, "unknown type tag 0x7f"),
        (of_type("18"), TYPE_OFFSET, "0x18 is Param"),
        (of_type("04 09"), TYPE_OFFSET + 1, "unknown float tag"),
        (of_type("0c 03 00 00"), TYPE_OFFSET + 1, "Static"),
        (of_type("0b 00 02"), TYPE_OFFSET + 2, "mutability"),
        (of_type("0e 00 01 15 7f ff"), TYPE_OFFSET + 4, "unknown ABI"),
        (join("01 03", END), 1, "Virtual"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unknown_tag_mentions_compiler_versions(data, offset, problem):
    error = refusal(data)
    assert (error.offset, problem in error.problem) == (offset, True)
    assert "compiler version" in error.fix


@pytest.mark.parametrize("marker", [b"", END])
def test_truncation_at_any_byte_is_refused(marker):
    whole = EVERYTHING.removesuffix(marker)
    for length in range(len(whole)):
        assert 0 <= refusal(whole[:length] + marker).offset <= length


@pytest.mark.parametrize(
    "nested",
    [
        of_type("0a" * 128, "00"),
        of_type("0e 00 01" * 128, "00", "42 ff" * 128),
        of_type((point()[:-1] + b"\x01\x01") * 128, "00"),
        of_type(join("10 01 00 00", item("::T"), "01 01") * 64, "00", "06" * 64),
        file(kernel("::k", join("02", "05 00 01 01" * 128, "05 00 00 01 01"))),
        of_type("09 00", "01 01" * 127, "02"),
        file(kernel("::k", join("02", *map(_borrowed_const, range(60, 0, -1)), "05 00 00 01 01"))),
    ],
    ids=lambda _: "",
)
@pytest.mark.parametrize("form", ["yaml", "json"])
def test_the_deepest_nesting_works_everywhere(nested, form):
    assert encode_manifest(through_dump(decode_manifest(nested), form)) == nested
    assert b"".join(run.data for run in annotate(nested, "")) == nested


def test_depth_counts_through_shorthands():
    first = join("01", "0a" * 100, "00")
    second = join("01", "0a" * 100, shorthand(TYPE_OFFSET))
    assert "deeper than 128" in refusal(file(kernel("::k", first, second))).problem


def test_many_long_names_are_refused_together():
    start = TYPE_OFFSET + 1  # The kernel count takes two bytes.
    again = kernel("::k", join("01", shorthand(start)))
    data = file(kernel("::k", join("01", doubling(17, start))), *[again] * 5000)
    assert "together expand past 256 MiB" in refusal(data).problem


def test_a_wide_tuple_of_long_names_is_refused_before_it_is_built():
    wide = join("01 16", leb(50_000), shorthand(TYPE_OFFSET) * 50_000)
    tracemalloc.start()
    error = refusal(file(kernel("::k", join("01", doubling(16)), wide)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "1 MiB" in error.problem
    assert peak < 20e6


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as stream:
        stream.truncate(65 << 20)
    with pytest.raises(InputError, match="64 MiB"):
        read_manifest(tmp_path / "big")


@pytest.mark.parametrize("data", [file(), EVERYTHING, *FILES.values()], ids=lambda _: "")
def test_annotations_cover_each_byte_once(data):
    runs = list(annotate(data, ""))
    assert b"".join(run.data for run in runs) == data
    assert all(data.startswith(run.data, run.offset) for run in runs)
