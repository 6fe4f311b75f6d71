"""A row of the table that CubeCL prints at each `sync()`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    launches: int
    total_ns: int
