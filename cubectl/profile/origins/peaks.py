"""The most that a device's matrix units do, from its maker's data sheet."""

import re

# Dense TFLOP/s with 32-bit inputs, which the tensor cores take as TF32, and with 16-bit inputs and
# 32-bit sums. Devices without TF32 have their plain 32-bit rate. The first match counts.
_DATA_SHEETS = (
    (r"\bB200\b", 1100, 2250),
    (r"\bH[12]00 NVL\b", 417.5, 835.5),
    (r"\bH100 PCIe\b", 378, 756.5),
    (r"\b(?:H100|H800|H200|GH200)\b", 494.7, 989.4),
    (r"\bA[18]00\b", 156, 312),
    (r"\bA30\b", 82, 165),
    (r"\bA40\b", 74.8, 149.7),
    (r"\bA10\b", 62.5, 125),
    (r"\bL40S\b", 183, 362),
    (r"\bL4\b", 60, 121),
    (r"\bT4\b", 8.1, 65),
    (r"\bV100-SXM", 15.7, 125),
    (r"\bRTX 5090$", 104.8, 209.5),
    (r"\bRTX 4090$", 82.6, 165.2),
    (r"\bRTX 3090$", 35.6, 71),
)


def peak_gflops(device: str, dtype: str) -> float | None:
    """For matmuls and convolutions of `dtype`. None for another type, or a device not listed."""
    if "MIG" in device:
        return None
    for name, wide, half in _DATA_SHEETS:
        if re.search(name, device):
            rate = {"f32": wide, "flex32": wide, "f16": half, "bf16": half}.get(dtype)
            return 1000 * rate if rate else None
    return None
