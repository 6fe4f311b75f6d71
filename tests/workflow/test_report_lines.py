"""The report and diff on sampled and counted runs."""

import json
import re
from pathlib import Path

from cubectl.profile.lines.model import Frame
from cubectl.profile.lines.sample_file import Samples, Spot, write_samples
from cubectl.profile.model.identity import EntryPoint
from tests.support import RECORDINGS, ROOT

TEXT = {1: "let x = input[at];", 2: "x = step(x);", 3: "output[at] = x;", 4: "sum += x;"}


def write_sampled(folder, *counts):
    kernel = EntryPoint("orbit_f_f32", 1)
    spots = {Spot(kernel, (Frame("k.rs", n),), "wait"): c for n, c in enumerate(counts, start=1)}
    write_samples(Path(folder, "s.json"), Samples(spots, {"k.rs": TEXT}, 32, 0, ()))
    record = json.loads((ROOT / "tests" / "stored" / "v1" / "run" / "run.json").read_text())
    repeat = {
        "log": None,
        "wall_ns": 1,
        "status": 0,
        "measure": "sample",
        "files": {"samples": "s.json"},
    }
    changes = {"version": 2, "settings": {}, "repeats": [repeat]}
    Path(folder, "run.json").write_text(json.dumps(record | changes))


def text_of(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page.partition("<main>")[2]).split())


def test_samples_shade_lines_and_are_no_verdict(cubectl):
    write_sampled("base", 1000, 1000, 1000, 1000)
    write_sampled("new", 1000, 7000, 1000, 1000)
    page = cubectl("report", "new", "--base", "base", "-o", "-").stdout
    assert "70.0% of its samples are at k.rs:2 x = step(x);" in text_of(page)
    assert re.search(r'--heat:1.0"><td>70.0%.*x = step\(x\);', page)
    assert "k.rs:2 x = step(x); +150.0%" in text_of(page)
    diff = cubectl("profile", "diff", "base", "new", "--json")
    assert (diff.status, [gain["line"] for gain in diff.json["lines"]]) == (0, [2])
    assert cubectl("profile", "diff", "base", "new", "--check").status == 2


def test_rates_are_those_of_profile_work(cubectl):
    run = RECORDINGS / "counted" / "matmul"
    (kernel,) = cubectl("profile", "work", run, "--json").json["kernels"]
    text = text_of(cubectl("report", run, "-o", "-").stdout)
    assert f"GFLOP/s {kernel['gflops'] / 1000:.3g}k" in text
    assert f"Bound by {kernel['bound']}" in text
