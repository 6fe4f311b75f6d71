"""Stands in for a CubeCL program. Each line of stdin is a command, answered by one line."""

import os
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue

orders = {}


def start(name, job):
    """Start a thread, which keeps its creator's name if `name` is `-`."""
    born = SimpleQueue()

    def main():
        tid = threading.get_native_id()
        if name != "-":
            Path(f"/proc/self/task/{tid}/comm").write_bytes(os.fsencode(name.replace("_", " ")))
        orders[tid] = SimpleQueue()
        born.put(tid)
        job(orders[tid])

    threading.Thread(target=main, daemon=True).start()
    return born.get()


def idle(inbox):
    while True:
        inbox.get()()


def busy(inbox):
    while True:
        time.sleep(0.001)
        sum(range(2000))
        if not inbox.empty():
            inbox.get()()


def alternate(cpus):
    while True:
        for cpu in cpus:
            os.sched_setaffinity(0, [cpu])
            for _ in range(12):
                time.sleep(0.001)


def breed():
    """Each thread starts the next, so a pass that misses one leaves a line with the old mask."""

    def live():
        time.sleep(0.001)
        threading.Thread(target=live, daemon=True).start()
        time.sleep(0.15)

    live()


def obey(verb, *words):
    if verb in ("idle", "busy"):
        return start(words[0], {"idle": idle, "busy": busy}[verb])
    if verb == "many":
        return len([start("worker", idle) for _ in range(int(words[0]))])
    inbox = orders[int(words[0])]
    if verb == "spawn":
        reply = SimpleQueue()
        inbox.put(lambda: reply.put(start(words[1], idle)))
        return reply.get()
    actions = {
        "alternate": lambda: alternate([int(cpu) for cpu in words[1:]]),
        "breed": breed,
        "rest": lambda: idle(inbox),
    }
    return inbox.put(actions[verb])


if __name__ == "__main__":
    print(os.getpid(), flush=True)
    for line in sys.stdin:
        print(obey(*line.split()), flush=True)
