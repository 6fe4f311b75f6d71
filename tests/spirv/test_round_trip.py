"""emit(strip(M), dump(M)) keeps ids and stacks, judged by spirv-dis and spirv-val."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubectl import spirv
from cubectl.spirv.debug_map import DebugMap, MapFrame, MapFunction, MapRange, MapSource
from tests.spirv.support import (
    RELEASES,
    big_endian,
    function_code,
    kernel,
    oracle_stacks,
    program,
    recorded,
    stacks,
    validation_error,
)


def through_a_file(debug_map, syntax):
    path = Path(f"map.{syntax}")
    path.write_bytes(spirv.format_map(debug_map, syntax).encode())
    return spirv.read_map(path)


def round_trip(data, syntax="yaml"):
    module = spirv.parse_module(data)
    stripped = spirv.parse_module(spirv.strip(module))
    return spirv.emit(stripped, through_a_file(spirv.dump(module), syntax)).data


def check_law(data, expected_stacks):
    module = spirv.parse_module(data)
    stripped, again = spirv.strip(module), round_trip(data)
    assert validation_error(stripped) is None
    assert validation_error(again) is None
    assert oracle_stacks(again) == stacks(again) == stacks(data) == expected_stacks
    assert function_code(again) == function_code(stripped) == function_code(data)
    assert [item for item in program(again) if item in program(stripped)] == program(stripped)
    assert set(spirv.parse_module(again).sources) == set(module.sources)
    assert spirv.strip(spirv.parse_module(again)) == stripped
    assert round_trip(data, "json") == again


def test_public_samples(samples):
    valid = [data for data in samples.values() if validation_error(data) is None]
    assert len(valid) >= 17
    for data in valid:
        check_law(data, oracle_stacks(data))


def test_samples_that_spirv_val_rejects_keep_their_stacks_too(samples):
    for data in samples.values():
        assert stacks(round_trip(data)) == stacks(data)


def test_glslang_and_spirv_opt_output(glslang_outputs):
    assert max(map(len, stacks(glslang_outputs["inlined"]))) == 3
    for data in glslang_outputs.values():
        check_law(data, oracle_stacks(data))


def test_continued_text(long_source):
    for data in long_source[1]:
        check_law(data, oracle_stacks(data))


@pytest.mark.parametrize("release", RELEASES)
def test_cubecl_dumps(release):
    for path in recorded(release):
        data = path.read_bytes()
        # spirv-val rejects the swapped calls of 0.10, and they mean nothing to the oracle.
        check_law(data, stacks(data) if validation_error(data) else oracle_stacks(data))


def test_byte_order_is_kept():
    assert round_trip(big_endian(kernel())) == big_endian(round_trip(kernel()))


def test_a_call_from_an_included_file_keeps_that_file():
    data = kernel(
        (
            "%in_scale = OpExtInst %void %dbg DebugInlinedAt %u2 %scale",
            "%block = OpExtInst %void %dbg DebugLexicalBlock %m %u1 %u0 %scale\n"
            "%in_scale = OpExtInst %void %dbg DebugInlinedAt %u2 %block",
        )
    )
    assert stacks(data)[0][-1] == ("scale", "src/math.rs", 2, None)
    check_law(data, oracle_stacks(data))


def test_lines_beyond_the_text_survive_where_spirv_val_allowed_them():
    data = kernel(
        ("%l4 = OpExtInst %void %dbg DebugLine %k %u4 %u4 %u0 %u0", "OpLine %k_path 500 1"),
        ("DebugInlinedAt %u5", "DebugInlinedAt %u99"),
    )
    assert validation_error(data) is None
    check_law(data, oracle_stacks(data))


def test_text_that_is_not_utf8():
    data = kernel(("a + b", "a + b // \udce9"))
    assert b"\xe9" in spirv.parse_module(round_trip(data)).source_at["src/math.rs"].text


_texts = st.lists(st.integers(1, 0xD7FF) | st.integers(0xE000, 0x10FFFF)).map(
    lambda points: "".join(map(chr, points))
)
_awkward = st.text(" \t\n\r#:-|'\"\\a1\x85\u2028\ufeff{},%~") | st.sampled_from(["null", "1+1"])


@given(_texts | _awkward, _texts | _awkward, st.sampled_from(["yaml", "json"]))
def test_any_text_survives_a_map_file(name, text, syntax):
    debug_map = DebugMap(
        producer=name,
        sources=(MapSource(name, text), MapSource("next")),
        functions=(MapFunction(name, name),),
        names={7: name},
        ranges=(MapRange("7+1", (MapFrame(name, line=1),)),),
    )
    assert through_a_file(debug_map, syntax) == debug_map


_frames = st.builds(
    MapFrame,
    function=st.sampled_from(["f", "g", None]),
    path=st.sampled_from(["a.rs", "b.rs"]),
    line=st.none() | st.integers(1, 3),
)
_places = st.sampled_from(["20", "21", "21+1", "22", "23", "23+1", "24+1"])


@settings(max_examples=30)
@given(st.dictionaries(_places, st.lists(_frames, min_size=1, max_size=3).map(tuple)))
def test_any_stacks_are_emitted_as_written(chosen):
    debug_map = DebugMap(
        functions=(MapFunction("f", "a.rs", 1), MapFunction("g", "b.rs", 1)),
        ranges=tuple(MapRange(place, stack) for place, stack in chosen.items()),
    )
    data = spirv.emit(spirv.parse_module(kernel()), debug_map).data
    assert validation_error(data) is None
    places = ["20", "21", "21+1", "22", "22+1", "22+2", "23", "23+1", "24+1"]
    for place, stack in zip(places, oracle_stacks(data), strict=True):
        wanted = [(frame.function, frame.path, frame.line) for frame in chosen.get(place, ())]
        says_nothing = len(wanted) == 1 and wanted[0][::2] == (None, None)
        assert [frame[:3] for frame in stack] == ([] if says_nothing else wanted)
