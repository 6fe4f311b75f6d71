"""Finds out why a Burn or CubeCL program is slow. Only names in an `__all__` are public."""

from cubectl.errors import CubectlError

__version__ = "0.1.0"

__all__ = ["CubectlError", "__version__"]
