"""What a run was made on: the hardware."""

import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path


def _values(pattern: str, key: str) -> list[str]:
    found = []
    for path in sorted(Path("/").glob(pattern)):
        with suppress(OSError):
            found += re.findall(rf"^{key}\s*[:=]\s*(.+)", path.read_text(errors="replace"), re.M)
    return found


def usable_cpus(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """What `taskset` and a container's limit leave."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # With no limit, the quota is `max`.
        quota, period = map(int, quota_file.read_bytes().split())
        return min(count, max(quota // period, 1))
    return count


def machine() -> dict[str, str]:
    """No host name: CI machines get a new one each time, and are the same machine."""
    cpus = _values("proc/cpuinfo", "model name")
    gpus = _values("proc/driver/nvidia/gpus/*/information", "Model") or _values(
        "sys/class/drm/card[0-9]/device/uevent", "PCI_ID"
    )
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": cpus[0] if cpus else platform.processor(),
        "cpus": str(os.cpu_count()),
        "usable_cpus": str(usable_cpus()),
        "gpus": ", ".join(gpus) or "none found",
    }
