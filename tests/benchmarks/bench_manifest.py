"""`manifest show` and `write` against `config show`, and their cost at ten times the size."""

import json
import subprocess

from tests.benchmarks.measure import measure, report
from tests.support import CUBECTL

SHAPES = (
    "demo::axpy{0}::<f32>",
    "demo::tile::<f64, {0}usize, true>",
    "demo::gemm::kernel::<&[f32; {0}], &mut [f32], (u8, usize)>",
    "demo::reduce::<*const [[i16; 4]; {0}], -{0}i32>",
)


def _commands(scratch, count):
    """No two instances are alike, and most have a type of their own."""
    names = [SHAPES[number % len(SHAPES)].format(number) for number in range(count)]
    document, manifest = scratch / f"{count}.yaml", scratch / f"{count}.manifest"
    document.write_text("kernels:\n" + "".join(f"- {json.dumps(name)}\n" for name in names))
    write = [*CUBECTL, "manifest", "write", document, "-o", manifest]
    subprocess.run(write, check=True, capture_output=True)
    show = [*CUBECTL, "manifest", "show", manifest]
    return show, [*show, "--json"], write


def run(scratch):
    peer, *small = measure([*CUBECTL, "config", "show"], *_commands(scratch, 10_000))
    large = measure(*_commands(scratch, 100_000), rounds=2)
    names, targets = ("show", "show --json", "write"), (3, 3, 10)
    for name, cost, target in zip(names, small, targets, strict=True):
        report(f"manifest {name}, 10,000 instances", cost, "config show", peer, target)
    for name, cost, tenth in zip(names, large, small, strict=True):
        report(f"manifest {name}, 100,000 instances", cost, "10,000 instances", tenth, 10)
