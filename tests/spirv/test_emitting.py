from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubectl import spirv
from cubectl.errors import InputError
from cubectl.spirv.debug_map import DebugMap, MapPrintf, MapSource
from cubectl.spirv.text import split_text
from tests.spirv.support import (
    DATA,
    function_code,
    kernel,
    listing,
    oracle_stacks,
    validation_error,
)


def bare():
    return spirv.parse_module(spirv.strip(spirv.parse_module(kernel())))


def emitted(module, debug_map=None, **options):
    data = spirv.emit(module, debug_map, **options).data
    assert validation_error(data) is None
    return data


def errors(data):
    return [f for f in spirv.lint_module(spirv.parse_module(data)) if f.severity == "error"]


def test_a_version_1_map():
    data = emitted(bare(), spirv.read_map(DATA / "map-v1.yaml"))
    inlined = [("twice", "src/math.rs", 5, 5), ("scale", "src/kernel.rs", 2, None)]
    assert oracle_stacks(data) == [inlined] * 3 + [[("scale", "src/kernel.rs", 3, 5)]] * 7
    assert (None, "OpName", ["%21", "doubled"]) in listing(data)
    code = function_code(data)
    after = code[[result for result, *_ in code].index("%23") + 1]
    assert (after[1], after[2][-2:]) == ("OpExtInst", ["%21", "%23"])
    assert spirv.parse_module(data).printf_formats == ("x=%d squared=%d\n",)
    assert spirv.lint_module(spirv.parse_module(data)) == ()


def test_the_shape_of_the_records():
    instructions = listing(emitted(spirv.parse_module(kernel())))
    opcodes = Counter(opcode for _, opcode, _ in instructions)
    assert {name: count for name, count in opcodes.items() if name.startswith("Debug")} == {
        "DebugSource": 2,
        "DebugCompilationUnit": 2,
        "DebugTypeFunction": 1,
        "DebugFunction": 3,
        "DebugEntryPoint": 1,
        "DebugInlinedAt": 2,
        "DebugFunctionDefinition": 1,
        "DebugScope": 5,
        "DebugLine": 5,
    }
    values = {result: operands[-1] for result, _, operands in instructions if operands}
    version, dwarf, _, language = next(i[2] for i in instructions if i[1] == "DebugCompilationUnit")
    assert [values[version], values[dwarf], values[language]] == ["1", "5", "13"]


def test_the_order_of_declarations_does_not_matter():
    debug_map = spirv.dump(spirv.parse_module(kernel()))
    turned = replace(
        debug_map, sources=debug_map.sources[::-1], functions=debug_map.functions[::-1]
    )
    assert emitted(bare(), turned) == emitted(bare(), debug_map)


def test_the_empty_map_adds_nothing():
    assert emitted(bare(), DebugMap()) == emitted(bare(), spirv.dump(bare())) == bare().binary.data


def test_a_stand_in_source_is_named_after_the_kernel():
    data = emitted(bare())
    assert oracle_stacks(data) == [[("scale_f32", "scale_f32", 1, 0)]] * 9
    assert spirv.lint_module(spirv.parse_module(data)) == ()


def test_op_line_is_upgraded_to_scopes(glslang_outputs):
    before = glslang_outputs["op-line"]
    data = emitted(spirv.parse_module(before))
    for old, (new,) in zip(oracle_stacks(before), oracle_stacks(data), strict=True):
        assert new[1:] == old[0][1:] if old else new[2] is None
    assert {stack[0][0] for stack in oracle_stacks(data)} == {"main", "mix_up(u1;", "square(u1;"}
    assert "OpLine" not in [opcode for _, opcode, _ in listing(data)]
    assert errors(data) == []


@pytest.mark.parametrize("style", ["non-semantic", "op-line"])
def test_every_valid_sample_takes_either_style(samples, style):
    for data in samples.values():
        if validation_error(data) is None:
            after = emitted(spirv.parse_module(data), style=style)
            assert function_code(after) == function_code(data)
            assert errors(after) == []


def test_the_op_line_style_keeps_the_innermost_line():
    data = emitted(spirv.parse_module(kernel()), style="op-line")
    assert b"NonSemantic" not in data
    assert oracle_stacks(data) == [[(None, *s[0][1:])] for s in oracle_stacks(kernel())]
    assert spirv.parse_module(data).sources == spirv.parse_module(kernel()).sources


def test_text_can_be_left_out():
    data = emitted(spirv.parse_module(kernel()), with_text=False)
    assert [len(i[2]) for i in listing(data) if i[1] == "DebugSource"] == [1, 1]


@pytest.mark.parametrize("style", ["non-semantic", "op-line"])
@pytest.mark.parametrize(
    "text", ["𝄞" * 140_000, "let größe = 1;\r\n" * 30_000], ids=["one", "many"]
)
def test_long_text_is_split_between_characters(style, text):
    data = emitted(bare(), DebugMap(sources=(MapSource("k.rs", text),)), style=style)
    module = spirv.parse_module(data)
    assert module.sources[0].text == text.encode()
    assert [finding.code for finding in spirv.lint_module(module)] == ["no-debug-info"]


@given(st.text("a€𝄞\r\n"), st.integers(6, 12))
def test_pieces_are_whole_characters_and_whole_line_ends(text, size):
    pieces = list(split_text(text.encode(), size))
    assert "".join(piece.decode() for piece in pieces) == text
    assert max(map(len, pieces)) <= size
    assert sum(piece.count(b"\r\n") for piece in pieces) == text.count("\r\n")


def test_one_function_with_two_bodies_gets_a_record_for_each(glslang_outputs):
    module = spirv.parse_module(glslang_outputs["plain"])
    ranges = ", ".join(f"{{first: {body.id}, stack: [{{function: f}}]}}" for body in module.bodies)
    Path("m.yaml").write_text(f"functions: [{{name: f, path: k.rs}}]\nranges: [{ranges}]")
    data = emitted(module, spirv.read_map(Path("m.yaml")))
    assert [opcode for _, opcode, _ in listing(data)].count("DebugFunction") == 3
    assert errors(data) == []


def test_found_files_are_embedded_only_if_they_fit():
    module = spirv.parse_module(kernel())
    right = {source.path: source.text for source in module.sources}
    with_md5 = spirv.dump(module, with_text=False)
    assert emitted(bare(), with_md5, files=right) == emitted(bare(), spirv.dump(module))
    edited = right | {"src/math.rs": b"shorter\n"}
    for debug_map, reason in (
        (with_md5, "another MD5"),
        (replace(with_md5, sources=()), "changed"),
    ):
        result = spirv.emit(bare(), debug_map, files=edited)
        assert reason in result.notes[0]
        assert [bool(s.text) for s in spirv.parse_module(result.data).sources] == [True, False]


def test_printf_is_accepted_only_where_spirv_val_accepts_it():
    accepted = set()
    for after in ["1", "11", "20", "22", "22+1", "22+2", "12", "23", "13", "24", "24+1"]:
        for argument in [1, 10, 11, 21, 23, 24]:
            try:
                emitted(bare(), DebugMap(printf=(MapPrintf(after, "%d%%", (argument,)),)))
            except InputError:
                continue
            accepted.add((after, argument))
    assert accepted == {
        *((after, 21) for after in ["22", "12", "23", "13", "24"]),
        ("23", 23),
        ("13", 24),
        ("24", 24),
    }
