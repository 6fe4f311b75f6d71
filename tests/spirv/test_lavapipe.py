import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from cubectl import spirv
from cubectl.spirv.debug_map import MapPrintf
from tests.spirv.support import function_code
from tests.support import missing

VALUES = [0, 1, 2, 3, 10, 20, 40, 1000]


def run(data):
    Path("kernel.spv").write_bytes(data)
    runner = Path(__file__).with_name("vulkan_runner.py")
    command = [sys.executable, runner, "kernel.spv", *map(str, VALUES)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(map(int, done.stdout.split()))


def shade(at, x):
    """data/shade.comp."""
    total = 0
    for step in range(4):
        total += (x + step) ** 2
        if total > 1000:
            break
    return total + (3 if x == 1 else 9) + at * at + 4


def test_an_emitted_kernel_computes_what_the_original_does(lavapipe, glslang_outputs):
    if find_spec("vulkan") is None:
        missing("the vulkan package")
    original = glslang_outputs["inlined"]
    module = spirv.parse_module(original)
    product = next(int(r[1:]) for r, opcode, _ in function_code(original) if opcode == "OpIMul")
    debug_map = replace(spirv.dump(module), printf=(MapPrintf(str(product), "%u", (product,)),))
    emitted = spirv.emit(spirv.parse_module(spirv.strip(module)), debug_map).data
    assert run(emitted) == run(original) == [shade(at, x) for at, x in enumerate(VALUES)]
