"""Reads autotune's decisions from the text log and from its JSON lines."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from cubectl.profile.readers.text_log.blocks import find_blocks, outside
from cubectl.profile.readers.text_log.durations import DURATION, parse_rust_duration

_TEXT_START, _JSON_START = "Fastest result ", '{"key":'
_HEADLINE = re.compile(r"Fastest result (.*?)\.(?:\s+(?:Top 3 times|Context):.*|\s*)")
_TOP_THREE = re.compile(r"Top 3 times: \[(.*?)\]")
_PAIR = re.compile(rf"\((\d{{1,9}}), ({DURATION})\)")
_STEP = re.compile(r" - Tuning: (.*) \(compilation & bench: ")
_RESULT = re.compile(rf"Autotune\[(\d{{1,9}})\] name (.*) => .*?median: ({DURATION})")
_DEBUG_FAILURE = re.compile(
    r"(?:^|[\]:>] )(Unknown|InvalidSamples|NoValidKernelFound|Skip|Launch)(\(.*\)| \{.*\})?\s*$"
)
_FAILURE_MESSAGES = "(?:The autotune is skipped|An unknown error|Rejected the|All samples are)"
_DEBUG_FIELD = re.compile(r'(\w+): "((?:[^"\\]|\\.)*)"')
_OTHER_LOGGERS = re.compile(r"\||Executing |\[Compiling kernel\]|checksum=")
# Without the autotune log, the `log` crate still tells what is being tuned.
_BEGUN = re.compile(r"\btune(?:::\w+)*\W+Tuning (.+)")
_FAILED_TIME = 2**64 * 10**9 - 1  # Rust's Duration::MAX.
# Trace lines come from another thread and may fall among the lines of a result.
_REACH = 200


@dataclass(frozen=True)
class Candidate:
    index: int
    name: str | None
    median_ns: int


@dataclass(frozen=True)
class Failure:
    name: str | None
    reason: str

    @property
    def was_skipped(self) -> bool:
        return self.reason.startswith(("Skip", "The autotune is skipped"))


@dataclass(frozen=True)
class Tuning:
    key: str
    """Starts with the winner's name if the log does not tell where that ends."""
    winner: str | None
    median_ns: int | None
    margin: float | None
    """How much slower the runner-up's median was: 0.25 is 25%. It can be negative, because CubeCL
    weighs the minimum and the spread too."""
    candidates: tuple[Candidate, ...]
    """As CubeCL ranks them."""
    failed: tuple[Failure, ...]


def _tuning(
    key: str, winner: str | None, candidates: list[Candidate], failed: list[Failure]
) -> Tuning:
    times = [candidate.median_ns for candidate in candidates]
    margin = times[1] / times[0] - 1 if len(times) > 1 and times[0] else None
    median = times[0] if times else None
    return Tuning(key, winner, median, margin, tuple(candidates), tuple(failed))


def _failure(kind: str, fields: dict[str, Any], rest: str = "") -> Failure:
    details = [str(value) for key, value in fields.items() if key != "name"]
    name = fields.get("name")
    return Failure(name and str(name), ": ".join(filter(None, [kind, *details, rest])))


def _from_json(line: str) -> Tuning:
    record = json.loads(line)
    candidates, failed = [], []
    for result in record["results"]:
        if outcome := result["outcome"].get("Ok"):
            median = outcome["computation"]["median"]
            nanoseconds = int(median["secs"]) * 10**9 + int(median["nanos"])
            candidates.append(Candidate(int(outcome["index"]), str(outcome["name"]), nanoseconds))
        else:
            error = result["outcome"]["Err"]
            kind, fields = (error, {}) if isinstance(error, str) else next(iter(error.items()))
            failed.append(_failure(kind, fields if isinstance(fields, dict) else {"": fields}))
    key = record["key"]
    text = key if isinstance(key, str) else json.dumps(key, separators=(",", ":"))
    return _tuning(text, candidates[0].name, candidates, failed)


@dataclass
class _TextResult:
    label: str
    """The winner's name and the key, joined by a hyphen. Either can hold hyphens."""
    steps: list[str] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    lines_since_last: int = 0
    failure_goes_on: bool = False

    def read(self, line: str) -> None:
        failure_goes_on, self.failure_goes_on = self.failure_goes_on, False
        if top_three := _TOP_THREE.search(line):
            for index, text in _PAIR.findall(top_three[1]):
                if (median := parse_rust_duration(text)) == _FAILED_TIME:
                    self.failed.append(Failure(None, "failed"))
                else:
                    self.candidates.append(Candidate(int(index), None, median))
        elif step := _STEP.search(line):
            self.steps.append(step[1])
        elif result := _RESULT.search(line):
            median = parse_rust_duration(result[3])
            self.candidates.append(Candidate(int(result[1]), result[2], median))
        elif named := self._named_failure(line):
            self.failed.append(named)
            self.failure_goes_on = named.reason.endswith(("happened.", "the problem."))
        elif failure_goes_on and line.strip() and not _OTHER_LOGGERS.search(line):
            last = self.failed.pop()
            self.failed.append(Failure(last.name, f"{last.reason} {line.strip()}"))
        elif self.candidates and (debug := _DEBUG_FAILURE.search(line)):
            fields = dict(_DEBUG_FIELD.findall(debug[2] or ""))
            rest = "" if fields else (debug[2] or "").strip("()")
            self.failed.append(_failure(debug[1], fields, rest))
        else:
            self.lines_since_last += 1
            return
        self.lines_since_last = 0

    def _named_failure(self, line: str) -> Failure | None:
        """From 0.11 a failure reads `NAME: message`, like much else in a log."""
        if not self.candidates:
            return None
        for name in sorted(self.steps, key=len, reverse=True):
            if found := re.search(rf"(?:^|\s){re.escape(name)}: (.*)", line):
                return Failure(name, found[1].strip())
        known = re.fullmatch(rf"(?:.*\] )?(.*): ({_FAILURE_MESSAGES}.*)", line)
        return Failure(known[1], known[2].strip()) if known else None

    def finished(self) -> Tuning:
        names = [candidate.name for candidate in self.candidates[:1] if candidate.name]
        fitting = (name for name in names or self.steps if self.label.startswith(f"{name}-"))
        winner = max(fitting, key=len, default=None)
        key = self.label if winner is None else self.label[len(winner) + 1 :]
        return _tuning(key, winner, self.candidates, self.failed)


class TuningReader:
    """Is given a log chunk by chunk."""

    def __init__(self) -> None:
        self._found: list[Tuning | _TextResult] = []
        self._current: _TextResult | None = None
        self._begun: dict[str, None] = {}
        self._unreadable = 0

    def add(self, text: bytearray) -> None:
        if self._current or any(sign in text for sign in (b"Fastest result ", b'{"', b"Tuning ")):
            for line in outside(text, find_blocks(text)).decode(errors="replace").split("\n"):
                self._add_line(line)

    def _add_line(self, line: str) -> None:
        if headline := _HEADLINE.fullmatch(line, max(line.find(_TEXT_START), 0)):
            self._current = _TextResult(headline[1])
            self._found.append(self._current)
        elif _JSON_START in line or '{"error":' in line:
            try:
                self._found.append(_from_json(line[line.index("{") :]))
            except (ValueError, LookupError, TypeError, AttributeError, StopIteration):
                self._unreadable += 1
            return
        elif "Tuning " in line and (begun := _BEGUN.search(line)):
            self._begun[begun[1].strip()] = None
        if self._current:
            self._current.read(line)
            if self._current.lines_since_last >= _REACH:
                self._current = None

    @property
    def tunings(self) -> list[Tuning]:
        """The decisions in the order of the log or, if it has none, the keys that were tuned."""
        decided = [one.finished() if isinstance(one, _TextResult) else one for one in self._found]
        return decided or [_tuning(key, None, [], []) for key in self._begun]

    @property
    def notes(self) -> list[str]:
        count = self._unreadable
        return [f"skipped {count} JSON line(s) that hold no decision"] if count else []
