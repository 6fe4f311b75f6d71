"""Reads the topology from /sys, or from a captured copy. Any file there can be missing or wrong."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from cubectl.errors import InputError
from cubectl.llc.cpulist import parse_cpu_list, parse_cpu_mask
from cubectl.llc.model import Domain, Gpu, Topology

_VALUE_LIMIT = 1 << 16
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)  # A capture could hold a pipe.
_SIZE = re.compile(r"([0-9]{1,12}) ?([KMG])", re.IGNORECASE)
_AMD = "0x1002"
_GPU_VENDORS = {"0x10de": "NVIDIA", _AMD: "AMD", "0x8086": "Intel"}
_DISPLAY_ONLY_VENDORS = {
    "0x1013": "Cirrus Logic",
    "0x102b": "Matrox",
    "0x1234": "QEMU",
    "0x1414": "Hyper-V",
    "0x15ad": "VMware",
    "0x19e5": "Huawei",
    "0x1a03": "ASPEED",
    "0x1b36": "QEMU",
}


def read_topology(sysroot: Path = Path("/")) -> Topology:
    """`sysroot` is the folder that holds `sys`."""
    system = os.path.join(sysroot, "sys/devices/system")
    folder = f"{system}/cpu"
    present = _numbered(folder, "cpu")
    if not present and sysroot != Path("/"):
        fix = "name the folder that holds the captured sys/, unpacked"
        raise InputError("no CPUs under sys/devices/system/cpu", path=sysroot, fix=fix)
    if listed := _cpus(f"{folder}/online"):
        online = listed.intersection(present)
    else:
        online = frozenset(cpu for cpu in present if _value(f"{folder}/cpu{cpu}/online") != "0")

    caches: dict[frozenset[int], tuple[int, str]] = {}
    unknown = set()
    for cpu in sorted(online):
        if cache := _last_level_cache(f"{folder}/cpu{cpu}/cache", cpu):
            sharers, level, entry = cache
            caches.setdefault(sharers & online, (level, entry))
        else:
            unknown.add(cpu)

    nodes = {
        node: _list_or_mask(f"{system}/node/node{node}", "cpulist", "cpumap")
        for node in _numbered(f"{system}/node", "node")
    }
    domains: list[Domain] = []
    for cpus in sorted(caches, key=sorted):
        level, entry = caches[cpus]
        core = f"{folder}/cpu{min(cpus)}/topology"
        siblings = _list_or_mask(core, "thread_siblings_list", "thread_siblings") | {min(cpus)}
        near = tuple(node for node, local in nodes.items() if local & cpus)
        domains.append(Domain(len(domains), cpus, level, _size_kib(entry), near, cpus <= siblings))
    gpus = _gpus(os.path.join(sysroot, "sys/bus/pci/devices"), online)
    return Topology(online, tuple(domains), frozenset(unknown), _cpus(f"{folder}/isolated"), gpus)


def captured_cpuset(sysroot: Path) -> frozenset[int] | None:
    """The CPUs that the process which captured the tree was confined to, if it recorded them."""
    if group := _value(f"{sysroot}/proc/self/cpuset"):
        for mount in _value(f"{sysroot}/proc/mounts").splitlines():
            fields = mount.split()
            if fields[2:3] in (["cgroup2"], ["cgroup"], ["cpuset"]):
                for name in ("cpuset.cpus.effective", "cpuset.effective_cpus"):
                    if cpus := _cpus(f"{sysroot}/{fields[1]}/{group}/{name}"):
                        return cpus
    return None


def _last_level_cache(folder: str, cpu: int) -> tuple[frozenset[int], int, str] | None:
    """The sharers, level and folder of the highest cache that holds data and names `cpu`."""
    entries = [f"{folder}/index{index}" for index in _numbered(folder, "index")]
    levels = {entry: level for entry in entries if (level := _number(f"{entry}/level"))}
    for entry in sorted(levels, key=levels.__getitem__, reverse=True):
        if _value(f"{entry}/type") != "Instruction":
            # The list and the mask can disagree, and either can be the wrong one.
            sharers = _cpus(f"{entry}/shared_cpu_list")
            if cpu not in sharers:
                sharers = _cpus(f"{entry}/shared_cpu_map", parse_cpu_mask)
            if cpu in sharers:
                return sharers, levels[entry], entry
    return None


def _size_kib(entry: str) -> int | None:
    match = _SIZE.fullmatch(_value(f"{entry}/size"))
    return int(match[1]) << 10 * "KMG".index(match[2].upper()) if match else None


def _gpus(folder: str, online: frozenset[int]) -> tuple[Gpu, ...]:
    gpus = []
    for address in sorted(_names(folder)):
        device = f"{folder}/{address}"
        kind = _value(f"{device}/class")[:4]
        vendor = _value(f"{device}/vendor") if kind in ("0x03", "0x12") else ""
        # AMD's Instinct parts are "processing accelerators", not display controllers.
        if kind == "0x03" or vendor == _AMD:
            local = _list_or_mask(device, "local_cpulist", "local_cpus") & online or online
            name = (_GPU_VENDORS | _DISPLAY_ONLY_VENDORS).get(vendor, vendor or None)
            node = _number(f"{device}/numa_node")
            gpus.append(Gpu(address, name, node, local, vendor in _DISPLAY_ONLY_VENDORS))
    return tuple(gpus)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _numbered(folder: str, prefix: str) -> list[int]:
    numbers = (name.removeprefix(prefix) for name in _names(folder) if name.startswith(prefix))
    return sorted(int(number) for number in numbers if number.isdecimal())


def _value(path: str) -> str:
    """Empty for a file that cannot be read: the kernel hides what it has no value for."""
    try:
        descriptor = os.open(path, _READ_FLAGS)
        try:
            return os.read(descriptor, _VALUE_LIMIT).decode(errors="replace").strip("\0 \t\r\n")
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return ""


def _number(path: str) -> int | None:
    text = _value(path)
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _cpus(path: str, parse: Callable[[str], frozenset[int]] = parse_cpu_list) -> frozenset[int]:
    return _parsed(_value(path), parse)


@lru_cache(maxsize=256)  # Every CPU of a domain repeats the same text.
def _parsed(text: str, parse: Callable[[str], frozenset[int]]) -> frozenset[int]:
    try:
        return parse(text)
    except ValueError:
        return frozenset()


def _list_or_mask(folder: str, list_name: str, mask_name: str) -> frozenset[int]:
    return _cpus(f"{folder}/{list_name}") or _cpus(f"{folder}/{mask_name}", parse_cpu_mask)
