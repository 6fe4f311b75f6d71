"""When a server thread moves: CubeCL 0.12's rule, with samples where it counts buffers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settling:
    """Where the server is kept, and how long its issuer has been under one other cache."""

    kept: int | None = None
    elsewhere: int | None = None
    streak: int = 0

    def after(self, domain: int, needed: int = 8) -> "Settling":
        """The state after the issuer is seen in `domain`. The server moves when `kept` changes.

        Waiting for `needed` samples in a row keeps it from chasing issuers that take turns.
        """
        streak = self.streak + 1 if domain == self.elsewhere else 1
        if self.kept in (None, domain) or streak >= needed:
            return Settling(domain)
        return Settling(self.kept, domain, streak)
