"""A 1 GB trace of PyTorch's profiler, beside loading it with `json`."""

import gzip
import json
import sys

from tests.benchmarks.measure import measure, report
from tests.support import CUBECTL, RECORDINGS

SIZE = 10**9
PARSE = "import json, sys; json.load(open(sys.argv[1]))"


def write_trace(path):
    """The recording's events again and again, each time later."""
    recording = json.loads(gzip.decompress((RECORDINGS / "cuda" / "kineto.json.gz").read_bytes()))
    events = [event for event in recording["traceEvents"] if event["ph"] != "M"]
    once = "".join(f"{json.dumps(event)},\n" for event in events)
    first_digits = int(events[0]["ts"] // 10**9)
    with path.open("w") as stream:
        stream.write('{"traceEvents": [\n')
        for turn in range(SIZE // len(once) + 1):
            stream.write(once.replace(f'"ts": {first_digits}', f'"ts": {first_digits + turn}'))
        stream.write("{}]}")


def run(scratch):
    write_trace(path := scratch / "trace.json")
    commands = [*CUBECTL, "profile", "summary", path], [sys.executable, "-c", PARSE, path]
    ours, peer = measure(*commands, rounds=1)
    report("summary of a 1 GB Kineto trace (at most 15 s)", ours, "json.load", peer, 1)
