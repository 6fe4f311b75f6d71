"""One server thread under a follower: its first mask, the mask it was given, and the way back."""

from cubectl.llc.model import Topology
from cubectl.llc.procfs import Thread, ThreadHandle
from cubectl.llc.rule import Settling


class PlacedByOthersError(Exception):
    """The thread's mask is not the one that the follower gave it."""


class Server:
    """Every method can raise one of `GONE`."""

    def __init__(
        self,
        thread: Thread,
        handle: ThreadHandle,
        topology: Topology,
        *,
        force: bool,
        dry_run: bool,
    ) -> None:
        self.thread = thread
        self.handle = handle
        self.settling = Settling()
        self.released = False
        self.original: frozenset[int] = frozenset()
        self.given: frozenset[int] | None = None
        self.ever_given: set[frozenset[int]] = set()
        self.shares: dict[int, frozenset[int]] = {}
        """Where it may be put: the allowed CPUs of each domain. Empty if they are all in one."""
        self._domain_of_cpu: dict[int, int] = {}
        self._topology, self._force, self._dry_run = topology, force, dry_run

    def check_mask(self) -> None:
        """Until the first move, its mask defines the allowed CPUs. After it, it must not change."""
        mask = self.handle.mask()
        if self.given is not None:
            if mask != self.given:
                raise PlacedByOthersError
        elif mask != self.original:
            self.original = mask
            shares = self._topology.within(mask)
            self.shares = {
                domain: cpus
                for domain, cpus in shares.items()
                if len(shares) > 1 and (self._force or len(cpus) > 1)
            }
            self._domain_of_cpu = {cpu: d for d, cpus in self.shares.items() for cpu in cpus}

    def observe(self, issuer_cpu: int, needed: int) -> bool:
        """Count one sample of the issuer. Returns whether the server moved."""
        domain = self._domain_of_cpu.get(issuer_cpu)
        if domain is None:
            return False
        settling = self.settling.after(domain, needed)
        if settling.kept != self.settling.kept:
            return self.move(domain)
        self.settling = settling
        return False

    def move(self, domain: int) -> bool:
        self.check_mask()
        if domain not in self.shares:
            return False
        if not self._dry_run:
            self.given = self.handle.set_mask(self.shares[domain])
            self.ever_given.add(self.given)
        self.settling = Settling(domain)
        return True

    def restore(self) -> bool:
        """Give back the first mask. Returns whether there was anything to undo."""
        if self.given is None:
            return False
        self.check_mask()
        self.handle.set_mask(self.original)
        self.given, self.settling = None, Settling()
        return True
