"""`strip` and `remap`, and the search for what they should have removed."""

import pytest

from cubectl import spirv
from cubectl.errors import InputError
from cubectl.spirv.leaks import absolute_paths, embedded_texts
from tests.spirv.support import (
    compile_glsl,
    function_code,
    kernel,
    listing,
    optimize,
    program,
    stacks,
    validation_error,
)

EXT = "OpExtInst %void %dbg"


def with_printf(format_id, *edits, version="1.3"):
    return kernel(
        ("OpMemoryModel", '%print = OpExtInstImport "NonSemantic.DebugPrintf"\nOpMemoryModel'),
        (";strings", '%format = OpString "x is %d"'),
        ("%23 =", f"%p = OpExtInst %void %print 1 {format_id} %u99\n%23 ="),
        *edits,
        version=version,
    )


def valid(data):
    assert validation_error(data) is None
    return data


def stripped(data, **options):
    return valid(spirv.strip(spirv.parse_module(data), **options))


def remapped(data, *rules):
    return valid(spirv.remap(spirv.parse_module(data), list(map(spirv.PrefixRule.parse, rules))))


def paths(data):
    return [source.path for source in spirv.parse_module(data).sources]


def test_strip_leaves_only_the_program():
    data = stripped(kernel())
    assert listing(data) == program(data)
    # Nothing ever used 99, so it is not debug info's to take.
    assert [i[2][1] for i in listing(data) if i[1] == "OpConstant"] == ["0", "1", "99"]
    for secret in (b"src/", b"twice", b"sum", b"handmade", b"NonSemantic", b"non_semantic"):
        assert secret not in data
    assert stripped(data) == data


def test_every_constant_that_only_debug_info_used_is_removed(glslang_outputs):
    def unused_constants(data):
        used = {operand for *_, operands in listing(data) for operand in operands}
        return {result for result, name, _ in listing(data) if name == "OpConstant"} - used

    data = glslang_outputs["inlined"]
    assert unused_constants(stripped(data)) == unused_constants(data)


def test_printf_keeps_its_string_constant_import_and_extension():
    data = stripped(with_printf("%format"))
    assert spirv.parse_module(data).printf_formats == ("x is %d",)
    no_extension = ('OpExtension "SPV_KHR_non_semantic_info"', "")
    assert b"x is %d" in stripped(with_printf("%format", no_extension, version="1.6"))


def test_other_non_semantic_sets_survive(samples):
    data = samples["llpc-OpExtInst_TestNonSemanticInfo.spvasm"]
    assert program(stripped(data)) == program(data)


def test_a_set_that_needs_a_debug_record_is_refused():
    data = kernel(
        ("OpMemoryModel", '%own = OpExtInstImport "NonSemantic.Own"\nOpMemoryModel'),
        (";globals", "%use = OpExtInst %void %own 1 %scale"),
    )
    with pytest.raises(InputError, match=r"NonSemantic\.Own needs the debug record"):
        stripped(data)


def test_the_build_identifier_is_kept_on_request():
    data = kernel(
        (";strings", f'%hash = OpString "{"ab" * 16}"'),
        (";globals", f"%id = {EXT} DebugBuildIdentifier %hash %u0"),
    )
    assert b"abab" in stripped(data, keep_build_id=True)
    assert b"src/" not in stripped(data, keep_build_id=True)
    assert b"abab" not in stripped(data)


def test_text_only(glslang_outputs, long_source):
    named = kernel((";names", 'OpName %k_text "text"'))
    for data in [named, glslang_outputs["op-line"], glslang_outputs["inlined"], *long_source[1]]:
        bare = valid(spirv.strip_text(spirv.parse_module(data)))
        assert (stacks(bare), paths(bare), program(bare)) == (
            stacks(data),
            paths(data),
            program(data),
        )
        assert not any(text in bare for text in (b"#version", b"a + b", "€".encode()))
        assert embedded_texts(spirv.parse_module(bare)) == ()


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["src=/build/src"], ["/build/src/kernel.rs", "/build/src/math.rs"]),
        (["src/=lib/"], ["lib/kernel.rs", "lib/math.rs"]),
        (["src="], ["kernel.rs", "math.rs"]),
        (["src=/"], ["/kernel.rs", "/math.rs"]),
        (["sr=x", "/=x"], ["src/kernel.rs", "src/math.rs"]),
        (["src=a", "src/math.rs=b.rs"], ["a/kernel.rs", "b.rs"]),
        (["src=a", "a=b"], ["a/kernel.rs", "a/math.rs"]),
    ],
)
def test_prefix_rules(rules, expected):
    data = remapped(kernel(), *rules)
    assert paths(data) == expected
    assert program(data) == program(kernel())
    assert data[:20] == kernel()[:20]


def test_a_path_that_is_also_a_format_gets_its_own_string():
    data = with_printf("%k_path", ("%23 =", "OpLine %k_path 4 1\n%23 ="))
    module = spirv.parse_module(remapped(data, "src=lib"))
    assert module.printf_formats == ("src/kernel.rs",)
    assert [source.path for source in module.sources] == ["lib/kernel.rs", "lib/math.rs"]


def test_remap_reaches_every_place_that_holds_a_path():
    data = kernel(
        ('"src/kernel.rs"', '"/home/me/kernel.rs"'),
        ("a + b\n}", 'a + b\n}\n#line 4 \\"/home/me/math.rs\\"'),
        ('%arguments = OpString ""', '%arguments = OpString "-I/home/me/i \\"/home/me/a b\\" x"'),
        (";strings", '%store = OpString "/home/me/pdb"\n%orphan = OpString "/home/me/old"'),
        (";names", 'OpModuleProcessed "include=/home/me/inc"'),
        (";globals", f"%storage = {EXT} DebugStoragePath %store"),
    )
    assert len(absolute_paths(spirv.parse_module(data))) == 7
    clean = remapped(data, "/home/me=.")
    assert b"/home/me" not in clean
    assert b'-I./i "./a b" x' in clean
    assert absolute_paths(spirv.parse_module(clean)) == ()
    assert function_code(clean) == function_code(data)


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_long_text_is_split_again_after_its_directives_grow(tmp_path, flag):
    lines = ["#version 450", "#extension GL_GOOGLE_cpp_style_line_directive : require"]
    lines += ["void main() {}", '#line 9 "/old/k.comp"', *["// " + "é" * 50] * 3000]
    (tmp_path / "k.comp").write_text("\n".join(lines))
    data = compile_glsl(tmp_path, "k.comp", flag)
    before = spirv.parse_module(data).sources[0].text
    after = remapped(data, "/old=/a/much/longer/prefix")
    assert b"/old/" not in after
    text = spirv.parse_module(after).sources[0].text
    assert text == before.replace(b"/old", b"/a/much/longer/prefix")


def test_text_that_spirv_opt_leaves_behind_is_found(glslang_outputs):
    data = optimize(glslang_outputs["full"], "--strip-debug", "--strip-nonsemantic")
    assert b"#version" in data
    assert embedded_texts(spirv.parse_module(data))
    assert b"#version" not in stripped(data)
