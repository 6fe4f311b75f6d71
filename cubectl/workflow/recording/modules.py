"""`--spirv`: keeps the program's modules, from CubeCL's dumps or from the Vulkan layer."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cubectl.settings.line_info import WITH_LINES
from cubectl.workflow.recording.collector import Context
from cubectl.workflow.recording.environment import why_no_lines
from cubectl.workflow.recording.gpu_timer import PROBE_MODULES
from cubectl.workflow.recording.spirv_dumps import copy_module, dump_folder, dumped_modules
from cubectl.workflow.runs.run_record import SPIRV_FOLDER

_IF_THE_BUILD_FAILED = (
    "no SPIR-V was dumped. If the build failed: some crates do not compile with CUBECL_DEBUG=1, "
    "and CUBECL_DEBUG=0 gives dumps without source lines"
)


class Modules:
    def __init__(self, context: Context, *, by_probe: bool, by_dumps: bool) -> None:
        """With both, the layer's modules are kept if it saw any."""
        self._context, self._by_probe, self._by_dumps = context, by_probe, by_dumps
        self._folders: list[Path] = []

    @contextmanager
    def collecting(self, environment: dict[str, str]) -> Iterator[None]:
        context = self._context
        is_wanted = context.configuration.settings.run.spirv
        with ExitStack() as stack:
            self._stack = stack
            if is_wanted and self._by_probe:
                # The layer sees each module as it is, so this sets nothing that would rebuild.
                environment[PROBE_MODULES] = stack.enter_context(TemporaryDirectory("", "cubectl-"))
                self._folders.append(Path(environment[PROBE_MODULES]))
            if is_wanted and self._by_dumps:
                waiting = "waiting for another `cubectl run --spirv` of this project"
                project = context.configuration.project_folder
                folder = stack.enter_context(dump_folder(project, lambda: context.note(waiting)))
                environment |= self._dump_variables(folder)
                self._folders.append(folder)
            if is_wanted and not self._folders:
                context.warn("no SPIR-V is collected without profiling")
            yield

    def prefer_dumps_so_far(self) -> None:
        """Those of a logged run have lines, and a run without the log writes over them."""
        if self._by_dumps and self._folders and dumped_modules(self._folders[-1]):
            copy = Path(self._stack.enter_context(TemporaryDirectory("", "cubectl-")))
            shutil.copytree(self._folders[-1], copy, dirs_exist_ok=True)
            self._folders.insert(0, copy)

    @property
    def _folder(self) -> Path | None:
        return next(filter(dumped_modules, self._folders), None)

    def _dump_variables(self, folder: Path) -> dict[str, str]:
        release = self._context.release
        if not (variable := release.behaviour.dump_variable):
            return {}
        if not release.behaviour.debug_symbols:
            self._context.warn(f"{release} gives kernels no source lines; {WITH_LINES}")
        elif reason := why_no_lines(self._context.configuration):
            self._context.warn(f"the SPIR-V dumps will have no source lines: {reason}")
        else:
            return {variable: str(folder), "CUBECL_DEBUG": "1"}
        return {variable: str(folder)}

    def names(self, run: Path) -> tuple[str, ...]:
        """In the run's folder. A file of the user's that has such a name is left alone."""
        found = dumped_modules(self._folder) if self._folder else []
        names = (f"{SPIRV_FOLDER}/{module.as_posix()}" for module in found)
        self._names = tuple(name for name in names if not (run / name).exists())
        return self._names

    def keep(self, run: Path, *, has_failed: bool) -> None:
        if not self._folders:
            return
        if not (folder := self._folder) or not self._names:
            self._context.warn(self._why_none(has_failed))
            return
        for name in self._names:
            copy_module(folder / Path(name).relative_to(SPIRV_FOLDER), run / name)
        release = self._context.release
        if (
            len(self._folders) == 2
            and folder == self._folders[0]
            and release.behaviour.lines_need_log
        ):
            self._context.note(f"{release} gives modules their source lines only with --timer log")

    def _why_none(self, has_failed: bool) -> str:
        if not self._by_dumps:
            return "no SPIR-V was seen: the program made no compute pipeline on Vulkan"
        if has_failed:
            return _IF_THE_BUILD_FAILED
        needs = "the `wgpu-spirv` feature and a Vulkan device"
        if self._context.release.behaviour.dump_needs_feature:
            needs += ", and on this release the `spirv-dump` feature of cubecl-wgpu"
        return (
            f"no SPIR-V was dumped. That takes {needs}, the compilation cache off, "
            "and a command that builds the program, such as `cargo run`"
        )
