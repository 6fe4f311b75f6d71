"""Finds NVIDIA's driver, and a CUPTI with its headers that suits it."""

import ctypes
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cubectl.errors import InputError

Version = tuple[int, int]

# A later major release may drop the interface that the probe uses, which 13 calls deprecated.
_OLDEST, _NEWEST = 12, 13
# From here on, programs time their work with cuEventElapsedTime_v2, which an older CUPTI misses.
_NEW_EVENT_TIMES = (12, 8)
# CUDA 12's minor release by CUPTI's own number. From 13 on, that number spells the release.
_MINORS_OF_12 = {19: 0, 20: 2, 21: 3, 22: 4, 23: 5, 24: 6, 25: 7, 26: 8, 27: 9, 28: 9}
_TOOLKIT_VARIABLES = ("CUDA_PATH", "CUDA_HOME", "CUDA_ROOT", "CONDA_PREFIX")
_USUAL_TOOLKITS = (Path("/usr/local/cuda"), Path("/opt/cuda"), Path("/usr"))
_NEEDED_HEADERS = ("cupti_version.h", "cuda.h", "crt/host_defines.h")
_WHEELS_FOR_12 = "nvidia-cuda-cupti-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12"
_WHEELS_FOR_13 = " ".join(f"'nvidia-cuda-{name}==13.*'" for name in ("cupti", "runtime", "crt"))


@dataclass(frozen=True)
class Cupti:
    library: Path
    include: tuple[Path, ...]
    """Its own headers' folder comes first."""
    version: Version
    """Of the CUDA release that it belongs to."""


@cache
def driver_version() -> Version | None:
    """The newest CUDA that the driver runs, or None with no driver. The GPU is not woken."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    number = ctypes.c_int()
    # A toolkit's stub library loads, and then refuses every call.
    return None if driver.cuDriverGetVersion(ctypes.byref(number)) else _version(number.value)


def find_cupti(environment: Mapping[str, str], driver: Version | None) -> Cupti:
    """The first of those that suit the driver best."""
    found = [cupti for roots in _installations(environment) if (cupti := _cupti_in(roots))]
    newest = min(driver[0], _NEWEST) if driver else _NEWEST
    if usable := [cupti for cupti in found if cupti.version[0] <= newest]:
        return min(usable, key=lambda cupti: _misfits(cupti.version, driver or cupti.version))
    if driver and driver[0] < _OLDEST:
        problem = f"the NVIDIA driver runs CUDA {driver[0]}.{driver[1]}, too old for the probe"
        raise InputError(problem, fix=f"update the driver to one for CUDA {_OLDEST} or later")
    wheels = _WHEELS_FOR_12 if driver and driver[0] == _OLDEST else _WHEELS_FOR_13
    fix = f"pip install {wheels}, or set CUDA_PATH to a CUDA toolkit that has CUPTI"
    if found and found[0].version[0] > _NEWEST:
        problem = f"this CUPTI is of CUDA {found[0].version[0]}, and the probe knows {_NEWEST}"
        raise InputError(problem, path=found[0].library, fix=fix)
    if found and driver:
        problem = f"this CUPTI needs a driver for CUDA {found[0].version[0]}, not {driver[0]}"
        raise InputError(problem, path=found[0].library, fix=fix)
    raise InputError("CUPTI, NVIDIA's tracing library, was not found with its headers", fix=fix)


def _misfits(cupti: Version, driver: Version) -> tuple[bool, ...]:
    """The worst comes first. A later minor release works with an earlier driver."""
    return cupti < _NEW_EVENT_TIMES <= driver, cupti[0] != driver[0], cupti > driver


def _release_of(header: Path) -> Version:
    """By CUPTI's own header: the cuda.h beside it may be of another wheel's release."""
    stated = re.search(rb"#define CUPTI_API_VERSION +(\d+)", header.read_bytes())
    number = int(stated[1]) if stated else 0
    if number in _MINORS_OF_12:
        return 12, _MINORS_OF_12[number]
    return number // 10_000, number // 100 % 100


def _version(number: int) -> Version:
    return number // 1000, number % 1000 // 10


def _installations(environment: Mapping[str, str]) -> Iterator[Sequence[Path]]:
    """For each, the folders that hold its `include` and `lib`."""
    named = [Path(environment[name]) for name in _TOOLKIT_VARIABLES if environment.get(name)]
    yield from map(_toolkit, named)
    for wheels in (Path(entry, "nvidia").absolute() for entry in sys.path):
        yield from ([shared] for shared in sorted(wheels.glob("cu[0-9]*"), reverse=True))
        yield [wheels / "cuda_cupti", wheels / "cuda_runtime", wheels / "cuda_nvcc"]
    if nvcc := shutil.which("nvcc", path=environment.get("PATH")):
        yield _toolkit(Path(nvcc).resolve().parent.parent)
    yield from map(_toolkit, _USUAL_TOOLKITS)


def _toolkit(root: Path) -> list[Path]:
    root = root.absolute()
    return [root / "extras" / "CUPTI", root, *sorted(root.glob("targets/*"))]


def _cupti_in(roots: Sequence[Path]) -> Cupti | None:
    folders = [root / "include" for root in roots]
    homes = [
        next((at for at in folders if (at / name).is_file()), None) for name in _NEEDED_HEADERS
    ]
    include = [home for home in homes if home]
    if len(include) < len(homes):
        return None
    version = _release_of(include[0] / "cupti_version.h")
    name = f"libcupti.so.{version[0]}"
    patterns = (f"lib64/{name}", f"lib/{name}", f"lib/*-linux-gnu/{name}")
    libraries = [path for root in roots for pattern in patterns for path in root.glob(pattern)]
    if version[0] < _OLDEST or not libraries:
        return None
    return Cupti(libraries[0], tuple(dict.fromkeys(include)), version)
