"""SPIR-V debug info."""

from cubectl.spirv.model import Module, Source
from cubectl.spirv.reader import parse_module, read_module, read_sources

__all__ = ["Module", "Source", "parse_module", "read_module", "read_sources"]
