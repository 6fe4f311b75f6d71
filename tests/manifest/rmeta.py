"""Real bytes from rustc's type encoder, which writes .rmeta files as well as manifests.

The two differ in how they store a DefId and a Symbol, and in nothing else that a type holds.
"""

import os
import re
import subprocess
from dataclasses import dataclass

from cubectl.manifest import model as m
from cubectl.manifest.decoder import Decoder
from cubectl.manifest.encoder import Encoder
from cubectl.manifest.layouts import LAYOUTS, SHORTHAND_OFFSET

MARKER = 0x1122334400
_DEF_ID = re.compile(r"DefId\((\d+):(\d+) ~ (\w+)\[\w+\]([^)]*)\)")


def run_rustc(rustc, folder, *arguments):
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1"}
    return subprocess.run(
        [rustc, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def _output(rustc, folder, *arguments):
    done = run_rustc(rustc, folder, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def layout_of(rustc, folder):
    minor = int(_output(rustc, folder, "--version").split(".")[1])
    return LAYOUTS["1.95" if minor <= 95 else "2026-05" if minor <= 97 else "2026-08"]


def marker(number):
    """A const argument that is easy to find; the argument under test follows it."""
    return f"{{{MARKER + 2 * number - 1} + 1}}"


@dataclass
class Crate:
    data: bytes
    layout: object
    paths: dict
    mono_items: str

    @classmethod
    def compile(cls, rustc, folder, source):
        (folder / "p.rs").write_text(source)
        common = ["p.rs", "--edition=2024", "--crate-type=lib", "--cap-lints=allow"]
        _output(rustc, folder, *common, "--emit=metadata", "-Zalways-encode-mir")
        data = (folder / "libp.rmeta").read_bytes()
        tree = _output(rustc, folder, *common, "-Zunpretty=hir-tree")
        paths = {
            (int(c), int(i)): m.DefId(name, path) for c, i, name, path in _DEF_ID.findall(tree)
        }
        printing = ["--cfg=printing", "--emit=obj", "-Zprint-mono-items", "-Clink-dead-code"]
        items = _output(rustc, folder, *common, *printing)
        return cls(data, layout_of(rustc, folder), paths, items)

    def offset_after(self, number):
        leaf = b"\x00\x08" + (MARKER + 2 * number).to_bytes(8, "little")
        return self.data.rindex(leaf) + len(leaf)

    def printed(self, number):
        """How rustc itself prints the arguments after a marker."""
        return re.search(rf"::<{MARKER + 2 * number}, (.*)> @@", self.mono_items)[1]

    def decode(self, start, read):
        decoder = RmetaDecoder(self, start)
        return read(decoder), decoder

    def assert_round_trip(self, start, read, write):
        """Encode again what is at `start`, and each earlier type that it refers to."""
        value, decoder = self.decode(start, read)
        encoder = RmetaEncoder(decoder)
        write(encoder, value)
        assert encoder.out[start:].hex(" ") == self.data[start : decoder.position].hex(" ")
        for offset in decoder.earlier.values():
            self.assert_round_trip(offset, Decoder.type, Encoder.type)
        return value


class RmetaDecoder(Decoder):
    def __init__(self, crate, start):
        super().__init__(crate.data, "libp.rmeta", crate.layout)
        self.crate = crate
        self.start = self.position = start
        self.earlier = {}
        self.raw_symbols = []

    def def_id(self):
        key = self.leb("a crate number"), self.leb("an index")
        return self.crate.paths.setdefault(key, m.DefId(f"crate{key[0]}", f"::item{key[1]}"))

    def symbol(self):
        start, form = self.position, self.byte("a symbol's form")
        if form == 0:
            name = self.text("a name")
        elif form == 1:
            name = RmetaDecoder(self.crate, self.leb("an offset")).text("a name")
        else:
            name = f"builtin{self.leb('an index')}"
        self.raw_symbols.append(self.data[start : self.position])
        return name

    def definition(self, item):
        return self.new_definition(item)

    def shorthand(self, start, target):
        if target >= self.start:
            return super().shorthand(start, target)
        ty, _ = self.crate.decode(target, Decoder.type)
        self.earlier[ty] = target
        return ty


class RmetaEncoder(Encoder):
    """Starts where the decoder did, knowing only the shorthands that point before that."""

    def __init__(self, decoder):
        super().__init__(decoder.layout)
        self.out = bytearray(decoder.start)
        self.shorthands = {ty: start + SHORTHAND_OFFSET for ty, start in decoder.earlier.items()}
        self._numbers = {item: key for key, item in decoder.crate.paths.items()}
        self._raw_symbols = iter(decoder.raw_symbols)

    def def_id(self, item):
        for number in self._numbers[item]:
            self.leb(number)

    def symbol(self, name):
        self.out += next(self._raw_symbols)
