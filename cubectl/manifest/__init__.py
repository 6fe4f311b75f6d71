"""rustc's offload manifests: the kernel instantiations that the device pass must build."""

from cubectl.manifest.checks import Finding, check_manifest
from cubectl.manifest.comparison import Difference, diff_manifests, merge_manifests
from cubectl.manifest.dump import dump_document
from cubectl.manifest.kernels import Kernel, Manifest
from cubectl.manifest.patterns import select_kernels
from cubectl.manifest.reader import decode_manifest, read_manifest
from cubectl.manifest.text import load_document, parse_kernels
from cubectl.manifest.writer import encode_manifest

__all__ = [
    "Difference",
    "Finding",
    "Kernel",
    "Manifest",
    "check_manifest",
    "decode_manifest",
    "diff_manifests",
    "dump_document",
    "encode_manifest",
    "load_document",
    "merge_manifests",
    "parse_kernels",
    "read_manifest",
    "select_kernels",
]
