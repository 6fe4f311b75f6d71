"""Writes a run with origins from probes/rust/hooks/src/records.rs alone, as a CUDA program's."""

import json
import shutil
import struct

from tests.profile.probe_files import Process
from tests.support import RECORDINGS

PROGRAM, FUSION, DEVICE = 1, 2, 3
SYSTEM_ID = 100
BACKWARD, OPTIMIZER = 1, 2


def pair(low, high):
    return low | high << 32


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def matmul(m, k, n, dtype="f32"):
    head = "Float(F32, Matmul(MatmulOpIr { lhs"
    return f"{head}\t{dtype}[{m}, {k}];{dtype}[{k}, {n}]\t{dtype}[{m}, {n}]"


def unary(name, size):
    return f"Float(F32, {name}(UnaryOpIr {{ input\tf32[{size}]\tf32[{size}]"


class Run:
    def __init__(self, device="Test GPU"):
        self.probe, self.hooks = Process(device=device), Process(api=3)
        self.hooks.blocks.pop()
        self.frames, self.ids, self.number = [], {}, 0
        for index, name in enumerate([b"main", b"DSU-0-0", b"DSD-0-0"], start=1):
            self.hooks.block(49, words(pair(index, SYSTEM_ID + index)) + name)

    def _define(self, kind, key, item):
        if (kind, key) not in self.ids:
            self.ids[kind, key] = len(self.ids) + 1
            self.hooks.block(kind, item(self.ids[kind, key]))
        return self.ids[kind, key]

    def text(self, text):
        return self._define(48, text, lambda number: words(number) + text.encode())

    def origin(self, *frames, operation=None, scopes=0, forward=0):
        """A frame is a function, a line of src/main.rs, and that line's text. Innermost first."""
        self.frames += [frame for frame in dict.fromkeys(frames) if frame not in self.frames]
        addresses = [self.frames.index(frame) + 1 for frame in frames]
        stack = self._define(50, frames, lambda number: words(number, *addresses))
        rest = pair(self.text(operation) if operation else 0, scopes), forward, 0, 0
        return self._define(51, (stack, rest), lambda number: words(pair(number, stack), *rest))

    def launch(self, ns, *origins, name="gelu_f_f32_0badcafe", seen="app::Gelu<f32>", grid=1):
        """The probe times `name` on a grid of 1, and the hooks see `seen` on `grid`."""
        mix = origins[0] if len(origins) == 1 else None
        cause = mix or self._define(52, origins, lambda number: words(number, *origins))
        asked, self.number = self.probe.now, self.number + 1
        self.hooks.block(57, words(asked + 10, asked + 30, pair(cause, FUSION), asked, PROGRAM))
        times, what = (asked + 20, asked + 40, asked + 60), pair(self.number, self.text(seen))
        self.hooks.block(55, words(*times, pair(cause, FUSION), what, DEVICE, pair(grid, 1), 1))
        self.probe.launch(name, ns, at=asked + 100)
        self.probe.launches[-1] = self.probe.launches[-1][:-4] + struct.pack(
            "<IQ", SYSTEM_ID + DEVICE, asked + 50
        )

    def optimize(self, origin, ns=10):
        start = self.probe.now
        self.launch(ns, origin)
        self.hooks.block(58, words(start, start + 5, 0, pair(origin, PROGRAM), 63))

    def upload(self, origin):
        start = self.probe.now
        self.hooks.block(58, words(start, start + 5, 64, pair(origin, PROGRAM), 21))
        self.probe.idle(1)

    def hold(self, origin, size, ns=None):
        """A buffer from now on, for `ns` or for good."""
        self.number += 1
        self.hooks.block(59, words(self.probe.now, self.number, size, pair(origin, 1)))
        if ns:
            self.hooks.block(59, words(self.probe.now + ns, self.number, 0, pair(0, 2)))

    def write(self, folder):
        folder.mkdir()
        shutil.copy(RECORDINGS / "origins" / "vulkan-server" / "run.json", folder)
        (folder / "run-1.probe").write_bytes(self.probe.data())
        (folder / "run-1.hooks").write_bytes(self.hooks.data())
        program = {
            "package": "app",
            "processes": [[7, 1]],
            "crates": {"burn-tensor": {"version": "0.22.1", "opt_level": "3", "features": []}},
            "frames": [[name, "src/main.rs", line, True, text] for name, line, text in self.frames],
            "addresses": {at + 1: [at] for at in range(len(self.frames))},
        }
        stacks = {"format": "cubectl.stacks", "version": 1, "programs": [program]}
        (folder / "run-1.stacks.json").write_text(json.dumps(stacks))
        return folder
