"""`--timer auto`: the GPU timer where a probe can see the program, and else CubeCL's log.

Which it is shows only once the program is built. So both are offered, and the preloaded witness
hides the log from a program that can call an API which has a probe.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cubectl.probes import witness
from cubectl.workflow.recording.environment import LOG_VARIABLE
from cubectl.workflow.recording.gpu_timer import GpuCollector
from cubectl.workflow.recording.log_timer import LogCollector

_APIS_OF_BURN = {"cuda": {"cuda"}} | {name: {"vulkan"} for name in ("vulkan", "wgpu", "webgpu")}


def possible_apis() -> set[str]:
    """Those with a probe that BURN_DEVICE leaves the program."""
    device = os.environ.get("BURN_DEVICE", "").lower()
    return _APIS_OF_BURN.get(device, set()) if device else {"cuda", "vulkan"}


class AutoCollector:
    def __init__(self, gpu: GpuCollector, log: LogCollector) -> None:
        self._gpu, self._log = gpu, log
        self._marks = " ".join(mark for api, mark in gpu.marks.items() if api in possible_apis())

    def files(self, stem: str) -> dict[str, str]:
        return self._log.files(stem) | self._gpu.files(stem)

    @contextmanager
    def collecting(self, files: Mapping[str, Path], environment: dict[str, str]) -> Iterator[None]:
        environment[witness.MARKS] = self._marks
        if LOG_VARIABLE in environment:
            environment[witness.QUIET_LOG] = environment[LOG_VARIABLE]
        with self._gpu.collecting(files, environment), self._log.collecting(files, environment):
            yield
