"""The collector of a counted repeat."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cubectl.errors import InputError
from cubectl.probes import vulkan
from cubectl.probes.rewriting import serving
from cubectl.profile.work.document import CountsRecord, write_counts
from cubectl.settings.cargo_project import find_cargo_project
from cubectl.settings.line_info import profile_gives_lines
from cubectl.units import counted
from cubectl.workflow.recording.collector import Context
from cubectl.workflow.recording.counting.cubecl_cache import read_cubecl_cache
from cubectl.workflow.recording.counting.modules import Modules
from cubectl.workflow.recording.counting.tallying import tally
from cubectl.workflow.recording.environment import why_no_lines
from cubectl.workflow.recording.gpu_timer import PROBE_FILE
from cubectl.workflow.recording.losses import Ledger

_CHOSEN_FIRST = {"burn/cuda", "burn/rocm"}


def _for_every_run(context: Context) -> dict[str, str]:
    """Those that the user has set stay."""
    configuration, behaviour = context.configuration, context.release.behaviour
    command, folder = configuration.settings.run.command, configuration.project_folder
    # CubeCL picks kernels by the subgroup size, which lavapipe would take from the CPU.
    wanted = {"LP_NATIVE_VECTOR_WIDTH": "256"}
    project = find_cargo_project(command, configuration.cargo_folders())
    if project and "burn/vulkan" in project.features and project.features & _CHOSEN_FIRST:
        wanted["BURN_DEVICE"] = "vulkan"
    # In earlier releases, lines need CubeCL's log as well.
    can_have_lines = behaviour.debug_symbols and not behaviour.lines_need_log
    has_lines = profile_gives_lines(context.release, command, folder, os.environ)
    if can_have_lines and not has_lines and not why_no_lines(configuration):
        wanted["CUBECL_DEBUG"] = "1"
    return {name: value for name, value in wanted.items() if not os.environ.get(name)}


class CountCollector:
    def __init__(self, context: Context) -> None:
        if sys.platform != "linux":
            fix = "count in a Linux container, on Mesa's lavapipe; it needs no GPU"
            raise InputError("counting needs Linux and Vulkan", fix=fix)
        self._context = context
        self._variables = vulkan.prepare(os.environ)
        self.build_variables = _for_every_run(context)
        self._modules = Modules()
        self._choices_before = read_cubecl_cache(context.release, os.environ).choices

    def files(self, stem: str) -> dict[str, str]:
        return {"counts": f"{stem}.counts.json"}

    @contextmanager
    def collecting(
        self, files: Mapping[str, Path], environment: dict[str, str]
    ) -> Iterator[list[str]]:
        losses: list[str] = []
        with TemporaryDirectory(prefix="cubectl-") as scratch:
            records = Path(scratch, "counts.probe").absolute()
            records.touch()
            with serving(self._modules.rewrite) as rewriter:
                environment |= self._variables | rewriter | {PROBE_FILE: str(records)}
                yield losses
            losses += Ledger(records).losses()
            record = tally(records, self._modules)
        write_counts(files["counts"], self._with_cubecl_cache(record, environment))

    def _with_cubecl_cache(self, record: CountsRecord, environment: dict[str, str]) -> CountsRecord:
        """A warm-up run may have done the tuning, which leaves this one no trials to show."""
        cache = read_cubecl_cache(self._context.release, environment)
        if (made := cache.choices - self._choices_before) > 0:
            record = replace(record, autotune=f"autotune made {counted(made, 'choice')} by time")
        return replace(record, peaks=cache.peaks_of(record.devices))
