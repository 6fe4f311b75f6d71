"""A host thread and a device, whose every idle nanosecond has a cause that is known here.

The same run is written as PyTorch's profiler would, and as our probe would. Times are in µs.
"""

import io
import json
import struct
from collections import Counter
from contextlib import contextmanager

from hypothesis import strategies as st

from cubectl.profile import read_launches
from tests.profile.probe_files import ALLOCATE, COMPILE, TO_DEVICE, TO_HOST, WAIT, Process

CALL, LATENCY, NODE_GAP = 4, 2, 3
THREAD = 40
_CALLS = {
    "compiling": ("cuModuleLoadData", COMPILE),
    "allocating": ("cudaMalloc", ALLOCATE),
    "blocked": ("cudaStreamSynchronize", WAIT),
}


TIMES = st.integers(1, 90)
ACTIONS = st.one_of(
    st.tuples(st.just("launch"), st.sampled_from(["a", "b", "ncclKernel_AllReduce"]), TIMES),
    st.tuples(st.just("spend"), TIMES, st.sampled_from(["own_code", "compiling", "allocating"])),
    st.tuples(st.just("graph"), *[st.tuples(st.just("node"), TIMES)] * 3),
    st.tuples(st.just("upload"), st.just(64), TIMES),
    st.just(("read_back",)),
)


class Machine:
    def __init__(self, rank=None):
        self.rank, self.now, self.free = rank, 1000, 0
        self.doing = []  # What the host did: start, end, cause.
        self.work = []  # What the device did.
        self.calls, self.ranges = [], []

    def spend(self, time, cause="own_code", link=None, call=None):
        self.doing.append((self.now, self.now + time, cause))
        if call or cause in _CALLS:
            self.calls.append((call or _CALLS[cause][0], self.now, time, link, cause))
        self.now += time

    def _run(self, issued, time, **facts):
        start = max(self.now + LATENCY, self.free)
        self.free = start + time
        link = len(self.calls)
        self.work.append(dict(start=start, time=time, issued=issued, link=link, **facts))

    def _issue(self, call):
        issued = self.now
        self.spend(CALL, "launching", len(self.calls) + 1, call)
        return issued

    def launch(self, name, time):
        cause = "communication" if name.startswith("nccl") else "kernels"
        self._run(self._issue("cudaLaunchKernel"), time, name=name, cause=cause)

    def graph(self, *nodes):
        issued = self._issue("cudaGraphLaunch")
        for number, (name, time) in enumerate(nodes):
            self.free += NODE_GAP * (number > 0)
            self._run(issued, time, name=name, cause="kernels", node=number)

    def upload(self, size, time, pageable=False):
        name = f"Memcpy HtoD ({'Pageable' if pageable else 'Pinned'} -> Device)"
        issued = self._issue("cudaMemcpyAsync")
        self._run(issued, time, name=name, cause="copies", size=size, kind=TO_DEVICE)

    def read_back(self):
        issued = self._issue("cudaMemcpyAsync")
        self._run(issued, 3, name="Memcpy DtoH", cause="copies", size=4, kind=TO_HOST)
        self.spend(self.free - self.now + 5, "blocked")

    @contextmanager
    def range(self, name):
        start = self.now
        yield
        self.ranges.append((name, start, self.now - start))

    def truth(self, start, end):
        """Nanoseconds by cause, counted one microsecond at a time."""
        causes = {}
        for first, last, cause in self.doing:
            causes |= dict.fromkeys(range(first, last), cause)
        free = 0
        for one in self.work:
            waiting = range(max(one["issued"], free), one["start"])
            causes |= dict.fromkeys(waiting, "graph" if one.get("node") else "launching")
            free = one["start"] + one["time"]
            causes |= dict.fromkeys(range(one["start"], free), one["cause"])
        return {cause: 1000 * n for cause, n in Counter(map(causes.get, range(start, end))).items()}

    def kineto(self):
        def event(category, name, start, time, **args):
            on_host = category in ("cuda_runtime", "user_annotation")
            place = {"pid": THREAD, "tid": THREAD} if on_host else {"pid": 0, "tid": 7}
            return dict(ph="X", cat=category, name=name, ts=start, dur=time, args=args, **place)

        events = [event("user_annotation", *one) for one in self.ranges]
        events += [
            event("cuda_runtime", name, start, time, correlation=link or 10**6 + start)
            for name, start, time, link, _ in self.calls
        ]
        for one in self.work:
            category = "gpu_memcpy" if "size" in one else "kernel"
            facts = {"correlation": one["link"], "bytes": one.get("size", 0)}
            events.append(event(category, one["name"], one["start"], one["time"], **facts))
        about = {} if self.rank is None else {"distributedInfo": {"rank": self.rank}}
        return json.dumps({**about, "traceEvents": events}).encode()

    def probe(self):
        process = Process()
        for one in self.work:
            start, time, issued = (1000 * one[key] for key in ("start", "time", "issued"))
            if "size" in one:
                copy = start, start + time, one["size"], 0, 0, one["kind"]
                issuer = issued, THREAD, "Pageable" in one["name"]
                process.block(6, struct.pack("<QQQIHHQII", *copy, *issuer))
            else:
                process.launch(one["name"], time, at=start, flags=2 * ("node" in one))
                process.launches[-1] = process.launches[-1][:-4] + struct.pack(
                    "<IQ", THREAD, issued
                )
        for _, start, time, _, cause in self.calls:
            if cause in _CALLS:
                span = 1000 * start, 1000 * (start + time)
                process.block(7, struct.pack("<QQII", *span, THREAD, _CALLS[cause][1]))
        for number, (name, start, time) in enumerate(self.ranges, start=1):
            process.block(12, struct.pack("<II", number, 0) + name.encode())
            span = 1000 * start, 1000 * (start + time)
            process.block(13, struct.pack("<QQII", *span, THREAD, number))
        return process.data()

    def trace(self, form):
        return read_launches(io.BytesIO(getattr(self, form)()))


def played(actions, steps):
    machine = Machine()
    for step in range(steps):
        with machine.range(f"ProfilerStep#{step}"):
            for name, *arguments in actions:
                getattr(machine, name)(*arguments)
            machine.launch("last", 5)
            machine.read_back()
    return machine


def trained(steps=24, each=lambda machine, step: None, *, marked=True, kernel=400, rank=None):
    """Steps of an upload, five kernels and a read-back, with `each` before the upload."""
    machine = Machine(rank)
    for step in range(steps):
        with machine.range(f"ProfilerStep#{step}"):
            each(machine, step)
            machine.upload(1 << 16, 10)
            for name in ("embed", "matmul", "loss", "backward", "adam"):
                machine.launch(name, kernel)
            machine.read_back()
    if not marked:
        machine.ranges = [one for one in machine.ranges if "ProfilerStep" not in one[0]]
    return machine
