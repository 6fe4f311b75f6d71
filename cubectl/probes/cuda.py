"""The CUDA probe: builds it, and says which variables turn it on and what its faults mean."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.errors import InputError
from cubectl.files import write_bytes
from cubectl.probes.building import SHARED_SOURCES, SOURCES, build
from cubectl.probes.cupti import Cupti, driver_version, find_cupti

INJECTION = "CUDA_INJECTION64_PATH"
NVTX_INJECTION = "NVTX_INJECTION64_PATH"
NAME = "cubectl_cuda"
# A function that any program which can use this API names.
MARK = "cuLaunchKernel"
KEEP_LINES = Path(__file__).with_name("keep_lines.sh")
# Nsight Compute's own choice on an H100. A multiprocessor takes its warps in turn, so with longer
# intervals a short kernel's samples favour its oldest warps, and shares are off by many points.
SAMPLE_CYCLES = 1 << 11

# The probe's name for each of CUPTI's numbered types.
_RECORD_TYPES = {
    "KERNEL_RECORD": "Kernel",
    "COPY_RECORD": "Memcpy",
    "PEER_COPY_RECORD": "MemcpyPtoP",
    "FILL_RECORD": "Memset",
    "MEMORY_RECORD": "Memory",
    "DEVICE_RECORD": "Device",
}
# The driver's calls by what the probe learns from them, as patterns of the start of their names.
_CALLS = {
    "ISSUING_CALLS": "Launch(?:Kernel|Cooperative)|GraphLaunch|Memcpy|Memset",
    "BLOCKING_CALLS": "CtxCreate|DevicePrimaryCtxRetain|Graph(?:Instantiate|Upload|ExecUpdate)",
}
# Nsight Compute attaches through a variable of its own.
_OTHER_PROFILERS = (INJECTION, "NV_COMPUTE_PROFILER_PERFWORKS_DIR")
_DETACH = "run without Nsight or any other CUDA profiler: CUPTI serves one tool at a time"
_MATCH_DRIVER = "use the CUPTI of the CUDA release that nvidia-smi shows, through CUDA_PATH"
# By words in the name of CUPTI's error. The first that fits counts.
_CAUSES = {
    "VIRTUALIZED": (
        "this virtual GPU does not allow profiling",
        "have the hypervisor's administrator enable profilers for the vGPU",
    ),
    "INSUFFICIENT_PRIVILEGES": (
        "the GPU's performance counters are restricted to administrators",
        "run as root (in a container, with --cap-add SYS_ADMIN), or load the nvidia module with "
        "NVreg_RestrictProfilingToAdminUsers=0",
    ),
    "MULTIPLE_SUBSCRIBERS": ("another profiler is attached to the program", _DETACH),
    "HARDWARE_BUSY|MAX_LIMIT_REACHED": (
        "another tool holds the GPU's performance counters",
        "stop it, or with DCGM run `dcgmi profile --pause`",
    ),
    "PCSampling.*(NOT_SUPPORTED|UNKNOWN|NOT_INITIALIZED)": (
        "this GPU cannot be sampled: that takes Volta or later, and no sandbox that hides counters",
        "use --timer gpu for kernel times, or --count on Vulkan for lines",
    ),
    "NOT_SUPPORTED": ("CUPTI does not support this GPU as it is set up", "use --timer log"),
    "NOT_INITIALIZED|NOT_COMPATIBLE|INVALID_DEVICE": (
        "this CUPTI does not work with the driver or the GPU",
        _MATCH_DRIVER,
    ),
}


def has_driver() -> bool:
    return driver_version() is not None


def prepare(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that load the probe, which is built if need be."""
    for name in _OTHER_PROFILERS:
        value = environment.get(name)
        if value and Path(value).name != f"lib{NAME}.so":
            raise InputError(f"another profiler is attached: {name} is {value}", fix=_DETACH)
    probe = str(build_probe(find_cupti(environment, driver_version()), environment))
    return {INJECTION: probe, NVTX_INJECTION: environment.get(NVTX_INJECTION) or probe}


def sampling_variables(cubins: Path) -> dict[str, str]:
    """With these the probe times nothing, but samples, and keeps line tables in that folder."""
    exponent = SAMPLE_CYCLES.bit_length() - 1
    return {"CUBECTL_PROBE_SAMPLE": str(exponent), "CUBECTL_PROBE_CUBINS": str(cubins)}


def keeping_lines(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that put keep_lines.sh in the place of clang-format.

    Its folder stays the same, since a build script may run again when PATH changes.
    """
    folder = user_cache_path("cubectl") / "probes" / "keep-lines"
    write_bytes(folder / "clang-format", KEEP_LINES.read_bytes())
    (folder / "clang-format").chmod(0o755)
    others = [entry for entry in os.get_exec_path(environment) if entry != str(folder)]
    formatter = shutil.which("clang-format", path=os.pathsep.join(others))
    variables = {"PATH": os.pathsep.join([str(folder), *others])}
    return variables | ({"CUBECTL_PROBE_FORMATTER": formatter} if formatter else {})


def trial_command() -> list[str]:
    """A program that makes one launch, or else says on stderr why it cannot."""
    return [sys.executable, "-I", str(Path(__file__).with_name("cuda_trial.py"))]


def explain_fault(fault: str) -> InputError:
    """The cause and fix of a fault that the probe recorded."""
    for pattern, (cause, fix) in _CAUSES.items():
        if re.search(pattern, fault):
            return InputError(f"{cause} ({fault})", fix=fix)
    return InputError(f"the CUDA probe stopped: {fault}", fix="run `cubectl doctor`")


def sources() -> list[Path]:
    return [*SHARED_SOURCES, *sorted(SOURCES.glob("cuda/*.c"))]


def definitions(cupti: Cupti) -> list[str]:
    """Flags that name the records which this CUPTI writes, the newest of each kind, and the calls
    that it knows."""
    header = cupti.include[0] / "cupti_activity.h"
    text = header.read_text(errors="replace")
    flags = []
    for ours, theirs in _RECORD_TYPES.items():
        numbers = re.findall(rf"\}} *CUpti_Activity{theirs}(\d+);", text)
        if not numbers:
            raise InputError(f"it has no record {theirs}", path=header, fix=_MATCH_DRIVER)
        flags.append(f"-D{ours}=CUpti_Activity{theirs}{max(numbers, key=int)}")
    text = (cupti.include[0] / "cupti_driver_cbid.h").read_text(errors="replace")
    for ours, names in _CALLS.items():
        ids = re.findall(rf"CBID_cu(?:{names})\w* *= *(\d+)", text)
        flags.append(f"-D{ours}={','.join(ids)}")
    return flags


def build_probe(cupti: Cupti, environment: Mapping[str, str], flags: Sequence[str] = ()) -> Path:
    return build(
        NAME,
        sources(),
        environment,
        include=cupti.include,
        libraries=[cupti.library, "dl"],
        flags=[*definitions(cupti), *flags],
    )
