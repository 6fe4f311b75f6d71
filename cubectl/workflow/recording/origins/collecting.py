"""Turns the hooks on beside the GPU timer, and resolves their stacks while the program is there."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cubectl.errors import InputError
from cubectl.probes.hooks.programs import HookedProgram, Located
from cubectl.profile.readers.hooks.records import Kind, ProcessKey, Records, read_records
from cubectl.profile.readers.hooks.stacks_file import Crate, Program, write_stacks
from cubectl.workflow.recording.collector import Context
from cubectl.workflow.recording.gpu_timer import GpuCollector
from cubectl.workflow.recording.origins.building import hooked


class OriginsCollector:
    def __init__(self, context: Context) -> None:
        run = context.configuration.settings.run
        if run.timer == "log" or not run.profile:
            problem = "--origins needs the GPU timer"
            raise InputError(problem, fix="leave out --timer log and --no-profile")
        self._timer, self._note, self._warn = GpuCollector(context), context.note, context.warn
        self._programs: dict[bytes, HookedProgram | None] = {}
        self._library = Path()

    def build(self, command: tuple[str, ...], environment: dict[str, str]) -> tuple[str, ...]:
        build = hooked(command, environment, self._note)
        self._library = build.library
        environment |= build.variables
        return build.command

    def files(self, stem: str) -> dict[str, str]:
        return self._timer.files(stem) | {"hooks": f"{stem}.hooks", "stacks": f"{stem}.stacks.json"}

    @contextmanager
    def collecting(self, files: Mapping[str, Path], environment: dict[str, str]) -> Iterator[None]:
        environment["CUBECTL_HOOKS_LIBRARY"] = str(self._library)
        environment["CUBECTL_HOOKS_FILE"] = str(files["hooks"])
        self._programs.clear()  # Cargo may build them anew.
        with self._timer.collecting(files, environment):
            yield

    def finish(self, files: Mapping[str, Path]) -> None:
        by_program: dict[bytes, dict[ProcessKey, Records]] = defaultdict(dict)
        with files["hooks"].open("rb") as stream:
            for key, records in read_records(stream, str(files["hooks"]), [Kind.STACK]).items():
                by_program[records.program][key] = records
        resolved = []
        for path, processes in by_program.items():
            if path not in self._programs:
                self._programs[path] = HookedProgram.open(Path(os.fsdecode(path)))
            if program := self._programs[path]:
                resolved.append(_resolved(program, processes))
            else:
                self._warn(f"{os.fsdecode(path)} is gone or was stripped, so it has no origins")
        write_stacks(files["stacks"], resolved)


def _resolved(program: HookedProgram, processes: Mapping[ProcessKey, Records]) -> Program:
    addresses = {
        address
        for records in processes.values()
        for stack in records.named[Kind.STACK]
        for address in records.words(Kind.STACK, stack)
    }
    frames: dict[Located, int] = {}
    at_addresses = {
        address: [frames.setdefault(frame, len(frames)) for frame in program.frames_at(address)]
        for address in sorted(addresses)
    }
    return Program(
        package=program.facts["package"],
        processes=list(processes),
        crates={name: Crate(**facts) for name, facts in sorted(program.facts["crates"].items())},
        frames=list(frames),
        addresses={address: found for address, found in at_addresses.items() if found},
    )
