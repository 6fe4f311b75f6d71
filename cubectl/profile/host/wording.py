"""What threads and their waits are called."""

from cubectl.profile.host.threads import Bound, Reason

BOUNDS: dict[Bound, str] = {
    "gpu": "the GPU",
    "program": "the program's own thread",
    "loader": "the data loader",
    "fusion": "Burn's fusion thread",
    "device": "CubeCL's device thread",
    "host": "the host",
}
_WAITS: dict[Reason, tuple[str, str]] = {
    "work": ("work", "from"),
    "room": ("room in the queue", "of"),
    "reply": ("a reply", "from"),
    "device": ("the GPU", ""),
    "loader": ("a batch", "from"),
    "metrics": ("the metrics", ""),
    "sleep": ("something of its own", ""),
}


def waited_for(reason: Reason, thread: str | None) -> str:
    what, preposition = _WAITS[reason]
    article = "the " * (thread or "").endswith(" thread")
    return f"{what} {preposition} {article}{thread}" if thread and preposition else what
