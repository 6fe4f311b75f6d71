"""`--sample`: PC sampling on CUDA, with what each CubeCL release needs for its lines."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cubectl.probes import cuda
from cubectl.profile.lines.sample_file import write_samples
from cubectl.profile.lines.sample_records import read_sample_records
from cubectl.profile.readers.text_log.compilations import Compilation, read_compilations
from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.settings.line_info import WITH_LINES, profile_gives_lines
from cubectl.settings.translation import LogOption
from cubectl.workflow.recording.collector import Context
from cubectl.workflow.recording.environment import LOG_VARIABLE, OPTION_VARIABLE, why_no_lines
from cubectl.workflow.recording.gpu_timer import PROBE_FILE
from cubectl.workflow.recording.losses import Ledger
from cubectl.workflow.recording.sample_lines import located_samples
from cubectl.workflow.recording.trials import require_cuda_driver, sampling_trial
from cubectl.workflow.runs.run_record import WARM_UP_NAME


class SampleCollector:
    def __init__(self, context: Context) -> None:
        require_cuda_driver()
        self._context = context
        self._probe = cuda.prepare(os.environ)
        # Better now than after a whole training run.
        sampling_trial(self._probe)
        self.build_variables = _build_variables(context)
        """For every run of the program, or Cargo would build it twice."""
        release = context.release
        self._file = find_cubecl_file(release)
        self.needs_sources = not release.behaviour.debug_symbols
        """The lines are those of CUDA C++, whose text a logged warm-up run has to give."""
        # Where nothing names a release, a log costs nothing unless the program is CubeCL's.
        self._needs_log = release.behaviour.debug_symbols and release.behaviour.lines_need_log
        if self._needs_log or (self.needs_sources and shutil.which("clang-format")):
            self.build_variables |= cuda.keeping_lines(os.environ)
        if self._needs_log and self._file and self._file.get("compilation.cache"):
            context.warn(
                f"kernels from {release}'s compilation cache may have no Rust lines; "
                "turn compilation.cache off while you sample"
            )

    def files(self, stem: str) -> dict[str, str]:
        return {"samples": f"{stem}.samples.json"}

    @contextmanager
    def collecting(
        self, files: Mapping[str, Path], environment: dict[str, str]
    ) -> Iterator[list[str]]:
        losses: list[str] = []
        output = files["samples"]
        with TemporaryDirectory(prefix="cubectl-") as folder:
            scratch = Path(folder)
            records, log = scratch / "samples.probe", scratch / "compilations.log"
            records.touch()
            environment |= self._probe | cuda.sampling_variables(scratch)
            environment[PROBE_FILE] = str(records)
            if self._needs_log and not self._logs_compilations(environment):
                option = LogOption(True, None).spelled_for(self._context.release.behaviour)
                environment |= {LOG_VARIABLE: str(log), OPTION_VARIABLE: option}
            yield losses
            losses += Ledger(records).losses()
            with records.open("rb") as stream:
                found = read_sample_records(stream, "the probe's samples")
            samples = located_samples(
                found,
                cubins=scratch,
                compilations=_compilations(log, output.with_name(WARM_UP_NAME)),
                settings=self._context.configuration.settings.source,
            )
        write_samples(output, samples)
        if not samples.counts:
            self._context.warn("no samples: the program ran no CUDA kernel, or only for an instant")
        for note in samples.notes:
            self._context.warn(note)

    def _logs_compilations(self, environment: Mapping[str, str]) -> bool:
        """cubecl.toml can ask for that alone. The variable also makes CubeCL wait for launches."""
        level = self._file.get("compilation.logger.level") if self._file else None
        return level == "full" and LOG_VARIABLE not in environment


def _build_variables(context: Context) -> dict[str, str]:
    release, configuration = context.release, context.configuration
    command, folder = configuration.settings.run.command, configuration.project_folder
    if not release.behaviour.debug_symbols:
        context.note(f"{release} has no Rust lines, so these are of its CUDA C++; {WITH_LINES}")
    elif profile_gives_lines(release, command, folder, os.environ):
        pass
    elif reason := why_no_lines(configuration):
        context.warn(f"the samples will have no Rust lines: {reason}")
    else:
        return {"CUBECL_DEBUG": "1"}
    return {}


def _compilations(*logs: Path) -> Iterator[Compilation]:
    for log in filter(Path.is_file, logs):
        with log.open("rb") as stream:
            yield from read_compilations(stream, str(log))
