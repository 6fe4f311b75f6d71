"""The codec, the spelling and the type syntax, against the rustc on the PATH."""

from pathlib import Path

import pytest

from cubectl.manifest import (
    Manifest,
    decode_manifest,
    encode_manifest,
    parse_kernels,
)
from cubectl.manifest import model as m
from cubectl.manifest.decoder import Decoder
from cubectl.manifest.encoder import Encoder
from cubectl.manifest.kernels import instances, named
from cubectl.manifest.spelling import Speller
from tests.manifest.rmeta import Crate, marker, run_rustc
from tests.manifest.samples import through_dump
from tests.support import find_oracle

FROM_TEXT = [
    *(name for name in m.PRIMITIVES),
    *("()", "(u8,)", "(f32, f32, bool, bool)", "&f32", "&mut [f32]", "&str", "&&mut u8"),
    *("*const u8", "*mut [i64]", "[f32; 4]", "[[u8; 0]; 300]", "&[(u8, usize); 70000]"),
    "((i8, i8), [(i8, i8); 2], &(i8, i8))",
]
FROM_THE_COMPILER = [
    *("Point", "Pair<f32, Pair<u8, f32>>", "Marker", "View<'_, f32, 3>", "Packed", "Aligned"),
    *("Wrapper", "Lanes", "Bits", "Code", "Word", "Open", "Nothing", "Guarded", "Größe"),
    *("r#mod::Inner", "Opaque", "core::option::Option<&Point>", "core::marker::PhantomData<u8>"),
    *("fn()", "fn(u8, f32) -> u8", "unsafe fn() -> !", 'extern "C" fn(i32)'),
    *('unsafe extern "C" fn(*const u8, ...) -> i32', 'extern "C-unwind" fn()'),
    *('extern "system" fn()', 'extern "sysv64-unwind" fn()', 'extern "win64" fn()'),
    *('extern "efiapi" fn()', "for<'a> fn(&'a u8) -> &'a u8"),
    "for<'a, 'b> fn(&'a u8, View<'b, u8, 1>)",
    "for<'a> fn(for<'b> fn(&'a u8, &'b u8))",
    *("dyn core::fmt::Debug", "&(dyn core::fmt::Debug + core::marker::Send)"),
    "dyn core::marker::Send + core::marker::Sync",
    "dyn Source<u8, Extra = bool, Item = f32>",
    "dyn for<'a> core::ops::Fn(&'a u8) -> f32",
]
SCALARS = {
    "256usize": "usize", "255u8": "u8", "-1i8": "i8", "-40000i32": "i32", "65000u16": "u16",
    "-170141183460469231731687303715884105728i128": "i128", "0xffff_0000_0001u64": "u64",
    "true": "bool", "false": "bool", "'a'": "char", "'\\n'": "char", "'\\u{1f980}'": "char",
}  # fmt: skip
AGGREGATES = {
    "Mode::Fastest": "Mode", "Mode::Tiled(4)": "Mode", "Mode::Shaped { tall: 9 }": "Mode",
    "Dims { tall: 2, padded: true }": "Dims", "[1, 2, 3]": "[u16; 3]", "(7, false)": "(u8, bool)",
    '"a\\"é"': "&'static str", "&[1, 2]": "&'static [u32]", "&5": "&'static u8",
}  # fmt: skip
# rustc prints these with a source position or a signature, so ours follow its symbol names.
VALUES = {
    "helper::<u8>": "p::helper::<u8>",
    "Pair::<u8, u16>": "p::Pair::{constructor#0}::<u8, u16>",
    "|x: u8| x": "p::go{}::{closure#0}",
    "{ let kept = 1u16; move |_: &u8| kept }": "p::go{}::{closure#0}",
    "async |x: u8| x": "p::go{}::{closure#0}",
    "async { 1u8 }": "p::go{}::{closure#0}",
    "#[coroutine] || { yield 1u8; }": "p::go{}::{closure#0}",
}
# rustc cannot yet make symbols for all of these, so it is not asked to print them.
EXPERIMENTAL = {
    "core::pattern_type!(u32 is 1..=9)": "(u32) is 1..=9",
    "core::pattern_type!(i8 is -9..=-1 | 1..=9)": "(i8) is (-9..=-1 | 1..=9)",
    "core::pattern_type!(*const u8 is !null)": "(*const u8) is !null",
    "unsafe<'a> &'a u8": "unsafe<'a> &'a u8",
}
# Where rustc's debugging output is not what one would write in Rust.
NOT_AS_PRINTED = {
    "for<'a> fn(for<'b> fn(&'a u8, &'b u8))": "for<'a> fn(for<'b> fn(&'a u8, &'b u8))",
    "&(dyn core::fmt::Debug + core::marker::Send)": "&(dyn core::fmt::Debug + core::marker::Send)",
    "&[1, 2]": "&[1, 2]",
    "255u8": "255",
    "-170141183460469231731687303715884105728i128": str(-(2**127)),
}
CONSTS = SCALARS | AGGREGATES
PROBES = [*FROM_TEXT, *FROM_THE_COMPILER, *CONSTS, *VALUES, *EXPERIMENTAL]


def _probe(number, text):
    if text in CONSTS:
        declared = f"pub fn c{number}<const MARKER: u64, const C: {CONSTS[text]}>() {{}}"
        return f"{declared} pub fn go{number}() {{ c{number}::<{marker(number)}, {{{text}}}>() }}"
    if text in VALUES:
        return f"pub fn go{number}() {{ val::<{marker(number)}, _>({text}) }}"
    gate = "#[cfg(not(printing))] " * (text in EXPERIMENTAL)
    return f"{gate}pub fn go{number}() {{ ty::<{marker(number)}, {text}>() }}"


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    items = Path(__file__).with_name("probe_items.rs").read_text()
    source = "\n".join([items, *map(_probe, range(len(PROBES)), PROBES)])
    return Crate.compile(find_oracle("rustc"), tmp_path_factory.mktemp("rmeta"), source)


def _argument(crate, text):
    return crate.decode(crate.offset_after(PROBES.index(text)), Decoder.arg)[0]


def _manifest(arguments):
    kernels = (m.Instance(m.DefId("p", f"::k{n}"), (arg,)) for n, arg in enumerate(arguments))
    return Manifest(tuple(named(kernel, Speller()) for kernel in kernels))


@pytest.mark.parametrize("text", PROBES)
def test_the_encoder_gives_back_the_bytes_of_rustc(crate, text):
    crate.assert_round_trip(crate.offset_after(PROBES.index(text)), Decoder.arg, Encoder.arg)


@pytest.mark.parametrize("text", [*FROM_TEXT, *SCALARS])
def test_text_means_to_us_what_it_means_to_rustc(crate, text):
    [instance] = instances(parse_kernels([f"p::k::<{text}>"]))
    assert instance.args == (_argument(crate, text),)


@pytest.mark.parametrize("text", [*FROM_TEXT, *FROM_THE_COMPILER, *CONSTS])
def test_arguments_are_spelled_as_rustc_prints_them(crate, text):
    # rustc prints the paths of this crate without its name, and others as they are exported.
    ours = Speller().arg(_argument(crate, text))
    ours = ours.replace("ops::function::", "ops::").removeprefix("p::")
    expected = NOT_AS_PRINTED.get(text) or crate.printed(PROBES.index(text))
    assert ours.replace(" p::", " ").replace("&p::", "&") == expected


@pytest.mark.parametrize(("text", "name"), (VALUES | EXPERIMENTAL).items())
def test_functions_closures_and_experimental_types_are_spelled(crate, text, name):
    assert Speller().arg(_argument(crate, text)) == name.replace("{}", str(PROBES.index(text)))


def test_definitions_say_what_the_source_says(crate):
    def definition(text):
        return _argument(crate, text).shape.definition

    across, down = definition("Point").variants[0].fields
    assert (across.name, across.visible_in) == ("across", None)
    assert (down.name, down.visible_in) == ("down", m.DefId("p", ""))
    risky, preset = definition("Guarded").variants[0].fields
    assert (risky.unsafe, risky.default, preset.unsafe) == (True, None, False)
    assert preset.default.path == "::Guarded::preset::{constant#0}"
    code = definition("Code")
    assert [variant.explicit is not None for variant in code.variants] == [True, False] * 2
    assert (code.repr.integer, definition("Word").repr.integer) == ("i16", "usize")
    assert (definition("Packed").repr.pack_log2, definition("Aligned").repr.align_log2) == (1, 6)
    forms = [each.constructor and each.constructor.form for each in definition("Open").variants]
    assert forms == [None, "tuple", "unit"]


def test_every_real_type_survives_a_manifest_and_its_dump(crate):
    manifest = _manifest(_argument(crate, text) for text in PROBES)
    data = encode_manifest(manifest)
    assert decode_manifest(data) == manifest
    assert through_dump(manifest, "yaml") == through_dump(manifest, "json") == manifest


def test_types_from_supplies_every_real_type_by_its_shown_name(crate):
    manifest = _manifest(_argument(crate, text) for text in PROBES)
    names = [kernel.name for kernel in manifest.kernels]
    assert parse_kernels(names, types_from=[manifest]) == manifest


@pytest.mark.parametrize(("offset", "repeat"), [(16255, "ff 7f"), (16256, "04 01")])
def test_a_short_type_gets_a_shorthand_only_early_in_the_file(tmp_path, offset, repeat):
    padding = 15000
    for _ in range(3):
        source = f"""#![no_std] pub mod m{"x" * padding} {{}}
            pub fn k<const A: u64, T, U>() {{}} pub fn go() {{ k::<{marker(0)}, f32, f32>() }}"""
        crate = Crate.compile(find_oracle("rustc"), tmp_path, source)
        start = crate.offset_after(0)
        if start + 1 == offset:
            break
        padding += offset - (start + 1)
    assert crate.data[offset - 1 : offset + 5].hex(" ") == f"01 04 01 01 {repeat}"
    crate.assert_round_trip(
        start,
        lambda decoder: [decoder.arg(), decoder.arg()],
        lambda encoder, args: list(map(encoder.arg, args)),
    )


def test_the_host_metadata_pass_of_rustc(tmp_path, cubectl):
    """The only test of a manifest that rustc wrote. It skips until a compiler has the pass."""
    rustc = find_oracle("rustc")
    flags = ["-Zunstable-options", "-Zoffload=HostMetadata=demo.manifest"]
    probe = run_rustc(rustc, tmp_path, *flags, "--print=sysroot")
    if probe.returncode and "offload" in probe.stderr:
        pytest.skip("this rustc has no -Zoffload=HostMetadata")
    source = Path(__file__).with_name("offload_demo.rs")
    flags += ["--crate-name=demo", "--edition=2024", "-Clto=fat", "--emit=metadata"]
    done = run_rustc(rustc, tmp_path, source, *flags)
    assert done.returncode == 0, done.stderr

    data = (tmp_path / "demo.manifest").read_bytes()
    manifest = decode_manifest(data)
    names = [kernel.name for kernel in manifest.kernels]
    assert set(names) == {
        "demo::fill",
        "demo::axpy::<f32>",
        "demo::axpy::<&[f32; 4]>",
        "demo::axpy::<demo::Point>",
        "demo::axpy::<fn(u8) -> u8>",
        "demo::tile::<256>",
    }
    assert encode_manifest(through_dump(manifest, "yaml")) == data
    assert encode_manifest(parse_kernels(names, types_from=[manifest])) == data
    assert cubectl("manifest", "check", "demo.manifest", "--crate", "demo").status == 0
