"""Reading and stripping against SPIRV-Tools, growth with size, and the cost of many modules."""

from cubectl import spirv
from tests.benchmarks.measure import measure, report
from tests.spirv.support import compile_glsl, recorded
from tests.support import CUBECTL, find_oracle

HELPERS = """\
#version 450
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) buffer Data { float values[]; };
float square(float x) {
    return x * x;
}
float cubic(float x) {
    float cube = square(x) * x;
    return x + 0.044715 * cube;
}
float gelu(float x) {
    float inner = 0.7978846 * cubic(x);
    if (inner > 9.0) inner = 9.0;
    return 0.5 * x * (1.0 + tanh(inner));
}
"""
CALLS_PER_STAGE = 20


def inlined_module(scratch, stages):
    """GLSL with debug info, inlined by spirv-opt: about 50 kB and 2,200 instructions a stage."""
    calls = "    x = gelu(x) + square(x);\n" * CALLS_PER_STAGE
    text = HELPERS + "".join(
        f"float stage{n}(float x) {{\n{calls}    return x;\n}}\n" for n in range(stages)
    )
    body = "".join(f"    values[{n}] = stage{n}(values[{n}]);\n" for n in range(stages))
    (scratch / "large.comp").write_text(f"{text}void main() {{\n{body}}}\n")
    return compile_glsl(scratch, "large.comp", "-gVS", inline=True)


def run(scratch):
    large, huge, out = scratch / "large.spv", scratch / "huge.spv", scratch / "out.spv"
    for path, stages in ((large, 118), (huge, 1180)):
        path.write_bytes(inlined_module(scratch, stages))
        instructions = len(spirv.read_module(path).binary.starts)
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB, {instructions:,} instructions")
    kernel = recorded("0.10", "orbit")[0]
    inspect, strip = [*CUBECTL, "spirv", "inspect"], [*CUBECTL, "spirv", "strip", "-o", out]

    ours, peer = measure([*inspect, large], [find_oracle("spirv-dis"), large])
    report("inspect", ours, "spirv-dis", peer, 1.0)
    passes = ["--skip-validation", "--strip-nonsemantic", "--strip-debug"]
    spirv_opt = [find_oracle("spirv-opt"), *passes, large, "-o", out]
    ours, peer, start_up = measure([*strip, large], spirv_opt, [*strip, kernel])
    report("strip", ours, "spirv-opt", peer, 0.5)
    print(f"  of which start-up: {start_up.seconds:.3f} s")
    for name, command in (("inspect", inspect), ("strip", strip)):
        tenfold, single = measure([*command, huge], [*command, large], rounds=2)
        report(f"{name}, ten times the size", tenfold, "the first size", single, 10)

    folder = scratch / "many"
    folder.mkdir()
    for number in range(500):
        (folder / f"{number}.spv").write_bytes(kernel.read_bytes())
    many, one = measure([*inspect, folder], [*inspect, kernel])
    report("inspect 500 CubeCL kernels", many, "one", one, 3)
