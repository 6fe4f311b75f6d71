"""Builds sysfs trees for machines that nobody has captured."""

import os
import sys

import pytest

from cubectl.llc.cpulist import format_cpu_list

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="affinity needs Linux")


def put(root, path, **values):
    folder = root / "sys" / path
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        (folder / name.rstrip("_")).write_text(f"{value}\n")


def build_tree(root, *caches):
    """Each cache is (level, size in KiB, CPUs)."""
    counts = {}
    for level, size_kib, cpus in caches:
        shared = format_cpu_list(cpus)
        for cpu in cpus:
            index = counts[cpu] = counts.get(cpu, -1) + 1
            entry = f"devices/system/cpu/cpu{cpu}/cache/index{index}"
            put(
                root,
                entry,
                level=level,
                type="Unified",
                size=f"{size_kib}K",
                shared_cpu_list=shared,
            )
    put(root, "devices/system/cpu", online=format_cpu_list(counts))
    return root


def add_gpu(root, address, local, *, vendor="0x10de", node=0, kind="0x030200"):
    device = f"bus/pci/devices/{address}"
    put(root, device, class_=kind, vendor=vendor, numa_node=node, local_cpulist=local)


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus


def two_domains(root):
    """A tree in which the first two of this process's CPUs are under different caches."""
    return build_tree(root, *((3, 32768, [cpu]) for cpu in two_cpus()))


def x3d(root):
    """A Ryzen 9 7950X3D with its dies swapped, so that the large cache is not the first."""
    cores = [(2, 1024, [core, core + 16]) for core in range(16)]
    dies = [(3, 32768, [*range(8), *range(16, 24)]), (3, 98304, [*range(8, 16), *range(24, 32)])]
    return build_tree(root, *cores, *dies)


def meteor_lake(root):
    """A Core Ultra 7 155H: six P-cores and eight E-cores under an L3, and two cores without one."""
    performance = [(2, 2048, [cpu, cpu + 1]) for cpu in range(0, 12, 2)]
    efficient = [(2, 2048, cpus) for cpus in (range(12, 16), range(16, 20), range(20, 22))]
    return build_tree(root, (3, 24576, range(20)), *performance, *efficient)
