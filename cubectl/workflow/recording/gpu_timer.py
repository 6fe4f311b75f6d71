"""`--timer gpu`: turns on whichever probe the program meets."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cubectl.errors import CubectlError, InputError
from cubectl.probes import cuda
from cubectl.workflow.recording.collector import Context

PROBE_FILE = "CUBECTL_PROBE_FILE"
PROBE_MODULES = "CUBECTL_PROBE_MODULES"


class GpuCollector:
    def __init__(self, context: Context) -> None:
        from cubectl.probes import vulkan

        if sys.platform != "linux":
            problem = "the GPU timer needs Linux with CUDA or Vulkan; Metal has no probe"
            raise InputError(problem, fix="record with --timer log")
        self._variables: dict[str, str] = {}
        self.marks: dict[str, str] = {}
        """For each API whose probe is ready, a function by which its programs are known."""
        failures = []
        probes = [("cuda", cuda.prepare, cuda.MARK)] if cuda.has_driver() else []
        probes.append(("vulkan", vulkan.prepare, vulkan.MARK))
        for api, prepare, mark in probes:
            try:
                self._variables |= prepare(os.environ)
                self.marks[api] = mark
            except CubectlError as error:
                failures.append(error)
        if len(failures) == len(probes):
            raise failures[0]
        for failure in failures:
            context.warn(f"only one of CUDA and Vulkan is timed: {failure}\nfix: {failure.fix}")

    def files(self, stem: str) -> dict[str, str]:
        return {"probe": f"{stem}.probe"}

    @contextmanager
    def collecting(self, files: Mapping[str, Path], environment: dict[str, str]) -> Iterator[None]:
        files["probe"].write_bytes(b"")
        environment |= self._variables | {PROBE_FILE: str(files["probe"])}
        yield
