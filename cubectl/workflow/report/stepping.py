"""The account's rows and the pictures of steps, packed for the page's script."""

import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cubectl.profile.host.building import graph_of
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import Table
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.causes import Cause
from cubectl.profile.timeline.model import Steps, cause_name
from cubectl.workflow.report.picture import Label, Painter

_MOST_ROWS = 1 << 17
# Launches and single steps to draw, and then the same for threads. The first that fits is taken.
_EFFORTS = ((600_000, 200, 40_000, 12), (100_000, 200, 20_000, 8), (10_000, 20, 5_000, 3))
_SLOWEST = 20
_BYTES_OF_A_LABEL = 200


@dataclass(frozen=True)
class Drawn:
    packed: Mapping[str, Mapping[str, str]]
    """The columns of `steps` and of `blocks`."""
    tracks: Sequence[tuple[int, str]]
    labels: Sequence[Label]
    most_launches: int | None
    """Set if a step has more, so that only its longest are drawn."""


def slowest_step(account: Account) -> int:
    """After start-up, from 1."""
    settled = account.steps.settled if account.steps else 0
    return settled + int(account.durations_ns[settled:].argmax()) + 1


def drawn_steps(account: Account, totals: Steps, asked: Sequence[int], room: int) -> Drawn:
    """Takes at most `room` bytes, if the least effort does."""
    count, steps = len(account.starts), account.steps
    sizes = steps.sizes if steps else np.array([len(account.lane.trace.starts_ns)])
    named = [*asked, totals.median_step.number if totals.median_step else 1, slowest_step(account)]
    named += (one.number for one in totals.outliers)
    slow = np.argsort(-account.durations_ns, kind="stable")[:_SLOWEST]
    # Multiples of the golden ratio fall evenly, however few of them are taken.
    spread = (np.arange(500) * 0.618034 % 1 * count).astype(np.int64)
    order = np.array(list(dict.fromkeys(np.r_[np.array(named) - 1, slow, spread].tolist())))

    causes = [cause for cause in Cause if account.rows[:, cause].any()]

    def chosen(most_launches: int, most_steps: int) -> Integers:
        if sizes.sum() <= most_launches and count <= _MOST_ROWS:
            return np.arange(count)
        fitting = min(int(np.cumsum(sizes[order]).searchsorted(most_launches)), most_steps)
        return np.sort(order[: max(fitting, len(asked) + 2)])

    for most, most_steps, *for_threads in _EFFORTS:
        painter, drawn, detail = Painter(account), chosen(most, most_steps), np.zeros(count, int)
        windows = Intervals.union((account.starts[drawn], account.ends[drawn]))
        blocks = [painter.device(windows, most)]
        detail[drawn] = 1
        with_threads = np.intersect1d(chosen(*for_threads), drawn)
        with_threads = with_threads[(sizes[with_threads] > 0) & (sizes[with_threads] <= most // 10)]
        for numbers, threads in _threads(account, painter, with_threads):
            blocks += threads
            detail[numbers] = 2
        rows = _rows(account, np.flatnonzero(detail))
        columns: dict[str, Integers] = {
            cause_name(cause): account.rows[rows, cause] for cause in causes
        }
        columns |= {
            "skip": np.diff(rows, prepend=-1),
            "lead": _leads(account.starts[rows], account.ends[rows], account),
            "launches": sizes[rows],
            "compilations": account.compilations[rows],
            "steady": account.steady[rows].astype(np.int64),
            "detail": detail[rows],
        }
        tables = {"steps": columns, "blocks": _block_columns(np.concatenate(blocks), account)}
        packed = {name: {k: _packed(v) for k, v in one.items()} for name, one in tables.items()}
        size = sum(len(text) for table in packed.values() for text in table.values())
        if size + _BYTES_OF_A_LABEL * len(painter.labels) <= room:
            break
    cut_at = most if sizes[drawn].sum() > most else None
    return Drawn(packed, [*painter.tracks], [*painter.labels], cut_at)


def _threads(
    account: Account, painter: Painter, chosen: Integers
) -> Iterator[tuple[Integers, list[Table]]]:
    """Consecutive steps share a graph, as the critical path runs from each into the next."""
    if not (account.steps and len(chosen)):
        return
    reached = 0
    for numbers in np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1):
        if graph := graph_of(account.lane.whole, account.steps, account.lane.place, numbers):
            start = max(int(account.starts[numbers].min()), reached)
            reached = int(account.ends[numbers].max())
            yield numbers, list(painter.host(graph, start, reached))


def _rows(account: Account, drawn: Integers) -> Integers:
    """Of too many steps, the slowest stands for its neighbours."""
    durations = account.durations_ns
    width = -(-len(durations) // _MOST_ROWS)
    groups = np.pad(durations, (0, -len(durations) % width)).reshape(-1, width)
    slowest = groups.argmax(axis=1) + width * np.arange(len(groups))
    return np.asarray(np.union1d(slowest, drawn))


def _leads(starts: Integers, ends: Integers, account: Account) -> Integers:
    """From the end of the row before. That is mostly 0, which takes no room."""
    return np.asarray(starts - np.append(account.lane.span[0], ends[:-1]))


def _block_columns(blocks: Table, account: Account) -> dict[str, Integers]:
    starts, ends = blocks["start"], blocks["end"]
    columns = {name: blocks[name] for name in ("track", "label")}
    return columns | {"lead": _leads(starts, ends, account), "length": ends - starts}


def _packed(column: Integers) -> str:
    """The number of bytes in a value, and then all low bytes, all second bytes and so on, which
    compress well. The lowest bit is the sign."""
    values = np.abs(column).astype("<u8") << 1 | (column < 0)
    width = -(-int(values.max(initial=0)).bit_length() // 8)
    planes = values.view(np.uint8).reshape(-1, 8).T[: width or 1]
    return b64encode(zlib.compress(bytes([len(planes)]) + planes.tobytes())).decode()
