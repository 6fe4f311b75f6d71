"""Learns kernels' names and operations from warm-up runs, which CubeCL's log may slow down.

A variant's hash holds for one build, so what was learned is kept for the project's later runs.
"""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.errors import CubectlError
from cubectl.profile.model.identity import Known, hash_of
from cubectl.profile.model.log import Log
from cubectl.profile.readers.catalog import read_catalog, write_catalog
from cubectl.profile.readers.probe import entry_points_in
from cubectl.workflow.recording.spirv_dumps import project_key

_MOST_REMEMBERED = 2000


class Descriptions:
    def __init__(self, project: Path) -> None:
        self._cache = user_cache_path("cubectl-kernels") / f"{project_key(project)}.json"
        self._by_label: dict[str, Known] = {}
        self._unhashed: list[Known] = []
        with suppress(CubectlError, OSError):  # It is learned again.
            self._by_label = {known.label: known for known in read_catalog(self._cache)}

    def learn(self, log: Log) -> bool:
        """False if a kernel came from CubeCL's compilation cache, and so has only its label."""
        labels = [name.logged for name in log.variants if hash_of(name.logged)]
        for label in labels:
            self._by_label[label] = self._by_label.pop(label, Known(label))
        self._by_label |= {known.label: known for known in log.known if hash_of(known.label)}
        self._unhashed = [
            known for known in log.known if not hash_of(known.label)
        ] or self._unhashed
        with suppress(OSError):
            write_catalog(self._cache, list(self._by_label.values())[-_MOST_REMEMBERED:])
        return all(self._by_label[label].path for label in labels)

    def of_records(self, records: Path | None) -> list[Known]:
        """What is known of the kernels in a probe's file or, without one, of all."""
        known = list(self._by_label.values())
        if records and known:
            with records.open("rb") as stream:
                hashes = set(map(hash_of, entry_points_in(stream)))
            known = [one for one in known if hash_of(one.label) in hashes]
        return [*known, *self._unhashed]
