"""Recorded launches against the same as a text log, and their timeline against their summary."""

import struct

import numpy as np

from cubectl.profile.readers import probe
from cubectl.profile.readers.text_log.durations import rust_duration
from tests.benchmarks.measure import measure, report
from tests.profile.probe_files import TO_HOST, WAIT, Process
from tests.support import CUBECTL

LAUNCHES, KERNELS, STEP = 4_000_000, 120, 400
BLOCK = 10 * STEP


def write_run(records, launches, log=None):
    """A training run: steps of the same launches, each ending in a read-back."""
    random = np.random.default_rng(1)
    names = [f"matmul_kernel_no{number}_f_f32_{number:08x}" for number in range(KERNELS)]
    kernels = np.tile(random.integers(KERNELS, size=STEP), BLOCK // STEP)
    usual = random.uniform(8, 12, KERNELS)[kernels]
    settings, block = np.zeros(BLOCK, probe.SETTING), np.zeros(BLOCK, probe.ISSUED_LAUNCH)
    settings["kernel"], settings["grid"], settings["thread"] = kernels, 8, 1
    block["setting"] = settings.view("<u4").reshape(BLOCK, -1)
    process = Process()
    for number, name in enumerate(names):
        process.block(2, struct.pack("<QII", 0, number, 0) + name.encode())
    with records.open("wb") as stream:
        for done in range(0, launches, BLOCK):
            times = np.exp(usual + random.normal(0, 0.2, BLOCK)).astype(np.int64)
            gaps = random.integers(1000, 9000, BLOCK)
            gaps[::STEP] = 500_000
            block["end"] = process.now + np.cumsum(times + gaps)
            block["start"], block["order"] = block["end"] - times, done + np.arange(BLOCK)
            block["issued"] = block["start"] - 3000
            for process.now in block["end"][STEP - 1 :: STEP].tolist():
                process.copy(TO_HOST, 4, 2000)
                process.idle(9000, WAIT)
            process.block(5, *block.view("V72").tolist())
            stream.writelines(process.blocks)
            process.blocks = []
            if log:
                log.writelines(
                    f"| {rust_duration(ns):<10} | MatmulKernelNo{kernel} | f32_{kernel:08x}\n"
                    for kernel, ns in zip(kernels.tolist(), times.tolist(), strict=True)
                )
        stream.write(process.data())


def run(scratch):
    records, log, tenfold = scratch / "records", scratch / "log", scratch / "tenfold"
    with log.open("w") as stream:
        write_run(records, LAUNCHES, stream)
    summary, timeline = ([*CUBECTL, "profile", name] for name in ("summary", "timeline"))
    ours, text, drawn = measure([*summary, records], [*summary, log], [*timeline, records])
    report(f"summary of {LAUNCHES:,} recorded launches", ours, "as a text log", text, 1)
    report("their timeline", drawn, "their summary", ours, 3)
    write_run(tenfold, 10 * LAUNCHES)
    ten, one = measure([*timeline, tenfold], [*timeline, records], rounds=2)
    report("timeline, ten times the launches (at most 1,500 MB)", ten, "the first", one, 12)
