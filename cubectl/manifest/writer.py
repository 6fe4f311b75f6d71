"""Writes the file that `rustc -Zoffload=Device=FILE` reads."""

from cubectl.errors import InputError
from cubectl.files import MIB
from cubectl.manifest.encoder import Encoder
from cubectl.manifest.kernels import Manifest, instances
from cubectl.manifest.layouts import END_MARKER
from cubectl.manifest.limits import MAX_FILE


def encode_manifest(manifest: Manifest) -> bytes:
    """The bytes that rustc would write for these kernels in this order."""
    encoder = _BoundedEncoder()
    encoder.leb(len(manifest.kernels))
    for instance in instances(manifest):
        encoder.instance(instance)
    encoder.check_size()
    return bytes(encoder.out) + END_MARKER


class _BoundedEncoder(Encoder):
    """A short document can repeat a long definition many times, so stop on the way."""

    def text(self, value: str) -> None:
        self.check_size()
        super().text(value)

    def check_size(self) -> None:
        if len(self.out) + len(END_MARKER) > MAX_FILE:
            problem = f"the manifest would be larger than {MAX_FILE // MIB} MiB, the limit"
            raise InputError(problem, fix="list fewer kernels")
