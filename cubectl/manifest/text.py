"""Manifests from text. The parser is imported on use: reading a manifest does not need it."""

from collections.abc import Iterable
from pathlib import Path

from cubectl.manifest.kernels import Manifest


def parse_kernels(
    names: Iterable[str], *, types_from: Iterable[Manifest] = (), origin: str = "<kernels>"
) -> Manifest:
    """A manifest of kernels such as `demo::axpy::<f32>`. Errors name `origin` and the column.

    `types_from` supplies the types that only the compiler can describe.
    """
    from cubectl.manifest.document import build

    return build({"kernels": list(names)}, types_from, lambda _: (origin, None))


def load_document(path: Path, *, types_from: Iterable[Manifest] = ()) -> Manifest:
    """The manifest that a YAML or JSON file describes; `-` is stdin."""
    from cubectl.manifest.document import read_kernel_list

    return read_kernel_list(path, types_from)
