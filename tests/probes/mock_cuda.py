"""A machine with a mock NVIDIA driver, on which the real probe is built against real headers."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from cubectl.errors import InputError
from cubectl.probes import cuda
from cubectl.probes.building import SOURCES
from cubectl.probes.cupti import find_cupti
from tests.support import CUBECTL, ROOT, missing

PRELUDE = """
import ctypes, os, sys, time
driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == 0
driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)

def load(name, code=""):
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuModuleLoadData(ctypes.byref(module), f".version 8.0 {code}".encode())
    driver.cuModuleGetFunction(ctypes.byref(function), module, name.encode())

    def launch(nanoseconds=1000, times=1):
        argument = ctypes.c_uint64(nanoseconds)
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(argument))
        for _ in range(times):
            driver.cuLaunchKernel(function, 8, 4, 2, 64, 2, 1, 100, None, arguments, None)

    return launch
"""


def real_cupti():
    try:
        return find_cupti({}, None)
    except InputError:
        missing("CUPTI (pip install '.[cuda]')")


def program(code):
    return [sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(code)]


@dataclass(frozen=True)
class Machine:
    folder: TemporaryDirectory

    @property
    def variables(self):
        """The probe is built once for all tests, in a cache of this machine's."""
        root = self.folder.name
        return {"CUDA_PATH": root, "LD_LIBRARY_PATH": f"{root}/lib", "XDG_CACHE_HOME": root}

    def run(self, command, **variables):
        environment = os.environ | self.variables | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def cubectl(self, *arguments, **variables):
        return self.run([*CUBECTL, *arguments], PYTHONPATH=str(ROOT), **variables)


@cache
def machine(*flags):
    """`flags` go to the compiler of the driver."""
    real, folder = real_cupti(), TemporaryDirectory()
    include, lib = Path(folder.name, "include"), Path(folder.name, "lib")
    include.mkdir()
    lib.mkdir()
    for header in {h.name: h for at in real.include[::-1] for h in at.iterdir()}.values():
        (include / header.name).symlink_to(header)
    source = Path(__file__).with_suffix(".c")
    command = ["cc", "-shared", "-fPIC", f"-isystem{include}", *cuda.definitions(real), source]
    command += flags
    subprocess.run([*command, "-o", lib / real.library.name, "-ldl", "-pthread"], check=True)
    (lib / "libcuda.so.1").symlink_to(real.library.name)
    return Machine(folder)


def build_client(*flags):
    """cuda_client.c, with NVIDIA's own NVTX headers."""
    root = machine(*flags).folder.name
    if not Path(root, "include", "nvtx3").is_dir():
        missing("NVTX (pip install nvidia-nvtx)")
    source = Path(__file__).with_name("cuda_client.c")
    command = ["cc", "-g", *flags, f"-isystem{root}/include", source, f"{root}/lib/libcuda.so.1"]
    subprocess.run([*command, "-o", "cuda_client", "-ldl", "-pthread"], check=True)
    return "./cuda_client"


if __name__ == "__main__":
    # The flags with which a linter can read the probe.
    found = find_cupti({}, None)
    headers = [f"-I{SOURCES}", *(f"-isystem{folder}" for folder in found.include)]
    print("-std=gnu11", *headers, *cuda.definitions(found))
