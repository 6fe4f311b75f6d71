"""Writes a profiling log as CubeCL 0.3 to 0.5 do."""

from typing import Literal, TextIO, TypeVar

from cubectl.profile.exports.log_table import cubecl_table
from cubectl.profile.model.table_row import Row
from cubectl.profile.readers.text_log.durations import rust_duration

T = TypeVar("T")
ProfileLevel = Literal["basic", "medium", "full"]

_LEVELS: dict[str, ProfileLevel] = {
    "profile": "basic",
    "profile-medium": "medium",
    "profile-full": "full",
}


class ProfileLogger:
    """Logs to `stream`, or nowhere if that is None.

    `option` is a value of CUBECL_DEBUG_OPTION: `debug`, `profile`, `profile-medium` or
    `profile-full`, joined by `|`. The last profile word wins, and other words are ignored.
    """

    def __init__(self, stream: TextIO | None, option: str = "debug|profile") -> None:
        words = option.split("|")
        levels = [_LEVELS[word] for word in words if word in _LEVELS]
        self._stream = stream
        self._level = levels[-1] if levels and stream is not None else None
        self._logs_debug = "debug" in words or not levels
        self._rows: dict[str, Row] = {}

    def is_activated(self) -> bool:
        return self._stream is not None

    def profile_level(self) -> ProfileLevel | None:
        return self._level

    def register_profiled(self, name: str, duration_ns: int) -> None:
        """Count a launch under the first line of its name, and trace it from level `medium` up."""
        if duration_ns < 0:
            raise ValueError(f"a duration cannot be negative: {duration_ns}")
        key = name.partition("\n")[0]
        before = self._rows.get(key, Row(key, 0, 0))
        self._rows[key] = Row(key, before.launches + 1, before.total_ns + duration_ns)
        if self._level in ("medium", "full"):
            self._log(f"| {rust_duration(duration_ns):<10} | {name}")

    def profile_summary(self) -> None:
        """Log the table of the launches since the last one."""
        if self._level:
            self._log(cubecl_table(self._rows.values()))
            self._rows = {}

    def debug(self, message: T) -> T:
        """Log `message` unless the option asks for profiling alone, and return it."""
        if self._logs_debug:
            self._log(str(message))
        return message

    def _log(self, message: str) -> None:
        if self._stream is not None:
            self._stream.write(message + "\n")
            self._stream.flush()
