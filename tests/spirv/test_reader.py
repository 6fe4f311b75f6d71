import hashlib
import re
import struct

import pytest

from cubectl import spirv
from cubectl.errors import InputError
from cubectl.spirv import constants, grammar
from cubectl.spirv.disassembly import disassemble
from cubectl.spirv.text import numbered_lines
from tests.spirv import opcode_table
from tests.spirv.support import (
    DATA,
    assemble,
    big_endian,
    kernel,
    listing,
    oracle_stacks,
    recorded,
    stacks,
    tool,
    validation_error,
)
from tests.support import ROOT, missing

ADD = [
    ("add", "src/math.rs", 2, 5),
    ("twice", "src/math.rs", 5, None),
    ("scale", "src/kernel.rs", 2, None),
]


def refusal(data):
    with pytest.raises(InputError) as caught:
        spirv.parse_module(data, "k.spv")
    return caught.value


def test_inline_stacks_and_coverage():
    assert validation_error(kernel()) is None
    module = spirv.parse_module(kernel())
    assert stacks(kernel())[0] == ADD
    assert stacks(kernel()) == oracle_stacks(kernel())
    assert (module.coverage.eligible, module.coverage.line, module.coverage.scope) == (9, 1, 1)
    assert [function.name for function in module.functions] == ["scale", "twice", "add"]
    assert module.producer == "handmade"


def test_either_byte_order():
    little, big = spirv.parse_module(kernel()), spirv.parse_module(big_endian(kernel()))
    assert big.sources == little.sources
    assert stacks(big_endian(kernel())) == stacks(kernel())


def test_nothing_flows_into_the_next_block():
    data = kernel(("%s4 =", ";"), ("%l4 =", ";"))
    assert stacks(data)[6:8] == [[], []]
    assert spirv.parse_module(data).coverage.line == 7 / 9


def test_debug_line_wins_over_op_line_until_it_ends():
    data = kernel(
        ("%20 = OpIAdd", "OpLine %k_path 6 1\n%20 = OpIAdd"),
        ("%22 =", "%no = OpExtInst %void %dbg DebugNoLine\n%22 ="),
    )
    assert stacks(data)[0] == ADD
    assert stacks(data)[3] == [("scale", "src/kernel.rs", 6, 1)]


def test_line_zero_is_no_line():
    data = kernel(("DebugLine %k %u4 %u4", "DebugLine %k %u0 %u0"))
    assert stacks(data)[6] == [("scale", "src/kernel.rs", None, None)]


def test_forward_references():
    call = "%in_scale = OpExtInst %void %dbg DebugInlinedAt %u2 %scale"
    data = kernel(
        (call, ""),
        (";globals", call),
        ("%in_twice = OpExtInst", "%in_twice = OpExtInstWithForwardRefsKHR"),
        ("%dbg =", 'OpExtension "SPV_KHR_relaxed_extended_instruction"\n%dbg ='),
    )
    assert stacks(data)[0] == ADD
    assert b"relaxed" not in spirv.strip(spirv.parse_module(data))


def test_later_versions_and_a_second_import():
    data = kernel(
        (
            "OpMemoryModel",
            '%dbg2 = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"\nOpMemoryModel',
        ),
        ("%s1 = OpExtInst %void %dbg", "%s1 = OpExtInst %void %dbg2"),
    ).replace(b"DebugInfo.100", b"DebugInfo.101", 1)
    assert stacks(data)[0] == ADD
    assert b"DebugInfo" not in spirv.strip(spirv.parse_module(data))


def test_unknown_instructions_are_counted_and_kept():
    unknown = struct.pack("<3I", 3 << 16 | 0xFFF0, 7, 8)
    data = kernel(("OpBranch %13", "!0x0003FFF0 !7 !8\nOpBranch %13"))
    module = spirv.parse_module(data)
    assert module.coverage.eligible == 10
    assert unknown in spirv.strip(module)
    assert unknown in spirv.emit(module).data


def test_continued_text_is_joined_before_it_is_decoded(long_source):
    text, modules = long_source
    for data in modules:
        (source,) = spirv.parse_module(data).sources
        assert source.text == text
        assert source.md5 == hashlib.md5(text).hexdigest()


def test_public_samples_all_open(samples):
    modules = {name: spirv.parse_module(data) for name, data in samples.items()}
    assert len(modules) == 26
    opencl = "translator-DebugInfoTypeVector.spvasm"
    assert modules[opencl].formats == ("OpenCL.DebugInfo.100", "OpLine")
    assert stacks(samples[opencl]) == oracle_stacks(samples[opencl])
    assert modules["cross-debug-printf.asm.vk.nocompat.vert"].printf_formats == ("Foo %f %f",)
    assert len(modules["reflect-multi_entrypoint.spv"].entry_points) == 2


def test_disassembly_agrees_with_spirv_dis(glslang_outputs):
    data = glslang_outputs["plain"]
    module = spirv.parse_module(data)
    for start, (result, opcode, operands) in zip(module.binary.starts, listing(data), strict=True):
        ours = disassemble(module, start)
        assert ours.startswith(f"{result} = {opcode}" if result else opcode)
        if all(operand.startswith("%") for operand in operands):
            assert ours.endswith(" ".join([opcode, *operands]))


def test_the_opcode_table_is_the_khronos_grammar():
    if not opcode_table.GRAMMAR.exists():
        missing("spirv-headers (see `make oracles`)")
    assert (ROOT / "cubectl/spirv/opcodes.txt").read_text() == opcode_table.table()


def test_opcode_constants_have_their_names():
    for name, opcode in vars(constants).items():
        if name.startswith("OP_"):
            assert grammar.opcode_name(opcode).upper() == name.replace("_", "")


def test_the_swapped_calls_of_cubecl_0_10_read_like_those_of_0_5():
    def calls(release):
        found = stacks(recorded(release, "gelu")[0].read_bytes())
        # The first call's line is that of the code before it, which differs between the two.
        return {tuple(stack) for stack in found if len(stack) > 1 and stack[0][0] != "square"}

    assert "DebugInlinedAt" in validation_error(recorded("0.10", "gelu")[0].read_bytes())
    assert calls("0.10") == calls("0.5") != set()


def test_a_call_line_that_equals_a_function_id_is_not_taken_for_swapped():
    text = (
        (DATA / "kernel.spvasm")
        .read_text()
        .replace("%u2 = OpConstant %uint 2", "%u2 = OpConstant %uint 2\n%u70 = OpConstant %uint 70")
    )
    text = re.sub(r"%scale\b", "%70", re.sub(r"DebugInlinedAt %u\d", "DebugInlinedAt %u70", text))
    assert [frame[::2] for frame in stacks(assemble(text))[0]] == [
        ("add", 2),
        ("twice", 70),
        ("scale", 70),
    ]


def test_empty_text_is_no_text():
    assert {s.md5 for s in spirv.read_sources(recorded("0.5", "gelu")[0])} == {None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"a\r\nb\rc\x0cd\n", {1: b"a", 2: b"b", 3: b"c\x0cd"}),
        (b"// OpModuleProcessed client\n#line 1\na\n", {1: b"a"}),
        (b'a\n#line 1 "other.h"\nb\n#line 9 "k.comp"\nc', {1: b"a", 9: b"c"}),
    ],
)
def test_line_numbers(text, expected):
    assert numbered_lines(text, "k.comp") == expected


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "empty"),
        (b"\x7fELF" + bytes(40), "not a SPIR-V module"),
        ((DATA / "kernel.spvasm").read_bytes(), "assembly text"),
        (b"\x03\x02\x23\x07\0\0", "the header needs 20 bytes"),
    ],
    ids=["empty", "elf", "assembly", "header"],
)
def test_other_kinds_of_file(data, problem):
    assert problem in str(refusal(data))


def test_every_truncation_is_refused_with_an_offset():
    data = kernel()
    for length in range(len(data)):
        assert refusal(data[:length]).offset <= length


def test_zero_word_count():
    data = kernel()
    error = refusal(data[:28] + bytes(4) + data[28:])
    assert str(error) == "k.spv: offset 0x1c: instruction has a word count of 0"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("DebugScope %add", "DebugScope %900", "%900 should be a scope, and is not defined"),
        ("%add %in_twice", "%add %900", "%900 should be a DebugInlinedAt"),
        ("DebugLine %m %u2", "DebugLine %900 %u2", "%900 should be a DebugSource"),
        ("DebugLine %m %u2", "DebugLine %m %900", "%900 should be an integer constant"),
        ("DebugSource %k_path", "DebugSource %900", "%900 should be a string"),
        ("Definition %scale", "Definition %900", "%900 should be a DebugFunction"),
        ("%23 =", "OpLine %900 1 1\n%23 =", "%900 should be a string"),
    ],
)
def test_dangling_ids_have_the_offset_that_spirv_dis_gives(old, new, problem):
    data = kernel((old, new))
    text = tool("spirv-dis", "--raw-id", "--offsets", "-", stdin=data).decode()
    error = refusal(data)
    assert problem in error.problem
    assert error.offset == int(re.search(r"%900.*?; (0x\w+)", text)[1], 16)


def test_cycles():
    assert "inline cycle" in refusal(kernel(("%u2 %scale", "%u2 %scale %in_twice"))).problem
    block = "%block = OpExtInst %void %dbg DebugLexicalBlock %k %u1 %u1 %block"
    data = kernel((";globals", block), ("DebugScope %add", "DebugScope %block"))
    assert "encloses itself" in refusal(data).problem


def test_the_limit_on_inline_depth():
    def nested(frames):
        calls = [
            f"%c{n} = OpExtInst %void %dbg DebugInlinedAt %u5 %twice %c{n - 1}"
            for n in range(1, frames - 1)
        ]
        text = "\n".join(calls).replace("%c0", "%in_scale")
        return kernel((";globals", text), ("%add %in_twice", f"%add %c{frames - 2}"))

    module = spirv.parse_module(nested(1024))
    assert len(stacks(spirv.emit(module).data)[0]) == 1024
    assert max(node.depth for node in spirv.inline_tree([module])) == 1023
    assert "deeper than 1,024" in refusal(nested(1025)).problem
