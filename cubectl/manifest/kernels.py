"""A manifest as callers see it: a list of named kernels."""

from dataclasses import dataclass, field

from cubectl.manifest.model import Instance, depth_of
from cubectl.manifest.spelling import Speller


@dataclass(frozen=True, slots=True)
class Kernel:
    """One instantiation of a kernel function."""

    name: str
    """As Rust spells it: `demo::tile::<f32, 256>`."""
    crate: str
    path: str
    """Where the function is defined in its crate, as rustc stores it: `::tile`."""
    args: tuple[str, ...]
    _instance: Instance = field(repr=False)


@dataclass(frozen=True)
class Manifest:
    """Kernels in the order of the file, repeats included."""

    kernels: tuple[Kernel, ...]


def named(instance: Instance, speller: Speller) -> Kernel:
    """Raises `LimitError`."""
    for arg in instance.args:
        depth_of(arg)
    name, args = speller.instance(instance)
    return Kernel(name, instance.id.crate, instance.id.path, args, instance)


def instances(manifest: Manifest) -> list[Instance]:
    return [kernel._instance for kernel in manifest.kernels]
