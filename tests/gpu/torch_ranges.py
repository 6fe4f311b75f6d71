"""A PyTorch program that names its steps through NVTX and to PyTorch's profiler, which writes a
trace if it is given a path. Otherwise it prints each range by its own clock."""

import json
import sys
import threading
import time
from contextlib import contextmanager, nullcontext

import torch

STEPS = 50
ranges = []


@contextmanager
def named(name):
    before = time.monotonic_ns()
    with torch.profiler.record_function(name), torch.cuda.nvtx.range(name):
        yield
    ranges.append((name, threading.get_native_id(), before, time.monotonic_ns()))


def work():
    matrix, small = torch.ones(2048, 2048).cuda() / 2048, torch.ones(4096).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        small.sin().cos().clone()
    for _ in range(STEPS):
        with named("upload"):
            batch = torch.ones(4096).cuda()
        with named("forward"):
            loss = torch.softmax(matrix @ matrix, dim=1).sum() + batch.sum()
        with named("replay"):
            graph.replay()
        with named("read"):
            loss.item()
    torch.cuda.synchronize()


if __name__ == "__main__":
    with torch.profiler.profile() if sys.argv[1:] else nullcontext() as peer:
        work()
    if peer:
        peer.export_chrome_trace(sys.argv[1])
    print(json.dumps(ranges))
