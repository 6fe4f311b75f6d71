"""The follower's log."""

from contextlib import suppress

from cubectl.cli.output import note, printable, warn
from cubectl.llc.follower import FollowEvent

_TEXTS = {
    "server": "server {thread} may run on CPUs {cpus}",
    "confined": "server {thread} stays on CPUs {cpus}, which offer no other domain",
    "issuer": "following issuer {thread}",
    "moved": "{moved} server {thread} to domain {domain}, CPUs {cpus}",
    "restored": "restored server {thread} to CPUs {cpus}",
    "stood-back": "standing back: something else has put server {thread} on CPUs {cpus}",
    "refused": "the system refused to move server {thread}",
}


def log_event(event: FollowEvent, *, dry_run: bool = False) -> None:
    text = _TEXTS[event.kind].format(
        thread=f"{printable(event.name)} ({event.tid})",
        moved="would move" if dry_run else "moved",
        domain=event.domain,
        cpus=event.cpus,
    )
    say = warn if event.kind in ("stood-back", "refused") else note
    # After a hang-up there is nowhere to write, and the masks must still be restored.
    with suppress(OSError):
        say(f"{event.elapsed_ns / 1e9:.3f}s: {text}")
