"""Kernels and documents as people type them."""

from pathlib import Path

import pytest

from cubectl.errors import InputError
from cubectl.manifest import (
    decode_manifest,
    dump_document,
    encode_manifest,
    load_document,
    parse_kernels,
)
from tests.manifest.samples import (
    F32,
    TYPE_OFFSET,
    USIZE,
    doubling,
    file,
    item,
    join,
    kernel,
    of_type,
    point,
    shorthand,
    through_dump,
)

HERE = Path(__file__).parent
SUPPLIER = decode_manifest(
    file(
        kernel("::k", join("01", point()), "01 0e 00 02 04 01 00 42 ff"),
        kernel("::tile", "02 05 03 03 00 04 10 00 00 00"),
    )
)


def written(*names, **options):
    return encode_manifest(parse_kernels(names, **options))


def load(text, name="doc.yaml", **options):
    Path(name).write_text(text)
    return load_document(Path(name), **options)


def test_the_simplest_document():
    manifest = load('kernels: ["demo::axpy::<f32>", "demo::tile::<256usize>"]')
    assert encode_manifest(manifest) == file(
        kernel("::axpy", join("01", F32)),
        kernel("::tile", join("02 05", USIZE, "00 08 00 01 00 00 00 00 00 00")),
    )


def test_shorthands_reach_across_kernels_and_skip_one_byte_types():
    assert written("demo::k::<f32, bool>", "demo::k::<[f32], bool>") == file(
        kernel("::k", join("01", F32), "01 00"),
        kernel("::k", join("01 0a", shorthand(TYPE_OFFSET)), "01 00"),
    )


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (" :: demo :: k < f32 , > ", "demo::k::<f32>"),
        ("demo::k::<>", "demo::k"),
        ("demo::r#k::<&'static mut (f32)>", "demo::k::<&mut f32>"),
        ("demo::k::<'a, {0x1_0_usize}, 0b11u8, 0o7i8>", "demo::k::<'_, 16usize, 3u8, 7i8>"),
        ("demo::k::<[u8; 4usize], [u8; {007}]>", "demo::k::<[u8; 4], [u8; 7]>"),
        (r"demo::k::<'\x41', '\u{27}', '>'>", r"demo::k::<'A', '\'', '\u{3e}'>"),
        ("demo::gro\N{COMBINING DIAERESIS}sse", "demo::grösse"),
    ],
)
def test_spellings_of_one_kernel(typed, plain):
    assert written(typed) == written(plain)


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("", 1, "unexpected end"),
        ("axpy", 1, "name of a crate"),
        ("crate::axpy", 1, "name of a crate"),
        ("my-app::axpy", 3, "has _ where its package has -"),
        ("demo::k::<f32", 14, "expected ',' or '>'"),
        ("demo::k::<f32,,>", 15, "a type or const"),
        ("demo::k::<[f32; ]>", 17, "unexpected ']'"),
        ("demo::k::<*f32>", 12, "'const' or 'mut'"),
        ("demo::k::<f32> @", 16, "unexpected '@'"),
        ("demo::k#0", 7, "cannot be part of a path"),
        ("demo::S::<f32>::run", 10, "{impl#0}"),
        ("demo::k::<256>", 11, "256usize"),
        ("demo::k::<256u8>", 11, "0 to 255"),
        ("demo::k::<-1usize>", 11, "out of range"),
        ("demo::k::<1.5f32>", 11, "not an integer"),
        (f"demo::k::<{'9' * 5000}u8>", 11, "not an integer"),
        (r"demo::k::<'\u{d800}'>", 11, "not a valid char"),
        ("demo::k::<[u8; 4u32]>", 16, "must be a usize"),
        ("demo::k::<[u8; N]>", 16, "must be a usize"),
        ("demo::k::<&4>", 12, "expected a type"),
        ("demo::k::<F32>", 11, "did you mean f32?"),
        ("demo::k::<&demo::Point>", 12, "variants, fields and layout seed"),
        ("demo::k::<fn(u8) -> u8>", 11, "--types-from"),
        ("demo::k::<&dyn Fn(u8) + Send>", 12, "only the compiler can describe dyn Fn(u8) + Send"),
        ("demo::k::<demo::main::{closure#0}>", 11, "captures"),
        ("demo::k::<$missing>", 11, "no such type"),
        (f"demo::k::<{'&' * 129}u8>", 140, "deeper than 128"),
        (f"demo::k::<{'&' * 500_000}u8>", 2055, "deeper than 128"),
        (f"demo::{'k' * 2**20}", 2**20 + 1, "longer than 1 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_points_at_its_column(text, column, words):
    with pytest.raises(InputError) as caught:
        parse_kernels([text])
    assert caught.value.problem.startswith(f"column {column}: ")
    assert words in f"{caught.value.problem} {caught.value.fix}"


def test_the_deepest_text_is_written():
    assert written(f"demo::k::<{'[' * 128}bool{']' * 128}>") == of_type("0a" * 128, "00")


def test_supplied_types_go_anywhere():
    data = written("demo::k::<[demo::Point]>", types_from=[SUPPLIER])
    assert data == of_type("0a", point())
    data = written("demo::k::<*mut fn( f32 )->bool>", types_from=[SUPPLIER])
    assert data == of_type("0b 0e 00 02 04 01 00 42 ff 01")


def test_a_supplier_gives_a_const_its_type():
    assert written("demo::tile::<64>", types_from=[SUPPLIER]) == written("demo::tile::<64u32>")


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("Point", "did you mean demo::Point?"),
        ("demo::Point<f32>", "takes 0 arguments"),
        ("fn(f64) -> bool", "--types-from does not hold it"),
    ],
)
def test_what_a_supplier_lacks_is_refused(argument, words):
    with pytest.raises(InputError) as caught:
        written(f"demo::k::<{argument}>", types_from=[SUPPLIER])
    assert words in f"{caught.value.problem} {caught.value.fix}"


def test_suppliers_may_differ_in_seeds_but_not_in_fields():
    reseeded = decode_manifest(of_type(point("22")))
    assert written("demo::k::<demo::Point>", types_from=[reseeded, SUPPLIER]) == of_type(
        point("22")
    )
    edited = decode_manifest(of_type(point(last_field="z")))
    with pytest.raises(InputError, match="2 different things"):
        written("demo::k::<demo::Point>", types_from=[edited, SUPPLIER])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", None, "kernels is missing"),
        ("kernel: []", 1, "did you mean kernels?"),
        ("version: 2\nkernels: []\nnews: 1", 1, "upgrade"),
        ("kernels:\n- demo::a\n\n- demo::b::<", 4, "column 11"),
        ("kernels:\n- [demo::a]", 2, "expected text, or a mapping"),
        ("kernels: [demo::k::<u8, u8>]", 1, "quote a name that holds a comma"),
        ("types:\n- name: t\n  type: {kind: slice, element: $t}\nkernels: []", 3, "no such type"),
        ("types:\n- name: t\n  type: {kind: array, element: u8, length: u8}", 3, "a const"),
        ("kernels:\n- id: a::b\n  args: [{kind: scalar, type: u8, size: 1, bits: 256}]", 3, "fit"),
    ],
)
def test_a_fault_in_a_document_names_its_line(text, line, words):
    with pytest.raises(InputError) as caught:
        load(text)
    assert caught.value.line == line
    assert words in f"{caught.value.problem} {caught.value.fix}"


@pytest.mark.parametrize(
    "kernel_json",
    [r'"a::\ud800"', r'{"id": "a::\ud800"}', r'{"id": {"crate": "\ud800", "path": ""}}'],
)
def test_text_that_cannot_be_encoded_is_refused(kernel_json):
    with pytest.raises(InputError, match="expected a valid string"):
        load(f'{{"kernels": [{kernel_json}]}}', "doc.json")


def test_named_types_cannot_expand_without_limit():
    entries = (
        f"- {{name: t{n + 1}, type: {{kind: tuple, elements: [$t{n}, $t{n}]}}}}" for n in range(90)
    )
    lines = ["kernels: [demo::k::<$t90>]", "types:", "- {name: t0, type: {kind: tuple}}", *entries]
    with pytest.raises(InputError, match="expands past 1 MiB"):
        load("\n".join(lines))


def test_a_dump_is_plain_text_where_it_can_be():
    names = ["demo::fill", "demo::k::<&mut [f32; 4], '_, -3i8, 'x', (u8,)>", "demo::fill"]
    assert dump_document(parse_kernels(names)) == {"version": 1, "kernels": names}


def test_a_dump_stays_small_when_names_do_not():
    manifest = decode_manifest(of_type(doubling(16)))
    assert through_dump(manifest, "yaml") == manifest
    assert Path("dump.yaml").stat().st_size < 2000 < len(manifest.kernels[0].name)


def test_two_definitions_with_one_path_and_odd_paths_survive_a_dump():
    data = file(
        kernel("::k", join("01", point("11")), join("01", point("22"))),
        kernel("no colons\n", join("01 06", item("", "null")), crate="a::b"),
    )
    assert encode_manifest(through_dump(decode_manifest(data), "yaml")) == data


def test_a_version_1_document_still_gives_its_bytes():
    manifest = load_document(HERE / "version-1.yaml")
    assert encode_manifest(manifest) == (HERE / "version-1.manifest").read_bytes()
    assert manifest.kernels[0].name == "p::k0::<p::Point>"
