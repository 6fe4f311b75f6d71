"""Counts on lavapipe against closed forms. The validation layer checks each rewritten module."""

import struct
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from cubectl.profile.work.model import Work
from cubectl.workflow.recording.counting import modules
from tests.vulkan import wgpu_program
from tests.vulkan.kernels import BUFFERS, CASES, STEPS, TRIPS, cooperative_matmul
from tests.vulkan.random_programs import RandomProgram
from tests.vulkan.support import HERE, compile_glsl

ALL_CASES = CASES | {"cooperative matrices": cooperative_matmul(8, subgroup_size=8)}


def check(case, variant):
    assert variant.total._replace(instructions=0) == Work(launches=1, **case.work)
    assert np.fromfile("c", np.float32)[: len(case.result)].tolist() == case.result.tolist()


@pytest.mark.parametrize("name", ALL_CASES)
def test_work_is_its_closed_form_and_results_are_unchanged(bench, name):
    case = ALL_CASES[name]
    device = "old" if case.target == "vulkan1.0" else "modern"
    run = bench.count(case.script(case.compile(), device), LP_NATIVE_VECTOR_WIDTH="256")
    check(case, *run.variants)
    assert (run.notes, run.incomplete, run.autotune) == ((), None, None)


@pytest.mark.parametrize("how", ["inline", "object"])
def test_modules_are_counted_however_they_reach_the_driver(bench, how):
    case = CASES["saxpy"]
    check(case, *bench.count(case.script(case.compile(), how=how)).variants)


def test_instructions_are_those_of_the_listing_and_debug_info_adds_none(bench, oracle):
    Path("loop.spvasm").write_text("""
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 3 1 1
        %file = OpString "loop.rs"
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %0 = OpConstant %uint 0
        %one = OpConstant %uint 1
        %ten = OpConstant %uint 10
        %main = OpFunction %void None %signature
        %entry = OpLabel
            OpBranch %head
        %head = OpLabel
            %i = OpPhi %uint %0 %entry %next %body
            OpLine %file 1 0
            %more = OpULessThan %bool %i %ten
            OpLoopMerge %end %body None
            OpBranchConditional %more %body %end
        %body = OpLabel
            OpLine %file 2 0
            %next = OpIAdd %uint %i %one
            OpBranch %head
        %end = OpLabel
            OpReturn
        OpFunctionEnd
    """)
    oracle("spirv-as", "--target-env", "vulkan1.1", "loop.spvasm", "-o", "loop.spv")
    [variant] = bench.count("""device modern; kernel 0 loop.spv main module
        begin 0 once; bind 0; dispatch 5 1 1; end; submit 0 0 fenced; destroy""").variants
    by_line = {stack[0].line if stack else None: n for stack, n in variant.by_stack.items()}
    assert by_line == {None: 15 * 2, 1: 15 * 2 * 11, 2: 15 * 2 * 10}
    assert variant.total.instructions == 15 * 44


def test_non_semantic_debug_info_counts_for_nothing(bench):
    case = CASES["data-dependent loop"]
    plain, described = (
        bench.count(case.script(case.compile(*options))) for options in ([], ["-gVS"])
    )
    assert described.variants[0].total == plain.variants[0].total
    by_text = Counter()
    for stack, instructions in described.variants[0].by_stack.items():
        for file, line, _ in stack[-1:]:
            by_text[described.texts.get(file, {}).get(line, "").strip()] += instructions
    assert by_text["c[gl_GlobalInvocationID.x] = steps;"] % 1024 == 0
    assert by_text["return 3 * value + 1;"] > sum(STEPS) // 4


def test_every_run_of_a_command_buffer_is_counted_by_its_grid(bench):
    [variant] = bench.count(f"""device modern; kernel 0 {compile_glsl(TRIPS)} main module
        begin 4 simultaneous; bind 0 1; dispatch 2 1 1; end
        begin 0 simultaneous; execute 4 4; bind 0 10; dispatch 3 1 1; end
        begin 1 once; update 1 5 1 1; barrier; bind 0 100; indirect 1; end
        begin 2 once; bind 0 1000; dispatch 1 1 1; end
        submit 0 001 plain; submit 0 0 second; wait; destroy""").variants
    assert {grid: (work.launches, work.atomics) for grid, work in variant.by_grid.items()} == {
        (2, 1, 1): (6, 6 * 8),
        (3, 1, 1): (3, 3 * 12 * 10),
        (0, 0, 0): (1, 20 * 100),
    }


def test_a_kernel_on_two_queues_has_the_right_total(bench):
    script = f"""device modern 2; kernel 0 {compile_glsl(TRIPS)} main module
        begin 0 again; bind 0 1; dispatch 2 1 1; end; begin 1 again; bind 0 10; dispatch 3 1 1; end
        repeat 3; submit 0 0 plain; submit 1 1 plain; wait; done; destroy"""
    [variant] = bench.count(script, **bench.odd()).variants
    assert list(variant.by_grid) == [(0, 0, 0)]
    assert (variant.total.launches, variant.total.atomics) == (6, 3 * (8 + 120))


def test_counts_that_may_have_been_overwritten_are_not_reported(bench):
    script = f"""device modern 2; kernel 0 {compile_glsl(TRIPS)} main module
        begin 0 simultaneous; bind 0 1; dispatch 2 1 1; end
        submit 0 0 gated; submit 1 0 plain; open; wait; destroy"""
    [variant] = bench.count(script, **bench.odd()).variants
    assert variant.not_counted == "the layer could not read the counters of 2 launches"
    assert variant.total == Work(launches=2)


def test_a_counter_passes_32_bits(bench):
    """The driver unrolls the loops, and so turns their counters into constants."""
    source = f"""{BUFFERS} layout(local_size_x = 1024) in;
        void main() {{
            float x = 0;
            for (uint i = 0; i < 16; i++) for (uint j = 0; j < 16; j++) x += 1;
        }}"""
    [variant] = bench.count(f"""device modern; kernel 0 {compile_glsl(source)} main module
        begin 0 once; bind 0; dispatch 16385 1 1; end; submit 0 0 fenced; destroy""").variants
    assert variant.total.flops == 2**32 + 1024 * 256


def test_a_long_loop_is_counted_to_its_end(bench):
    [variant] = bench.count(f"""device modern; kernel 0 {compile_glsl(TRIPS)} main module
        begin 0 once; bind 0 100000; dispatch 1 1 1; end; submit 0 0 fenced
        dump 3 u; destroy""").variants
    assert variant.total.atomics == np.fromfile("u", np.uint32)[0] == 400_000


def test_a_module_that_cannot_be_rewritten_runs_as_it_is(bench, monkeypatch):
    monkeypatch.setattr("cubectl.spirv.constants.MAX_ID_BOUND", 10)
    case = CASES["saxpy"]
    [variant] = bench.count(case.script(case.compile())).variants
    assert "more than 10 ids" in variant.not_counted
    assert variant.total == Work(launches=1)
    assert np.fromfile("c", np.float32)[:1000].tolist() == case.result.tolist()


def test_a_kernel_that_did_not_hand_in_its_counts_is_not_shown_as_free(bench, monkeypatch):
    honest = modules.rewrite

    def without_flush(plan):
        rewritten = honest(plan)
        add, bitwise_and = (struct.pack("<I", 7 << 16 | opcode) for opcode in (234, 240))
        return rewritten._replace(code=rewritten.code.replace(add, bitwise_and))

    monkeypatch.setattr(modules, "rewrite", without_flush)
    case = CASES["saxpy"]
    [variant] = bench.count(case.script(case.compile())).variants
    assert variant.not_counted == "0 of 1,024 invocations handed in counts"


def test_features_in_read_only_memory_stop_the_count_and_not_the_program(bench):
    case = CASES["saxpy in SPIR-V 1.0"]
    run = bench.count(case.script(case.compile(), "constant"), is_quiet=False)
    assert run.variants == ()
    assert "read-only" in run.incomplete
    assert np.fromfile("c", np.float32)[:1000].tolist() == case.result.tolist()


def test_a_rewriter_that_is_gone_stops_the_count_and_not_the_program(bench):
    case = CASES["saxpy"]
    outcome = bench.run(case.script(case.compile()), is_quiet=False, CUBECTL_PROBE_REWRITER="gone")
    assert "cubectl did not answer" in outcome.stderr
    assert np.fromfile("c", np.float32)[:1000].tolist() == case.result.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_random_control_flow_is_counted_as_the_program_itself_counts_it(bench, oracle, seed):
    program = RandomProgram(seed)
    module = compile_glsl("\n".join(program.lines), "-g")
    if seed % 2:  # Inlined, and with phis.
        oracle("spirv-opt", "--merge-return", "--inline-entry-points-exhaustive",
               "--ssa-rewrite", "--merge-blocks", module, "-o", module)  # fmt: skip
    [variant] = bench.count(f"""device modern; kernel 0 {module} main module
        begin 0 once; bind 0; dispatch 4 1 1; end; submit 0 0 fenced; dump 3 u; destroy""").variants
    marks = np.fromfile("u", np.uint32)[: program.marks].tolist()
    assert variant.total.atomics == sum(marks) > 0
    by_line = Counter()
    for stack, instructions in variant.by_stack.items():
        by_line[stack[-1].line if stack else 0] += instructions
    marked = [n for n, line in enumerate(program.lines, start=2) if line.startswith("atomicAdd")]
    # Such a line has an access chain and an atomic, and may have the branch that follows.
    for line, executions in zip(marked, marks, strict=True):
        assert by_line[line] in (2 * executions, 3 * executions)


@pytest.mark.usefixtures("built_layer")
@pytest.mark.parametrize(
    ("features", "release", "own", "expected"),
    [
        ("cuda vulkan", "0.11", {}, "vulkan 256 unset"),
        ("cuda webgpu", "0.10", {}, "unset 256 unset"),
        ("vulkan", "0.12.0-pre.1", {}, "unset 256 1"),
        ("cuda vulkan", "0.12.0-pre.1", {"BURN_DEVICE": "wgpu", "CUBECL_DEBUG": "0"}, "wgpu 256 0"),
    ],
)
def test_counting_sets_what_it_needs(cubectl, monkeypatch, features, release, own, expected):
    names = ("BURN_DEVICE", "LP_NATIVE_VECTOR_WIDTH", "CUBECL_DEBUG")
    for name in names:
        monkeypatch.setenv(name, own.get(name, ""))
    Path("Cargo.toml").write_text(f"[dependencies]\nburn = {{ features = {features.split()} }}")
    script = " ".join(["echo", *(f"${{{name}:-unset}}" for name in names)])
    result = cubectl("run", "--count", "--cubecl", release, "--", "sh", "-c", script)
    assert result.stdout.splitlines()[0] == expected


@pytest.mark.usefixtures("built_layer", "lavapipe")
def test_a_wgsl_program_is_counted_without_wgpu_s_own_dispatch(cubectl):
    result = cubectl("run", "--count", "-o", "run", "--", sys.executable, HERE / "wgpu_program.py")
    assert result.status == 0, result.stderr
    work = cubectl("profile", "work", "run", "--json").json
    kernels = {kernel["name"]: kernel for kernel in work["kernels"]}
    assert kernels.keys() == {"saxpy", "collatz"}
    size, saxpy = wgpu_program.SIZE, kernels["saxpy"]
    assert (saxpy["launches"], saxpy["flops"]) == (3, 3 * 2 * size)
    assert (saxpy["bytes_read"], saxpy["bytes_written"]) == (3 * 8 * size, 3 * 4 * size)
    assert kernels["collatz"]["flops"] == sum(STEPS)
