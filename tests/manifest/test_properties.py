import random
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl.errors import InputError
from cubectl.manifest import (
    Manifest,
    check_manifest,
    decode_manifest,
    diff_manifests,
    encode_manifest,
    merge_manifests,
    parse_kernels,
)
from cubectl.manifest import model as m
from cubectl.manifest.annotation import annotate
from cubectl.manifest.kernels import named
from cubectl.manifest.layouts import MANIFEST_LAYOUT
from cubectl.manifest.spelling import Speller
from tests.manifest.samples import END, through_dump

SAMPLE = decode_manifest(Path(__file__).with_name("version-1.manifest").read_bytes())


def few(strategy):
    return st.lists(strategy, max_size=3).map(tuple)


def maybe(strategy):
    return st.none() | strategy


small, byte, flag = st.integers(0, 2), st.integers(0, 255), st.booleans()
words = st.sampled_from(["demo", "fn", "null", "f32", "é", "", "0", "r#1"]) | st.text(max_size=4)
paths = few(words | st.just("{impl#0}")).map(lambda parts: "".join(f"::{p}" for p in parts))
ids = st.builds(m.DefId, words, paths | words)
regions = st.just(m.ERASED) | st.builds(m.Bound, small, small)
fields = st.builds(m.FieldDef, ids, words, maybe(ids), maybe(ids), flag, maybe(ids))
constructors = st.builds(m.Constructor, st.sampled_from(["tuple", "unit"]), ids)
variants = st.builds(m.Variant, ids, words, maybe(constructors), maybe(ids), fields=few(fields))
reprs = st.builds(
    m.Repr,
    st.binary(min_size=8, max_size=8).map(bytes.hex),
    maybe(st.sampled_from(["u8", "isize", "i128"])),
    maybe(byte),
    maybe(byte),
    byte,
    maybe(byte | st.just("container")),
)
definitions = st.builds(m.AdtDef, ids, few(variants), st.integers(0, 2**16 - 1), reprs)


def consts_of(types):
    scalars = st.builds(
        lambda ty, data: m.Scalar(ty, len(data), int.from_bytes(data)),
        types,
        st.binary(min_size=1, max_size=16),
    )
    return scalars | st.builds(m.Aggregate, types, few(scalars))


def args_of(types):
    return few(types | consts_of(types) | regions)


def composites_of(types):
    consts, args = consts_of(types), args_of(types)
    patterns = st.builds(m.Range, consts, consts) | st.just(m.NotNull())
    bounds = st.one_of(
        st.builds(m.Trait, ids, args, small),
        st.builds(m.Binding, ids, types | consts, args, small),
        st.builds(m.AutoTrait, ids, small),
    )
    abis = st.sampled_from(MANIFEST_LAYOUT.abis)
    closures = st.sampled_from(["closure", "async_closure", "coroutine", "coroutine_witness"])
    return st.one_of(
        st.builds(m.Adt, definitions, args),
        st.builds(m.ExternType, ids),
        st.builds(m.Array, types, consts),
        st.builds(m.Slice, types),
        st.builds(m.Pointer, types, flag),
        st.builds(m.Reference, types, flag, regions),
        st.builds(m.Tuple, few(types)),
        st.builds(m.FnItem, ids, args, small),
        st.builds(m.FnPointer, few(types), types, small, abis, flag, flag, maybe(small)),
        st.builds(m.UnsafeBinder, types, small),
        st.builds(m.Dyn, few(bounds), regions),
        st.builds(m.Closure, ids, args, closures),
        st.builds(m.PatternType, types, patterns | st.builds(m.Or, few(patterns))),
    ).map(m.intern)


primitives = st.sampled_from(list(m.PRIMITIVES.values()))
shallow_types = primitives | composites_of(primitives)
manifests = few(st.builds(m.Instance, ids, args_of(composites_of(shallow_types)))).map(
    lambda instances: Manifest(tuple(named(each, Speller()) for each in instances))
)
type_texts = st.recursive(
    st.sampled_from(list(m.PRIMITIVES)),
    lambda inner: st.one_of(
        st.builds(str.format, st.sampled_from(["&{}", "&mut {}", "*const {}", "[{}]"]), inner),
        st.builds("[{}; {}]".format, inner, st.integers(0, 2**64 - 1)),
        st.builds("({}, {})".format, inner, inner),
    ),
    max_leaves=8,
)


def assert_everything_agrees(manifest):
    data = encode_manifest(manifest)
    assert decode_manifest(data) == manifest
    assert through_dump(manifest, "yaml") == through_dump(manifest, "json") == manifest
    assert b"".join(run.data for run in annotate(data, "")) == data
    assert diff_manifests(manifest, merge_manifests([manifest, manifest])).same
    findings = check_manifest(manifest, require=[kernel.name for kernel in manifest.kernels])
    assert "missing" not in [finding.code for finding in findings]


@settings(max_examples=150)
@given(manifests)
def test_any_manifest_survives_bytes_and_documents(manifest):
    assert_everything_agrees(manifest)


@given(st.lists(type_texts, min_size=1, max_size=4))
def test_written_text_is_shown_as_it_was_typed(texts):
    names = [f"demo::k::<{text}>" for text in texts]
    manifest = decode_manifest(encode_manifest(parse_kernels(names)))
    assert [kernel.name for kernel in manifest.kernels] == names


def mutated(original, alphabet, generator):
    edited = list(original)
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(edited) + 1)
        inserted = generator.choices(alphabet, k=generator.randint(0, 1) or generator.randint(0, 2))
        edited[start : start + generator.randint(0, 1)] = inserted
    return edited


@pytest.mark.parametrize(("rounds", "seed"), [(3000, 0)])
def test_damaged_bytes_are_refused_or_understood(rounds, seed):
    generator = random.Random(seed)
    alphabet = [*range(0x18)] * 8 + [*range(256)]
    understood = 0
    for _ in range(rounds):
        data = encode_manifest(Manifest(tuple(generator.sample(SAMPLE.kernels, 2))))
        damaged = bytes(mutated(data.removesuffix(END), alphabet, generator)) + END
        try:
            manifest = decode_manifest(damaged)
        except InputError as error:
            offset = error.offset
        else:
            assert_everything_agrees(manifest)
            understood, offset = understood + 1, 0
        assert 0 <= offset <= len(damaged)
    assert 0 < understood < rounds


@pytest.mark.parametrize(("rounds", "seed"), [(600, 0)])
def test_mistyped_names_are_refused_or_written(rounds, seed):
    generator = random.Random(seed)
    alphabet = [*"<>()[]{}&*!,;:'\"#$-+= 0aé\\\n", "::", "mut ", "fn", "dyn ", "u8", "r#"]
    written = 0
    for _ in range(rounds):
        supplier = Manifest((generator.choice(SAMPLE.kernels),))
        text = "".join(mutated(supplier.kernels[0].name, alphabet, generator))
        with suppress(InputError):
            manifest = parse_kernels([text], types_from=[supplier])
            written += 1
            assert through_dump(manifest, "json") == manifest
    assert 0 < written < rounds
