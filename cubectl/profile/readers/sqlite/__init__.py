"""Reads the profilers' databases. Only its tables tell one from another."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import NamedTemporaryFile

from cubectl.errors import InputError
from cubectl.profile.model.trace import Trace
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.sqlite import nsys, rocpd
from cubectl.profile.readers.sqlite.database import Database
from cubectl.profile.readers.trace_builder import BAD_VALUE


def recognises(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0")


def read(reading: Reading) -> Trace:
    with ExitStack() as stack:
        path = reading.path
        if path is None or reading.is_gzipped:
            copy = stack.enter_context(NamedTemporaryFile(prefix="cubectl-"))
            shutil.copyfileobj(reading.stream, copy)
            copy.flush()
            path = Path(copy.name)
        try:
            database = stack.enter_context(closing(Database(path)))
            for schema in (nsys, rocpd):
                if schema.recognises(database):
                    trace: Trace = schema.read(database, reading)
                    return trace
        except (sqlite3.Error, *BAD_VALUE) as error:
            problem = f"the database is damaged or cut short: {error}"
            raise InputError(problem, path=reading.name, fix="export it again") from None
        except KeyError as error:
            problem = f"the database is damaged: it lacks the name with the id {error}"
            raise InputError(problem, path=reading.name, fix="export it again") from None
    raise InputError(
        "an SQLite database of neither Nsight Systems nor rocprofv3",
        path=reading.name,
        fix="name what `nsys export --type sqlite` or `rocprofv3 --kernel-trace` writes",
    )
