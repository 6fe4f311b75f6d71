"""Runs one part of a check. A failure does not stop the others, as GPU time is short."""

import sys
import time
import traceback


def passes(part):
    began = time.monotonic()
    print(f"{part.__name__}: {part.__doc__}", flush=True)
    try:
        part()
    except Exception:
        traceback.print_exc(file=sys.stdout)
        return False
    finally:
        print(f"  ({part.__name__} took {time.monotonic() - began:.0f} s)", flush=True)
    return True
