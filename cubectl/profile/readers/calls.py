"""What a call of CUDA or HIP does, by its name."""

import re
from enum import Flag, auto
from functools import lru_cache

from cubectl.profile.model.trace import HostWork

# A call that takes longer has waited for something, such as a lock in the driver.
BLOCKED_NS = 100_000

_API = "(?:cuda|cu|hip)"
_HOST_WORK = {
    HostWork.WAITING: r"(Device|Ctx|Thread|Stream|Event)Synchronize|Memcpy(?!.*Async)",
    HostWork.COMPILING: r"(Module|Library)Load|Link(Add|Complete)|GraphInstantiate",
    HostWork.ALLOCATING: r"Malloc|Free|Host(Alloc|Malloc|Free|Register)"
    r"|Mem(Alloc|Free|HostAlloc|HostRegister|Create|Release)",
    HostWork.ISSUING: r"\w*Launch|Mem(cpy|set)",
}


class Effect(Flag):
    NONE = 0
    LAUNCH = auto()
    GRAPH = auto()
    BEGIN_CAPTURE = auto()
    END_CAPTURE = auto()
    RECORD_EVENT = auto()
    COMPARE_EVENTS = auto()


_EFFECTS = {
    Effect.LAUNCH: r"(Ext|Hcc)?(Module)?Launch(Cooperative)?Kernel",
    Effect.GRAPH: r"GraphLaunch",
    Effect.BEGIN_CAPTURE: r"StreamBeginCapture",
    Effect.END_CAPTURE: r"StreamEndCapture",
    Effect.RECORD_EVENT: r"EventRecord",
    Effect.COMPARE_EVENTS: r"EventElapsedTime",
}


@lru_cache(maxsize=4096)
def host_work(call: str) -> HostWork:
    fitting = (kind for kind, name in _HOST_WORK.items() if re.match(f"{_API}({name})", call))
    return next(fitting, HostWork.CALLING)


def effect_of(call: str) -> Effect:
    fitting = (effect for effect, name in _EFFECTS.items() if re.match(f"{_API}({name})", call))
    return next(fitting, Effect.NONE)


def is_call(name: str) -> bool:
    return bool(re.match(f"{_API}[A-Z]", name))
