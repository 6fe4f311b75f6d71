"""Drives program.py and `cubectl llc follow` from a test."""

import os
import subprocess
import sys
import time
from pathlib import Path

PROGRAM = [sys.executable, "-S", str(Path(__file__).with_name("program.py"))]
mask = getattr(os, "sched_getaffinity", None)


class Program:
    """program.py, perhaps started through other commands."""

    def __init__(self, command=PROGRAM, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(list(map(str, command)), text=True, **pipes, **options)
        self.pid = int(self.process.stdout.readline())

    def __call__(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().strip()
        return None if answer == "None" else int(answer)

    def masks(self):
        found = {}
        for tid in map(int, os.listdir(f"/proc/{self.pid}/task")):
            try:
                found[tid] = mask(tid)
            except ProcessLookupError:
                continue
        return found

    def wait_until_asleep(self, tid):
        """Until it waits for orders, which a short wait for the interpreter's lock is not."""
        task = Path(f"/proc/{self.pid}/task/{tid}")

        def rests():
            before = (task / "schedstat").read_text()
            time.sleep(0.05)
            state = (task / "stat").read_text().rpartition(")")[2].split()[0]
            return state == "S" and (task / "schedstat").read_text() == before

        eventually(rests)

    def end(self):
        self.process.stdin.close()
        self.process.stdout.close()
        return self.process.wait(20)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result
