"""The page of 100,000 steps: its size, and how long it takes to write and to open."""

import struct
import time

import numpy as np
from playwright.sync_api import sync_playwright

from cubectl.profile.readers import probe
from tests.benchmarks.measure import measure, report
from tests.profile.probe_files import Process
from tests.screenshot import QUIET
from tests.support import CUBECTL, find_oracle

STEPS = 100_000
SLOW_STEP = 0.7  # How far into the run it lies.


def write_steps(path, steps, size):
    """Every launch and gap has a time of its own, so that little compresses."""
    random, process, count = np.random.default_rng(1), Process(), steps * size
    for number in range(size):
        process.block(2, struct.pack("<QII", 0, number, 0) + f"layer_{number}_f_f32".encode())
    settings, launches = np.zeros(count, probe.SETTING), np.zeros(count, probe.ISSUED_LAUNCH)
    settings["kernel"], settings["grid"], settings["thread"] = np.arange(count) % size, 8, 1
    launches["setting"] = settings.view("<u4").reshape(count, -1)
    usual = np.tile(random.uniform(9, 12, size), steps)
    times = np.exp(usual + random.normal(0, 0.1, count)).astype(np.int64)
    gaps = random.integers(1000, 9000, count)
    gaps[::size] = random.integers(400_000, 500_000, steps)
    gaps[int(SLOW_STEP * steps) * size] = 50_000_000
    launches["end"] = process.now + np.cumsum(times + gaps)
    launches["start"], launches["order"] = launches["end"] - times, np.arange(count)
    launches["issued"] = launches["start"] - 3000
    for block in np.array_split(launches, count // 4000 + 1):
        process.block(5, *block.view("V72").tolist())
    path.write_bytes(process.data())


def opening(browser, page):
    """Until the first step is drawn."""
    tab, start = browser.new_page(), time.perf_counter()
    tab.goto(page.as_uri())
    tab.wait_for_selector("#readout p")
    seconds = time.perf_counter() - start
    tab.close()
    return seconds


def run(scratch):
    pages = {}
    for steps, size in ((100, 5), (STEPS, 5), (STEPS, 40)):
        records, pages[steps, size] = scratch / "records", scratch / f"{steps}-{size}.html"
        write_steps(records, steps, size)
        command = [*CUBECTL, "report", records, "-o", pages[steps, size]]
        ours, peer = measure(command, [*CUBECTL, "explain", records], rounds=2)
        report(f"the page of {steps:,} steps of {size} launches", ours, "explain", peer, 4)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_oracle("chromium"), args=QUIET)
        times = {key: min(opening(browser, page) for _ in range(3)) for key, page in pages.items()}
    small = times.pop((100, 5))
    for (steps, size), seconds in times.items():
        megabytes = pages[steps, size].stat().st_size / 1e6
        print(
            f"opening {steps:,} steps of {size} launches: {megabytes:.2f} MB (target 5), "
            f"{seconds:.2f} s (target 2); 100 steps: {small:.2f} s; "
            f"ratio {seconds / small:.2f}"
        )
