"""`--timer log`: CubeCL's own log, and the sinks that recording it displaces."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.settings.translation import LogOption, Sink, log_sink
from cubectl.workflow.recording.collector import Context
from cubectl.workflow.recording.environment import LOG_VARIABLE, OPTION_VARIABLE


class LogCollector:
    def __init__(self, context: Context, option: LogOption | None = None) -> None:
        settings = context.configuration.settings
        asked = LogOption.parse(settings.debug.option or "debug")
        option = option or LogOption(asked.compilation, asked.level or "medium")
        self._option = option.spelled_for(context.release.behaviour)
        self._sinks = _user_sinks(context)
        self._warn = context.warn

    def files(self, stem: str) -> dict[str, str]:
        return {"log": f"{stem}.log"}

    @contextmanager
    def collecting(self, files: Mapping[str, Path], environment: dict[str, str]) -> Iterator[None]:
        log = files["log"].resolve()
        log.write_bytes(b"")
        environment |= {LOG_VARIABLE: str(files["log"]), OPTION_VARIABLE: self._option}
        yield
        for sink in self._sinks if log.stat().st_size else ():
            try:
                append(log, sink)
            except (OSError, ValueError) as error:
                self._warn(f"cannot copy the log to {sink}: {error}")


def _user_sinks(context: Context) -> list[Sink]:
    """Where the log would have gone. Streams that cubecl.toml names are served by CubeCL."""
    log, behaviour = context.configuration.settings.debug.log, context.release.behaviour
    sink = log_sink(log, behaviour)
    sinks = [sink] if sink else []
    is_replaced = isinstance(sink, Path) or (sink is None and log is not None)
    if not is_replaced and (file := find_cubecl_file(context.release)):
        for section in ("profiling", "compilation", "autotune"):
            path = file.get(f"{section}.logger.file")
            if isinstance(path, str) and file.get(f"{section}.logger.level") != "disabled":
                sinks.append(Path(path))
    return list(dict.fromkeys(sinks))


def append(log: Path, sink: Sink) -> None:
    stream: BinaryIO
    with log.open("rb") as source, ExitStack() as stack:
        if isinstance(sink, Path):
            with suppress(FileNotFoundError):
                if sink.samefile(log):
                    return
            sink.parent.mkdir(parents=True, exist_ok=True)
            stream = stack.enter_context(sink.open("ab"))
        else:
            stream = (sys.stdout if sink == "stdout" else sys.stderr).buffer
        shutil.copyfileobj(source, stream)
        stream.flush()
