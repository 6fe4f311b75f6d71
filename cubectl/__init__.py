"""Profile, inspect and gate CubeCL kernels. Each engine's `__all__` is its public API."""

from cubectl.errors import CubectlError

__version__ = "0.1.0"

__all__ = ["CubectlError", "__version__"]
