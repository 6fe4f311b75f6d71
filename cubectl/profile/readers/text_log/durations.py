"""Durations as Rust's `Debug` spells them. Each is a whole number of nanoseconds."""

# Powers of ten. Editors and terminals turn the micro sign into its look-alikes.
EXPONENTS = {"ns": 0, "µs": 3, "\N{GREEK SMALL LETTER MU}s": 3, "us": 3, "ms": 6, "s": 9}
DURATION = rf"[0-9]{{1,20}}(?:\.[0-9]{{1,9}})?(?:{'|'.join(EXPONENTS)})"


def parse_rust_duration(text: str) -> int:
    """`text` matches `DURATION`."""
    unit = text.lstrip("0123456789.")
    whole, _, fraction = text.removesuffix(unit).partition(".")
    return int(whole + fraction.ljust(EXPONENTS[unit], "0")[: EXPONENTS[unit]])


def rust_duration(nanoseconds: int) -> str:
    for unit in ("s", "ms", "µs"):
        whole, fraction = divmod(nanoseconds, 10 ** EXPONENTS[unit])
        if whole:
            return f"{whole}.{fraction:0{EXPONENTS[unit]}}".rstrip("0").rstrip(".") + unit
    return f"{nanoseconds}ns"
