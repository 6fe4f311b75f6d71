import shutil

import pytest

from tests.spirv.support import DATA, compile_glsl, optimize, shared_modules


@pytest.fixture(scope="session")
def samples(shared_data):
    return shared_modules(shared_data)


@pytest.fixture(scope="session")
def glslang_outputs(tmp_path_factory):
    """One shader as glslang and spirv-opt write it with various flags."""
    folder = tmp_path_factory.mktemp("glsl")
    shutil.copytree(DATA, folder, dirs_exist_ok=True)
    full = compile_glsl(folder, "shade.comp", "-gVS")
    lines = compile_glsl(folder, "shade.comp", "-g")
    return {
        "plain": compile_glsl(folder, "shade.comp"),
        "op-line": lines,
        "op-line optimized": optimize(lines, "-O"),
        "op-line 1.6": compile_glsl(folder, "shade.comp", "-g", "--target-env", "vulkan1.3"),
        "no text": compile_glsl(folder, "shade.comp", "-gV"),
        "full": full,
        "inlined": optimize(full, "--inline-entry-points-exhaustive"),
        "optimized": optimize(full, "-O"),
    }


@pytest.fixture(scope="session")
def long_source(tmp_path_factory):
    """A text that needs continuations, of characters that glslang cuts through."""
    folder = tmp_path_factory.mktemp("long")
    for padding in range(3):
        comment = "// " + "x" * padding + "€" * 100_000
        text = f"#version 450\n{comment}\nvoid main() {{ int x = 1; }}\n".encode()
        if text[262_123] & 0xC0 == 0x80:
            break
    (folder / "long.comp").write_bytes(text)
    flags = ("-gVS",), ("-g", "--target-env", "vulkan1.1")
    return text, [compile_glsl(folder, "long.comp", *some) for some in flags]
