"""Files of other profilers that cubectl cannot read, each with the way to one that it can."""

import re
from typing import NoReturn

from cubectl.errors import InputError
from cubectl.profile.readers.interface import Reading

HAS_LAUNCHES = False
NSYS_EXPORT = "export it with `nsys export --type sqlite FILE`, and name the .sqlite file"
OUR_EXPORT = rb'\{"displayTimeUnit":"ns","otherData":\{"timer"'

_KINDS = {
    OUR_EXPORT: ("an export of cubectl's, for trace viewers", "name the run that it came from"),
    rb"NVIDIA Tegra Profiler Report": ("a report of Nsight Systems", NSYS_EXPORT),
    rb"NVR\0": (
        "a report of Nsight Compute, which replays each launch",
        "record with `cubectl run --timer gpu` for times, or `--sample` for lines",
    ),
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"rocprofiler-sdk-tool"': (
        "rocprofv3's JSON, which cubectl does not read",
        "name the *_results.db that rocprofv3 writes by default, or the *_kernel_trace.csv of "
        "--output-format csv",
    ),
    rb'(?s:.{0,4000}?)"?Time ?\(%\)"?[,; ]+"?Total Time': (
        "a table of `nsys stats`, which has sums and no launches",
        NSYS_EXPORT,
    ),
    rb'(?i:(\xef\xbb\xbf)?"?(kind|domain|correlation_id|index|node_id|name)"?,[^\n]*'
    rb"(start_timestamp|beginns|cpu_cores_count|totaldurationns))": (
        "one of rocprof's tables, but not rocprofv3's trace of kernels",
        "name the *_kernel_trace.csv that `rocprofv3 --kernel-trace --output-format csv` writes",
    ),
}


def recognises(head: bytes) -> bool:
    return any(re.match(start, head) for start in _KINDS)


def read(reading: Reading) -> NoReturn:
    head = reading.stream.read(1 << 16)
    what, fix = next(kind for start, kind in _KINDS.items() if re.match(start, head))
    raise InputError(f"this is {what}", path=reading.name, fix=fix)
