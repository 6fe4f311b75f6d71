import re

import pytest

from cubectl import spirv
from cubectl.spirv.lint import RULES, lint_bytes
from tests.spirv.support import kernel, recorded, tool, validation_error

EXT = "OpExtInst %void %dbg"
DEFINITION = f"%definition = {EXT} DebugFunctionDefinition %scale %1"
SCOPE = f"%bad = {EXT} DebugScope %scale"
BASIC = f"%basic = {EXT} DebugTypeBasic %add_name %u4 %u4 %u0"
LOCAL = f"%local = {EXT} DebugLocalVariable %add_name %basic %k"
TYPEDEF = f"%alias = {EXT} DebugTypedef %add_name %basic %k"
CYCLE = [
    ("%in_scale = OpExtInst", "%in_scale = OpExtInstWithForwardRefsKHR"),
    ("%u2 %scale", "%u2 %scale %in_twice"),
    ("%dbg =", 'OpExtension "SPV_KHR_relaxed_extended_instruction"\n%dbg ='),
]
SECOND_BODY = f"""OpFunctionEnd
%2 = OpFunction %void None %fn
%30 = OpLabel
%again = {EXT} DebugFunctionDefinition %scale %2
{SCOPE}
%l9 = {EXT} DebugLine %k %u1 %u1 %u1 %u1
OpReturn
OpFunctionEnd"""

# Faults that spirv-val accepts.
MISSED = [
    ("no-line", [("%l4 =", ";")]),
    ("no-line no-scope", [("%l4 =", ";"), ("%s4 =", ";")]),
    ("line-without-scope", [("%s4 =", ";")]),
    ("outside-block", [("%12 = OpLabel", f"{SCOPE}\n%12 = OpLabel")]),
    ("foreign-scope", [("%twice %in_scale\n%l2", "%twice\n%l2")]),
    ("unrooted-chain", [("%u5 %twice %in_scale", "%u5 %twice")]),
    ("inline-cycle", CYCLE),
    (
        "self-inlined",
        [(f"%s4 = {EXT} DebugScope %scale", f"%s4 = {EXT} DebugScope %scale %in_scale")],
    ),
    ("call-line-outside-caller", [("InlinedAt %u5", "InlinedAt %u2")]),
    ("line-outside-function", [("DebugLine %k %u4 %u4", "DebugLine %m %u4 %u4")]),
    ("line-outside-function", [("DebugLine %m %u2 %u2", "DebugLine %m %u5 %u5")]),
    ("past-text", [("InlinedAt %u5", "InlinedAt %u99")]),
    ("past-text", [("%23 =", "OpLine %k_path 7 1\n%23 =")]),
    ("past-text", [("%add_name %u0 %u1", "%add_name %u0 %u99")]),
    ("missing-definition", [(DEFINITION, "")]),
    ("duplicate-definition", [("%s1 =", f"%d = {EXT} DebugFunctionDefinition %add %1\n%s1 =")]),
    ("duplicate-definition", [("OpFunctionEnd", SECOND_BODY)]),
    ("wrong-entry-point", [("DebugEntryPoint %scale", "DebugEntryPoint %add")]),
    ("unknown-language", [("%k %u13", "%k %u99")]),
    ("bad-build-id", [(";globals", f"%b = {EXT} DebugBuildIdentifier %add_name %u0")]),
    ("invalid-utf8", [('"sum"', '"s\udcffm"')]),
    ("invalid-utf8", [("a + b", "a + b \udce9")]),
    ("string-padding", [('OpName %20 "sum"', "!0x00030005 !20 !0x41410041")]),
    ("empty-text", [("%m_path %m_text", "%m_path %arguments")]),
]
# Faults that it refuses too, but that real producers write.
REFUSED = [
    ("misplaced", [("%11 = OpVariable", f"{SCOPE}\n%11 = OpVariable")]),
    ("misplaced", [("%24 = OpPhi", f"{SCOPE}\n%24 = OpPhi")]),
    ("misplaced", [("OpBranchConditional", f"{SCOPE}\nOpBranchConditional")]),
    ("misplaced", [("OpBranchConditional", "OpNoLine\nOpBranchConditional")]),
    ("misplaced", [("%23 =", f"%g = {EXT} DebugInlinedAt %u2 %scale\n%23 =")]),
    ("outside-block", [(";globals", SCOPE)]),
    ("outside-block", [("%10 = OpLabel", f"{SCOPE}\n%10 = OpLabel")]),
    ("misplaced-definition", [(DEFINITION, ""), ("%23 =", f"{DEFINITION}\n%23 =")]),
    ("line-zero no-line", [("DebugLine %k %u4 %u4", "DebugLine %k %u0 %u0")]),
    ("past-text", [("%u4 %u4 %u0 %u0", "%u4 %u4 %u99 %u99")]),
    ("past-text", [("%u4 %u4 %u0 %u0", "%u4 %u4 %u1 %u99")]),
    ("past-text", [("%u4 %u4 %u0 %u0", "%u4 %u99 %u0 %u0")]),
    ("past-text", [(";globals", f"%b = {EXT} DebugLexicalBlock %k %u99 %u1 %scale")]),
    ("past-text", [(";globals", f"%b = {EXT} DebugLexicalBlock %k %u1 %u99 %scale")]),
    ("past-text", [(";globals", f"{BASIC}\n{LOCAL} %u99 %u1 %scale %u0")]),
    ("past-text", [(";globals", f"{BASIC}\n{LOCAL} %u1 %u99 %scale %u0")]),
    ("past-text", [(";globals", f"{BASIC}\n{TYPEDEF} %u99 %u1 %unit")]),
    ("reversed-range", [("%u4 %u4 %u0 %u0", "%u4 %u3 %u0 %u0")]),
    ("reversed-range", [("%u4 %u4 %u0 %u0", "%u4 %u4 %u3 %u2")]),
    ("orphan-continuation", [(";strings", 'OpSourceContinued "x"')]),
    ("missing-extension", [('OpExtension "SPV_KHR_non_semantic_info"', "")]),
]


def codes(data):
    return {finding.code for finding in lint_bytes(data, "k.spv")}


def test_a_sound_module_has_no_findings():
    assert codes(kernel()) == set()
    assert codes(kernel(("OpFunctionEnd", f"%end = {EXT} DebugNoScope\nOpFunctionEnd"))) == set()


@pytest.mark.parametrize(("expected", "edits"), MISSED)
def test_faults_that_spirv_val_misses(expected, edits):
    assert validation_error(kernel(*edits)) is None
    assert codes(kernel(*edits)) == set(expected.split())


@pytest.mark.parametrize(("expected", "edits"), REFUSED)
def test_faults_that_spirv_val_refuses(expected, edits):
    assert validation_error(kernel(*edits))
    assert codes(kernel(*edits)) == set(expected.split())


def test_a_repeated_fault_is_one_finding_at_its_first_offset():
    data = kernel(("%l4 =", ";"))
    text = tool("spirv-dis", "--raw-id", "--offsets", "-", stdin=data).decode()
    (finding,) = lint_bytes(data, "k.spv")
    assert finding.offset == int(re.search(r"%23 = .*; (0x\w+)", text)[1], 16)
    assert finding.count == 2


def test_ordinary_compiler_output_has_no_errors(glslang_outputs, long_source):
    for data in [*glslang_outputs.values(), *long_source[1]]:
        assert [f for f in lint_bytes(data, "k.spv") if f.severity == "error"] == []
    assert "no-debug-info" in codes(glslang_outputs["plain"])
    assert all("split-character" in codes(data) for data in long_source[1])


def test_valid_public_samples_have_no_errors(samples):
    for name, data in samples.items():
        errors = [finding for finding in lint_bytes(data, name) if finding.severity == "error"]
        assert not errors or validation_error(data)


def test_what_real_cubecl_gets_wrong():
    def found(release):
        return set().union(*(codes(path.read_bytes()) for path in recorded(release)))

    assert {"empty-text", "call-line-outside-caller"} <= found("0.5")
    assert {"swapped-call", "call-line-outside-caller", "line-outside-function"} <= found("0.10")
    assert {RULES[code][0] for code in found("0.12")} == {"warning"}


def test_emit_repairs_swapped_calls():
    repaired = spirv.emit(spirv.read_module(recorded("0.10", "orbit")[0])).data
    assert validation_error(repaired) is None
    assert {RULES[code][0] for code in codes(repaired)} == {"warning"}


def test_every_rule_is_listed_with_its_severity(cubectl):
    rows = [line.split()[:2] for line in cubectl("spirv", "lint", "--rules").stdout.splitlines()]
    assert rows[1:] == [[code, severity] for code, (severity, _) in RULES.items()]
