"""`llc show` against lstopo, and the share of a CPU that `llc follow` takes."""

import os
import subprocess
import time
from contextlib import redirect_stdout
from pathlib import Path

from cubectl.cli.main import main
from tests.benchmarks.measure import measure
from tests.llc.processes import Program, eventually, mask
from tests.llc.trees import build_tree, two_cpus, two_domains
from tests.support import CUBECTL, SHARED, find_oracle

POWER7 = SHARED / "data" / "topologies" / "256ppc-8n8s4t.tar.bz2"
WINDOW_SECONDS = 10


def show_seconds(sysroot):
    """The whole command, in this process: start-up varies by more than the command takes."""
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        start = time.perf_counter()
        assert main(["llc", "show", "--no-config", "--sysroot", str(sysroot)]) == 0
        return time.perf_counter() - start


def compare_show(scratch):
    if not POWER7.exists():
        print("show: skipped, because ../shared/data is missing")
        return
    subprocess.run(["tar", "-xf", POWER7, "-C", scratch], check=True)
    tree, lstopo = scratch / "256ppc-8n8s4t", find_oracle("lstopo-no-graphics")
    on_tree = ["env", f"HWLOC_FSROOT={tree}", "HWLOC_COMPONENTS=linux,stop", lstopo, "--no-io"]
    whole, start_up = measure(on_tree, ["env", lstopo, "--version"], rounds=10)
    tiny = build_tree(scratch / "tiny", (3, 64, [0]))
    best = [min(show_seconds(sysroot) for _ in range(10)) for sysroot in (tree, tiny)]
    ours, peer = best[0] - best[1], whole.seconds - start_up.seconds
    print(
        f"show 256 CPUs, start-up aside: {ours:.3f} s; lstopo-no-graphics: {peer:.3f} s; "
        f"ratio {ours / peer:.2f} (target 1)"
    )
    large = build_tree(
        scratch / "2048", *((3, 32768, range(n, n + 32)) for n in range(0, 2048, 32))
    )
    print(f"show 2,048 CPUs: {min(show_seconds(large) for _ in range(5)):.3f} s")


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def follow_share(sysroot, threads, restless):
    program, cpu = Program(), two_cpus()[1]
    program("many", threads - 3)
    server = program("idle", "DSD-0-0")
    issuer = program("busy", "decode")
    os.sched_setaffinity(issuer, [cpu])
    options = ["--no-config", "--force", "--sysroot", sysroot, "--pid", str(program.pid)]
    follower = subprocess.Popen([*CUBECTL, "llc", "follow", *options], stderr=subprocess.DEVNULL)
    try:
        eventually(lambda: mask(server) == {cpu})
        if restless:
            program("alternate", issuer, *two_cpus())
        before = cpu_seconds(follower.pid)
        time.sleep(WINDOW_SECONDS)
        return (cpu_seconds(follower.pid) - before) / WINDOW_SECONDS
    finally:
        program.end()
        follower.wait()


def run(scratch):
    compare_show(scratch)
    sysroot = two_domains(scratch / "two")
    for threads, restless in ((5, False), (500, False), (500, True)):
        share = follow_share(sysroot, threads, restless)
        issuer = "an issuer that alternates" if restless else "a settled issuer"
        print(f"follow {threads} threads, {issuer}: {share:.2%} of a CPU (target 2%)")
