"""The launches of a run's steps, on all of its devices."""

from collections import Counter
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.log import Log, LoggedTable
from cubectl.profile.model.table_row import Row
from cubectl.profile.model.trace import Trace
from cubectl.profile.steps.finding import NO_STEPS, NO_STEPS_FIX, SLOW_START, find_steps
from cubectl.profile.steps.model import StepRule, Steps


def steady_part(launches: Launches, rule: StepRule) -> tuple[Launches, int]:
    """The launches of the steady steps, and how many steps those are."""
    if isinstance(launches, Log) and (tables := steady_tables(launches)):
        return _summed(launches, tables), len(tables)
    if not (found := _steps_everywhere(launches, rule)):
        raise InputError(NO_STEPS, path=launches.name, fix=NO_STEPS_FIX)
    # Other devices' launches are added only where they keep pace.
    main, is_kept = found[0], np.zeros(len(launches.variant_ids), np.bool_)
    for steps in found:
        if len(steps) == len(main):
            is_kept |= np.append(False, main.steady)[steps.numbers(len(is_kept))]
    part = launches.only(is_kept)
    return replace(part, table_only={}) if isinstance(part, Log) else part, int(main.steady.sum())


def step_numbers(launches: Launches, rule: StepRule) -> NDArray[np.int32]:
    """For each launch, its step on its own device from 1, or 0."""
    numbers = np.zeros(len(launches.variant_ids), np.int32)
    for steps in _steps_everywhere(launches, rule):
        numbers += steps.numbers(len(numbers))
    return numbers


def _steps_everywhere(launches: Launches, rule: StepRule) -> list[Steps]:
    places: list[Any] = launches.places if isinstance(launches, Trace) else [None]
    return [steps for place in places if (steps := find_steps(launches, rule, place))]


def steady_tables(log: Log) -> list[LoggedTable]:
    """In a log that has nothing but tables, each is a step."""
    tables = [] if len(log.variant_ids) else [table for table in log.tables if table.rows]
    if len(tables) < 2:
        return []
    first, *later = (sum(row.total_ns for row in table.rows) for table in tables)
    return tables[first > SLOW_START * median(later) :]


def _summed(log: Log, tables: list[LoggedTable]) -> Log:
    launches, times = Counter[str](), Counter[str]()
    for row in (row for table in tables for row in table.rows):
        launches[row.name] += row.launches
        times[row.name] += row.total_ns
    rows = {
        variant: Row(row.name, launches[row.name], times[row.name])
        for variant, row in log.table_only.items()
        if launches[row.name]
    }
    return replace(log, table_only=rows)
