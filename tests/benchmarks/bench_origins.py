"""A million launches with stacks, against the same launches without."""

import numpy as np

from cubectl.profile.readers import probe
from cubectl.profile.readers.hooks.records import LAYOUTS, Kind
from cubectl.profile.readers.probe_blocks import HEADER, MAGIC, TRAILER, VERSION, iter_blocks
from tests.benchmarks.measure import measure, report
from tests.origins.hook_files import DEVICE, OPTIMIZER, PROGRAM, Run, matmul, pair, words
from tests.support import CUBECTL

STEP, STEPS, DEPTH = 2000, 500, 12
# What else a real run writes for each launch, which only other commands read.
TASKS, OPERATIONS = 6, 3
TIMES = ("time", "start", "end", "sent", "asked", "issued")


def repeated(path, layouts, period, steps):
    """Appends the file's one step again and again, a period later each time."""
    with path.open("rb") as stream:
        blocks = list(iter_blocks(stream))
    with path.open("ab") as stream:
        for kind, layout in layouts.items():
            own = [block for block in blocks if block.kind == kind]
            rows = np.frombuffer(b"".join(block.payload for block in own), layout).copy()
            head = HEADER.pack(MAGIC, VERSION, *own[0][:5], len(rows))
            for _ in range(steps - 1):
                for field in set(TIMES) & set(layout.names):
                    rows[field] += period
                for field in {"number", "order"} & set(layout.names):
                    rows[field] += STEP
                for field in {"output", "left", "right"} & set(layout.names):
                    rows[field] += OPERATIONS * STEP
                stream.write(head + rows.tobytes() + TRAILER)
        stream.write(HEADER.pack(MAGIC, VERSION, own[0].api, 11, 7, 1, 0, 0) + TRAILER)


def written(folder, steps):
    one = Run()
    for number in range(STEP - 1):
        lines = [(f"app::Layer{n}::forward", 1 + number % (n + 40), "") for n in range(DEPTH)]
        origin = one.origin(*lines, operation=matmul(64, 64, 64 + number % 50))
        for tensor in range(OPERATIONS * number, OPERATIONS * (number + 1)):
            who = pair(origin, PROGRAM)
            one.hooks.block(Kind.OPERANDS, words(one.probe.now, who, tensor + 1, 0, tensor, tensor))
        one.launch(5000, origin)
    one.optimize(one.origin(("app::main", 1, ""), scopes=OPTIMIZER))
    one.hooks.block(Kind.TASK, *[words(1, 2, 3, 0, DEVICE)] * (TASKS * STEP))
    one.write(folder)
    repeated(folder / "run-1.probe", {5: probe.ISSUED_LAUNCH}, one.probe.now, steps)
    kinds = Kind.LAUNCH, Kind.BLOCK, Kind.SPAN, Kind.TASK, Kind.OPERANDS
    repeated(folder / "run-1.hooks", {kind: LAYOUTS[kind] for kind in kinds}, one.probe.now, steps)
    return folder


def run(scratch):
    folder, tenth = written(scratch / "run", STEPS), written(scratch / "tenth", STEPS // 10)
    (scratch / "alone").hardlink_to(folder / "run-1.probe")
    layers = [*CUBECTL, "profile", "layers", folder]
    ours, plain = measure(layers, [*CUBECTL, "profile", "summary", scratch / "alone"], rounds=2)
    what = f"layers of {STEP * STEPS:,} launches (at most 5 s and 500 MB)"
    report(what, ours, "their summary without origins", plain, 6)
    large, small = measure([*CUBECTL, "explain", folder], [*CUBECTL, "explain", tenth], rounds=2)
    what = f"explain of {STEP * STEPS:,} launches"
    report(what, large, "a tenth of them (at most 5 s)", small, 10)
