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
from cubectl.units import counted
from cubectl.workflow.recording.collector import Context
from cubectl.workflow.recording.counting.cubecl_cache import read_cubecl_cache
from cubectl.workflow.recording.counting.modules import Modules
from cubectl.workflow.recording.counting.tallying import tally
from cubectl.workflow.recording.gpu_timer import PROBE_FILE
from cubectl.workflow.recording.losses import Ledger


class CountCollector:
    def __init__(self, context: Context) -> None:
        if sys.platform != "linux":
            fix = "count in a Linux container, on Mesa's lavapipe; it needs no GPU"
            raise InputError("counting needs Linux and Vulkan", fix=fix)
        self._context = context
        self._variables = vulkan.prepare(os.environ)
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
