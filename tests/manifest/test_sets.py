"""Comparing, merging, selecting and checking."""

import pytest

from cubectl.manifest import (
    Difference,
    check_manifest,
    decode_manifest,
    diff_manifests,
    encode_manifest,
    merge_manifests,
    parse_kernels,
    select_kernels,
)
from tests.manifest.samples import file, item, join, kernel, of_type, point

KERNELS = parse_kernels(
    [
        "demo::axpy::<f32>",
        "demo::axpy::<f64>",
        "demo::tile::<256usize, 4u8>",
        "demo::copy::<&[f32; 4], *const u8>",
        "demo::copy::<&[f32; 4], &mut u8>",
        "demo::r#fn::<'*'>",
        "demo::fill",
    ]
)


def codes(manifest, **options):
    return [finding.code for finding in check_manifest(manifest, **options)]


def test_order_repeats_and_seeds_do_not_count():
    old = file(kernel("::a"), kernel("::k", join("01 0a", point("11"))))
    new = file(kernel("::k", join("01 0a", point("22"))), kernel("::a"), kernel("::a"))
    assert diff_manifests(decode_manifest(old), decode_manifest(new)) == Difference((), (), (), 2)


def test_each_kind_of_difference():
    old = parse_kernels(["d::a", "d::b", "d::t::<1u8>"])
    new = parse_kernels(["d::b", "d::c", "d::t::<1u32>"])
    assert diff_manifests(old, new) == Difference(("d::a",), ("d::c",), ("d::t::<1>",), 1)


def test_a_renamed_field_is_a_change():
    old, new = (decode_manifest(of_type(point(last_field=name))) for name in "yz")
    assert diff_manifests(old, new).changed == ("demo::k::<demo::Point>",)


def test_merging_moves_shorthands_and_keeps_the_first_seed():
    parts = [["d::a::<u8, u8>"], ["d::b::<f32, f32>", "d::a::<u8, u8>"]]
    merged = merge_manifests(decode_manifest(encode_manifest(parse_kernels(p))) for p in parts)
    assert encode_manifest(merged) == encode_manifest(parse_kernels([parts[0][0], parts[1][0]]))
    merged = merge_manifests(decode_manifest(of_type(point(seed))) for seed in ("11", "22"))
    assert encode_manifest(merged) == of_type(point("11"))


@pytest.mark.parametrize(
    ("pattern", "positions"),
    [
        ("demo::axpy::<f32>", [0]),
        (" demo::axpy< f32, >", [0]),
        ("demo::axpy", [0, 1]),
        ("demo::axpy::*", [0, 1]),
        ("demo::axpy*", [0, 1]),
        ("*<f??>", [0, 1]),
        ("*f32*", [0, 3, 4]),
        ("*32*", [0, 3, 4]),
        ("axpy", []),
        ("demo::tile::<256, 4>", [2]),
        ("demo::tile::<0x100usize, 4>", [2]),
        ("demo::tile::<256u32, 4>", []),
        ("demo::tile::<256usize, *>", [2]),
        ("*[f32; 4]*", [3, 4]),
        ("demo::copy::<&'static [f32; 4usize], *const u8>", [3]),
        ("demo::copy::<*, *mut u8>", []),
        ("demo::fn::<'*'>", [5]),
        ("demo::fill::<f32>", []),
        ("*a" * 40 + "b", []),
        ("", []),
    ],
)
def test_patterns(pattern, positions):
    assert select_kernels(KERNELS, [pattern]).kernels == tuple(
        KERNELS.kernels[p] for p in positions
    )
    assert codes(KERNELS, require=[pattern]) == ([] if positions else ["missing"])


def test_exclusion_wins():
    kept = select_kernels(KERNELS, ["*axpy*", "*fill"], ["*f64*"])
    assert [each.name for each in kept.kernels] == ["demo::axpy::<f32>", "demo::fill"]


def test_an_empty_manifest_fails_with_its_usual_cause():
    [finding] = check_manifest(decode_manifest(file()))
    assert finding.code == "empty"
    assert "RUSTFLAGS" in finding.fix


def test_kernels_of_other_crates_are_reported_by_crate():
    manifest = parse_kernels(["my_app::k", *(f"dep::k{n}" for n in range(5))])
    [finding] = check_manifest(manifest, crate="my-app")
    assert finding.message == (
        "rustc will drop 5 kernels of crate dep when it compiles my_app: "
        "dep::k0, dep::k1, dep::k2 and 2 more"
    )
    assert codes(manifest) == []


def test_a_missing_kernel_names_what_is_near():
    other_type, typo = check_manifest(KERNELS, require=["demo::tile::<256u32, 4>", "demo::axpi"])
    assert other_type.message.endswith("the manifest has demo::tile::<256usize, 4u8>")
    assert typo.fix.startswith("did you mean demo::axpy?")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (kernel(""), "crate root"),
        (kernel("fill"), "does not start with ::"),
        (kernel("::r#fn"), "without r#"),
        (kernel("::k<f32>"), "is not like"),
        (kernel("::k#0"), "is not like"),
        (kernel("::{impl}::k"), "is not like"),
        (kernel("::k::"), "is not like"),
        (kernel("::line\nbreak"), "is not like"),
        (kernel("::k", crate="my-app"), "not the name of a crate"),
        (kernel("::main::{closure#0}"), "not this closure"),
        (kernel("::k", join("01 0a 11", item("::main::{closure#0}"), "00")), "not this closure"),
        (kernel("::k", join("01 0d", item("::S::{constructor#0}"), "00 00")), "constructor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_paths_that_rustc_cannot_resolve(entry, words):
    [finding] = check_manifest(decode_manifest(file(entry, entry)))
    assert finding.code == "unresolvable"
    assert words in finding.message
    assert "\n" not in finding.message


@pytest.mark.parametrize(
    "entry",
    [
        kernel("::{impl#0}::run"),
        kernel("::größe#1"),
        kernel("::main::{closure#0}::inner"),
        kernel("::k", join("01", point())),
        kernel("::k", join("01 11", item("::f::{closure#0}", "dependency"), "00")),
    ],
    ids=lambda _: "",
)
def test_paths_that_rustc_resolves(entry):
    assert codes(decode_manifest(file(entry)), crate="demo") == []
