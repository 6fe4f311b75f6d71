"""What the tests of origins share."""

from dataclasses import asdict

import numpy as np

from cubectl.profile.model.pipeline import Doing
from cubectl.profile.origins.holdings import holdings_of, levels
from cubectl.workflow.inputs.reading import Inputs
from tests.real_jobs import line_of


def read(run):
    return next(Inputs([run]).read())


def in_use_at_syncs(run):
    """Our count of the bytes in use at each moment at which `--memory` prints Burn's."""
    trace = read(run)
    waits = trace.hooks.doing(Doing.WAITING_FOR_DEVICE)
    times, sums = levels(holdings_of(trace.hooks.buffers, trace.cause))
    ends = waits["end"][waits["value"] == Doing.SYNC]
    return sums[np.searchsorted(times, ends, side="right") - 1].tolist()


def place(comment):
    return asdict(line_of(comment))


def row_at(found, comment):
    [row] = (row for row in found["rows"] if row["place"] == place(comment))
    return row


def places_in(stack):
    return [{"file": frame["file"], "line": frame["line"]} for frame in stack]
