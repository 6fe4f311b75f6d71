"""The packages that a Cargo command builds, from `cargo metadata`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cubectl.probes.hooks.cargo_command import CargoCommand

_FRAMEWORKS = ("burn", "cubecl", "cubek")
# Burn's crates whose lines say which module or phase an operation belongs to.
_TELLING = ("burn-core", "burn-nn", "burn-optim", "burn-train")


@dataclass(frozen=True)
class Package:
    id: str
    name: str
    version: str
    folder: Path
    is_local: bool
    needs: tuple[str, ...]

    @property
    def is_framework(self) -> bool:
        return self.name.split("-")[0] in _FRAMEWORKS


@dataclass(frozen=True)
class Packages:
    root: Path
    target: Path
    all: tuple[Package, ...]

    @staticmethod
    def of(metadata: Mapping[str, Any], command: CargoCommand) -> "Packages":
        needs = {node["id"]: tuple(node["dependencies"]) for node in metadata["resolve"]["nodes"]}
        packages = {
            each["id"]: Package(
                each["id"],
                each["name"],
                each["version"],
                Path(each["manifest_path"]).parent,
                each["source"] is None,
                needs.get(each["id"], ()),
            )
            for each in metadata["packages"]
        }
        members = metadata["workspace_members"]
        if named := [spec.split("@")[0] for spec in command.values("--package", "-p")]:
            chosen = [m for m in members if any(fnmatchcase(packages[m].name, n) for n in named)]
        else:
            is_all = command.has("--workspace", "--all")
            chosen = [] if is_all else metadata.get("workspace_default_members", [])
        reached: dict[str, Package] = {}
        waiting = list(chosen or members)
        while waiting:
            if (each := waiting.pop()) not in reached:
                reached[each] = packages[each]
                waiting += reached[each].needs
        root, target = Path(metadata["workspace_root"]), Path(metadata["target_directory"])
        return Packages(root, target, tuple(reached.values()))

    def own(self) -> list[Package]:
        """The user's: local, and not a patched copy of Burn or CubeCL."""
        return [
            each
            for each in self.all
            if each.is_local and not (each.is_framework and self._is_vendored(each))
        ]

    def above(self, below: Iterable[Package]) -> list[Package]:
        """These, and all that need one of them."""
        found = {each.id for each in below}
        while more := {p.id for p in self.all if p.id not in found and found & set(p.needs)}:
            found |= more
        return [each for each in self.all if each.id in found]

    def described(self) -> list[Package]:
        """Those whose lines a stack should have: the user's, and libraries of models."""
        users = self.above(each for each in self.all if each.name == "cubecl-runtime")
        others = [each for each in users if not each.is_framework or each.name in _TELLING]
        return list(dict.fromkeys([*self.own(), *others]))

    def _is_vendored(self, package: Package) -> bool:
        """A user's crate may be called burn-something too, but then Burn does not need it."""
        facades = [each for each in self.all if each.name in _FRAMEWORKS]
        return package in facades or any(each in facades for each in self.above([package]))
