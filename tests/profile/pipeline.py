"""Burn's threads and queues as a simulation, which gives what the hooks and the probe would.

Running it with a mistake and without tells the true gain, with no replay. Times are in µs.
"""

from contextlib import contextmanager

import numpy as np

from cubectl.profile.model import pipeline, trace
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.origins import Attributed, Frame, Origin
from cubectl.profile.model.pipeline import Build, Crate, Doing, Hooks, Thread, Work
from cubectl.profile.model.tensor_operations import Operation, TensorType
from cubectl.profile.readers.hooks.tables import KINDS

PROGRAM, FUSION, DEVICE, LOADER = 1, 2, 3, 4
NAMES = ["unknown", "main", "DSU-0-0", "DSD-0-0", "loader"]
BATCH, WAKE, LATENCY = 32, 5, 6
MAIN = Frame("app::main", "src/main.rs", 1, True, None, "run();")


def line(number, function="app::run", module=None):
    return Frame(function, "src/main.rs", number, True, module, f"line {number}")


def _table(rows, layout):
    table = np.zeros(len(rows), layout)
    for row, facts in zip(table, rows, strict=True):
        for key, value in facts.items():
            is_time = key in ("start", "end", "sent", "asked", "issued", "time")
            row[key] = round(1000 * value) if is_time else value
    return np.sort(table, order=layout.names[0] if "start" not in layout.names else "start")


class Server:
    def __init__(self, burn, thread):
        self.burn, self.thread, self.waiting, self.began = burn, thread, [], 0

    def send(self, sender, work, cause, run):
        burn, sent = self.burn, self.burn.now[sender]
        if not self.waiting:
            burn.wait(sender, Doing.WAITING_FOR_ROOM, self.began + 0.1, cause, self.thread)
        self.waiting.append(({"sent": sent, "sender": sender, "work": work, "cause": cause}, run))
        if len(self.waiting) == BATCH:
            self.flush(sender)

    def flush(self, sender):
        now, batch, self.waiting = self.burn.now, self.waiting, []
        if batch:
            self.began = now[self.thread] = max(now[sender] + WAKE, now[self.thread])
            with self.burn.span(self.thread, Doing.BATCH, value=self.thread):
                for task, run in batch:
                    start = now[self.thread]
                    run()
                    ran = {"start": start, "end": now[self.thread], "thread": self.thread}
                    self.burn.tasks.append(task | ran)

    def call(self, sender, work, cause, run):
        self.send(sender, work, cause, run)
        self.flush(sender)
        until = self.burn.now[self.thread] + 1
        self.burn.wait(sender, Doing.WAITING_FOR_REPLY, until, cause, self.thread)


class Burn:
    def __init__(
        self,
        *,
        fusing=12,
        asking=3,
        features=("fusion",),
        opt_level="3",
        device="NVIDIA H100",
        is_traced=True,
    ):
        self.asking = asking
        self.calling = 4 if is_traced else 2.7
        self.now, self.gpu, self.fusing = dict.fromkeys(range(5), 1000.0), 0, fusing
        self.fusion, self.device = Server(self, FUSION), Server(self, DEVICE)
        self.tasks, self.spans, self.launches, self.copies, self.nodes = [], [], [], [], []
        self.kernels, self.causes, self.step, self.name = [], {None: 0}, 0, device
        crates = {
            name: Crate("0.22.1", opt_level, features) for name in ("burn-cubecl", "burn-fusion")
        }
        self.build = Build("app", crates)

    def cause(self, stack, phase="forward", operation=None):
        return self.causes.setdefault(((*stack, MAIN), phase, operation), len(self.causes))

    @contextmanager
    def span(self, thread, doing, cause=0, value=0):
        start = self.now[thread]
        yield
        facts = {"thread": thread, "doing": doing, "cause": cause, "value": value}
        self.spans.append(facts | {"start": start, "end": self.now[thread]})

    def wait(self, thread, doing, until, cause=0, value=0):
        if until > self.now[thread]:
            with self.span(thread, doing, cause, value):
                self.now[thread] = until

    def _on_the_gpu(self, time):
        issued = self.now[DEVICE]
        self.now[DEVICE] += self.calling
        start = max(issued + LATENCY, self.gpu + 1)
        self.gpu = start + time
        return {"issued": issued, "start": start, "end": self.gpu}

    def operate(
        self, *stack, time=10, name="Add", shape=(64,), phase="forward", blocks=999, compiles=0
    ):
        tensor = TensorType("f32", shape)
        cause = self.cause(stack, phase, Operation(name, (tensor, tensor), (tensor,)))
        self.now[PROGRAM] += self.asking
        facts = {"cause": cause, "asked": self.now[PROGRAM], "asker": PROGRAM, "thread": DEVICE}
        step = self.step

        def launch():
            start = self.now[DEVICE]
            self.now[DEVICE] += compiles
            self.kernels.append((self._on_the_gpu(time), name, blocks, step))
            ran = {"start": start, "end": self.now[DEVICE], "compiled": bool(compiles)}
            self.launches.append(facts | ran)

        def fuse():
            self.now[FUSION] += self.fusing
            self.device.send(FUSION, Work.LAUNCH, cause, launch)

        self.fusion.send(PROGRAM, Work.OPERATION, cause, fuse)
        return cause

    def track(self, cause, used_up=False):
        self.nodes.append({"time": self.now[PROGRAM], "cause": cause, "used_up": used_up})

    def _copy(self, kind, size):
        facts = {"kind": kind, "bytes": size, "thread": DEVICE, "process": 1}
        self.copies.append(self._on_the_gpu(2 + size / 10_000) | facts)

    def upload(self, *stack, size, quiet=0, is_constant=False):
        cause = self.cause(stack, "data")
        self.wait(PROGRAM, Doing.QUIET, self.now[PROGRAM] + quiet, cause)
        with self.span(PROGRAM, Doing.UPLOAD, cause, size):
            with self.span(PROGRAM, Doing.CONTENT, cause, 0 if is_constant else len(self.spans)):
                pass
            self.now[PROGRAM] += 20
            copy = lambda: self._copy(trace.CopyKind.TO_DEVICE, size)  # noqa: E731
            self.device.send(PROGRAM, Work.UPLOAD, cause, copy)

    def read(self, *stack, size=4, doing=Doing.READ):
        cause = self.cause(stack)

        def drain():
            copy = lambda: self._copy(trace.CopyKind.TO_HOST, size)  # noqa: E731
            self.device.call(FUSION, Work.READ, cause, copy)

        with self.span(PROGRAM, doing, cause, size):
            self.now[PROGRAM] += 1
            self.fusion.call(PROGRAM, Work.READ, cause, drain)
        until = max(self.gpu, self.now[PROGRAM]) + 8
        self.wait(PROGRAM, Doing.WAITING_FOR_DEVICE, until, cause)

    def take_batch(self, *stack, time):
        with self.span(LOADER, Doing.LOAD):
            self.wait(LOADER, Doing.QUIET, self.now[LOADER] + time, self.cause(stack, "data"))
        self.wait(PROGRAM, Doing.WAITING_FOR_LOADER, self.now[LOADER] + 1)

    def trace(self):
        self.fusion.flush(PROGRAM)
        self.device.flush(FUSION)
        runs, names, blocks, steps = zip(*self.kernels, strict=True)
        variants, variant_ids = np.unique(names, return_inverse=True)
        grids, setup_ids = np.unique(blocks, return_inverse=True)
        setups = np.zeros(len(grids), trace.SETUP)
        setups["process"], setups["thread"], setups["grid"] = 1, DEVICE, 1
        setups["grid"][:, 0] = grids
        issued, starts, ends = (
            np.array([round(1000 * run[key]) for run in runs]) for key in runs[0]
        )
        origins = [(Origin(*key),) if key else () for key in self.causes]
        tables = {
            "tasks": _table(self.tasks, pipeline.TASK),
            "nodes": _table(self.nodes, pipeline.NODE),
        }
        hooks = Hooks(
            tuple(Thread(1, number, name) for number, name in enumerate(NAMES)),
            {1: self.build},
            launches := _table(self.launches, pipeline.LAUNCH),
            _table(self.spans, pipeline.SPAN),
            lambda name: tables.get(name, np.empty(0, KINDS[name][1])),
        )
        return Attributed(
            name="simulated",
            variants=tuple(KernelName(name, name, name) for name in variants.tolist()),
            variant_ids=variant_ids.astype(np.int32),
            durations_ns=ends - starts,
            timer="cuda",
            starts_ns=starts,
            leads_ns=starts - issued,
            setups=setups,
            setup_ids=setup_ids,
            copies=_table(self.copies, trace.COPY),
            devices={0: self.name},
            cause=origins.__getitem__,
            cause_ids=launches["cause"],
            counts_flops=np.ones(len(runs), np.bool_),
            step_ids=np.array(steps, np.int32),
            hooks=hooks,
            hook_rows=np.arange(len(runs), dtype=np.int32),
        )
