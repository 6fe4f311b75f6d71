"""tests/burn_app with each planted fault, and what its own clock and CubeCL's log say of it."""

import gzip
import json
import re
import shutil
from pathlib import Path
from statistics import median

# By the fault that the verdict should name.
FAULTS = {
    "clean": [],
    "read_back": ["--read-back"],
    "host_stall": ["--loader-sleep", "{sleep}"],
    "leak": ["--leak", "4"],
    "recompiling": ["--vary-shape"],
}
CACHED = "[compilation]\ncache = true\n"
MINIMAL = '[profiling]\nlogger = { level = "minimal", file = "minimal.log" }\n'


def knobs(fault, sleep_ms):
    return [word.format(sleep=sleep_ms) for word in FAULTS[fault]]


def own_clock(output):
    """Each step's time in nanoseconds."""
    return [int(ns) for ns in re.findall(r"^step \d+ took (\d+) ns", output, re.MULTILINE)]


def own_median(output, timeline):
    """Of the steps after start-up."""
    return median(own_clock(output)[timeline["start_up"]["steps"] :])


def logged_launches(folder):
    return Path(folder, "minimal.log").read_text().count("Executing ")


def named_faults(timeline):
    """But for what other work on the machine causes."""
    faults = (one["fault"] for one in timeline["verdict"]["findings"])
    return [fault for fault in faults if fault not in ("stalls", "slowdown")]


def keep_run(run, target, scratch):
    """A run as a recording: small, and without the paths of the machine that made it."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(run, target, ignore=shutil.ignore_patterns("warm-up.txt"))
    record = json.loads((target / "run.json").read_text().replace(str(scratch), "/project"))
    record |= {"warm_up": None, "commit": None, "dirty": False, "tree": None}
    for program in (one for repeat in record["repeats"] for one in repeat["executables"]):
        program["path"] = f"/project/{Path(program['path']).name}"
    (target / "run.json").write_text(json.dumps(record, indent=2) + "\n")
    for path in target.glob("*.probe"):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()
