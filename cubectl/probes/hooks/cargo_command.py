"""A Cargo command line that runs a program, and the lines that follow from it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

_RUNNING = {"run": "run", "r": "run", "test": "test", "t": "test", "bench": "bench"}
_GLOBAL_WITH_VALUE = ("--config", "--color", "-Z", "-C")
_FOR_METADATA_WITH_VALUE = ("--manifest-path", "--features", "-F", "--config")
_FOR_METADATA = ("--all-features", "--no-default-features", "--locked", "--offline", "--frozen")
_WITH_VALUE = (
    *_FOR_METADATA_WITH_VALUE,
    *_GLOBAL_WITH_VALUE,
    *("--package", "-p", "--exclude", "--bin", "--example", "--test", "--bench", "--jobs", "-j"),
    *("--profile", "--target", "--target-dir", "--message-format"),
)


@dataclass(frozen=True)
class CargoCommand:
    cargo: tuple[str, ...]
    """All before the subcommand, such as `env A=1 cargo +nightly`."""
    subcommand: str
    options: tuple[tuple[str, ...], ...]
    """Cargo's own, each with its value if it has one."""
    rest: tuple[str, ...]
    """What is for the program."""

    @staticmethod
    def parse(command: Sequence[str]) -> "CargoCommand | None":
        """None unless the command is `cargo run`, `cargo test` or `cargo bench`."""
        at = next((n for n, word in enumerate(command) if os.path.basename(word) == "cargo"), None)
        if at is None:
            return None
        at += 1
        while at < len(command) and command[at].startswith(("+", "-")):
            at += 2 if command[at] in _GLOBAL_WITH_VALUE else 1
        if at >= len(command) or command[at] not in _RUNNING:
            return None
        subcommand = _RUNNING[command[at]]
        words = list(command[at + 1 :])
        options: list[tuple[str, ...]] = []
        filters: list[str] = []
        while words and words[0] != "--" and (words[0].startswith("-") or subcommand != "run"):
            word = words.pop(0)
            if not word.startswith("-"):
                filters.append(word)
            elif word in _WITH_VALUE and words:
                options.append((word, words.pop(0)))
            elif word.startswith("--"):
                options.append(tuple(word.split("=", 1)))
            elif word[:2] in _WITH_VALUE:
                options.append((word[:2], word[2:].removeprefix("=")))
            else:
                options.append((word[:2],))
                words[:0] = [f"-{word[2:]}"] * (len(word) > 2)  # As in `-qr`.
        return CargoCommand(tuple(command[:at]), subcommand, tuple(options), (*filters, *words))

    def values(self, *flags: str) -> list[str]:
        return [option[1] for option in self.options if option[0] in flags and len(option) == 2]

    def has(self, *flags: str) -> bool:
        return any(option[0] in flags for option in self.options)

    def in_target(self, folder: Path) -> "CargoCommand":
        return replace(self, options=(*self._but("--target-dir"), ("--target-dir", str(folder))))

    def profile_folder(self) -> Path:
        """Where in the target folder the build goes."""
        is_release = self.has("--release", "-r") or self.subcommand == "bench"
        profile = ["release" if is_release else "dev", *self.values("--profile")][-1]
        return Path({"dev": "debug", "test": "debug", "bench": "release"}.get(profile, profile))

    def running(self) -> list[str]:
        return [*self.cargo, self.subcommand, *_flat(self.options), *self.rest]

    def building(self) -> list[str]:
        """Builds what `running` runs, and prints a line of JSON for each artifact."""
        verb = ["build"] if self.subcommand == "run" else [self.subcommand, "--no-run"]
        options = _flat(self._but("--message-format", "--no-run", "--no-fail-fast"))
        return [*self.cargo, *verb, *options, "--message-format=json-render-diagnostics"]

    def metadata(self, host: str) -> list[str]:
        kept = [o for o in self.options if o[0] in (*_FOR_METADATA, *_FOR_METADATA_WITH_VALUE)]
        platform = [host, *self.values("--target")][-1]
        fixed = ["metadata", "--format-version=1", "--filter-platform", platform]
        return [*self.cargo, *fixed, *_flat(kept)]

    def _but(self, *flags: str) -> list[tuple[str, ...]]:
        return [option for option in self.options if option[0] not in flags]


def _flat(options: Sequence[tuple[str, ...]]) -> list[str]:
    """A long option is joined to its value, which is the only form that some of them take."""
    return [
        word
        for option in options
        for word in (["=".join(option)] if option[0].startswith("--") else option)
    ]
