"""Kernel names across log levels and releases."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape as glob_escape
from typing import Literal, NamedTuple, Self

from cubectl.errors import NotFoundError
from cubectl.profile.model.operations import Family, computes, family_of, folded
from cubectl.profile.model.rust_debug import flatten, one_line

Grouping = Literal["logged", "variant", "kernel", "base", "shape"]

SEPARATOR = " | "
HASH_SUFFIX = re.compile(r"(?<=.)_[0-9a-f]{8}\Z")
ARGUMENT_OPENERS = ("{", "(", "[")
_RUNTIME = re.compile(r" \| \w+Runtime\Z", re.IGNORECASE)
_CUBE_COUNT = " CubeCount "
_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<unnamed>)::")
_FOREIGN_FUNCTION = re.compile(r"^(?:void )?([^<(]+).*", re.DOTALL)
_LONGEST_WHOLE_NAME = 72
_MOST_NAMESAKES = 200


def is_foreign(name: str) -> bool:
    """A C++ signature, from another program than CubeCL."""
    return name.startswith("void ") or (name.endswith(")") and SEPARATOR not in name)


def short_name(type_path: str) -> str:
    """`app::Gelu<f32, cuda::CudaRuntime>` as CubeCL logs it below level `full`."""
    pieces = (piece.rpartition("::")[2] for piece in re.split("<|, ", type_path))
    return SEPARATOR.join(piece.replace(">", "").strip() for piece in pieces)


class KernelIdentity(NamedTuple):
    """The parts of a name, whichever release, level or driver wrote it."""

    function: str
    generics: tuple[str, ...] = ()
    """Without the runtime, which a driver never sees and releases from 0.11 on leave out."""
    suffix: str = ""
    """`_` and the eight digits that tell variants apart from 0.11 on."""

    @property
    def variant_key(self) -> str | None:
        """The same for a variant's label and its entry point. The hash has only 32 bits, so the
        function has to agree too."""
        return self.function + self.suffix if self.suffix else None


@lru_cache(maxsize=1 << 17)
def identity_of(name: str) -> KernelIdentity:
    if is_foreign(name):
        return KernelIdentity(_FOREIGN_FUNCTION.sub(r"\1", _ANONYMOUS.sub("", name)))
    suffix = found[0] if (found := HASH_SUFFIX.search(name)) else ""
    function, *generics = short_name(name.removesuffix(suffix)).split(SEPARATOR)
    own = tuple(piece for piece in generics if not piece.endswith("Runtime"))
    return KernelIdentity(HASH_SUFFIX.sub("", function), own, suffix)


def base_name(name: str) -> str:
    return identity_of(name).function


def without_suffix(name: str) -> str:
    """A variant's kernel."""
    return name.removesuffix(identity_of(name).suffix)


def portable_name(name: str) -> str:
    """The same in every release."""
    function, generics, suffix = identity_of(name)
    return name if is_foreign(name) else SEPARATOR.join([function, *generics]) + suffix


def matches(name: str, pattern: str) -> bool:
    """A glob, in any letter case, for the whole name or its first piece."""
    pairs = [(name, pattern), (base_name(name), pattern)]
    if "…" in pattern:  # As `abridged_names` printed it.
        pieces = re.split(r" \| …|…| \| ", pattern)
        pairs.append((name, "*".join(map(glob_escape, pieces)) + "*"))
    if name.endswith("Runtime") != pattern.casefold().endswith("runtime"):
        # A driver never sees the runtime, which a log names up to 0.10.
        pairs.append((_RUNTIME.sub("", name), _RUNTIME.sub("", pattern)))
    folded_pairs = ((text.casefold(), glob.casefold()) for text, glob in pairs)
    return any(text == glob or fnmatchcase(text, glob) for text, glob in folded_pairs)


def is_wanted(name: str, patterns: Sequence[str], ops: tuple[str, ...] = ()) -> bool:
    """A pattern without wildcards matches anywhere in the name, or in what the kernel computes."""
    return not patterns or any(
        matches(name, pattern) or pattern.casefold() in name.casefold() or computes(ops, pattern)
        for pattern in patterns
    )


def nothing_matches(patterns: Sequence[str]) -> NotFoundError:
    problem = f"no kernel matches {', '.join(patterns)}"
    return NotFoundError(problem, fix="leave out --match to see the names")


def abridged_names(names: Iterable[str]) -> dict[str, str]:
    """Burn's names have dozens of pieces. A long one keeps those that set it apart."""
    pieces = {name: name.split(SEPARATOR) for name in names}
    namesakes: dict[str, list[set[str]]] = defaultdict(list)
    for first, *rest in pieces.values():
        namesakes[first].append(set(rest))
    labels = {}
    for name, (first, *rest) in pieces.items():
        labels[name], others = name, namesakes[first]
        if len(name) > _LONGEST_WHOLE_NAME and len(rest) > 1 and len(others) <= _MOST_NAMESAKES:
            kept = [first]
            for piece in rest:
                alike = [other for other in others if piece in other]
                kept += [piece] if len(alike) < len(others) else []
                others = alike
            labels[name] = SEPARATOR.join([*kept, "…"])
        elif len(name) > _LONGEST_WHOLE_NAME and is_foreign(name):
            labels[name] = f"{base_name(name)}…"
    uses = Counter(labels.values())
    return {name: label if uses[label] == 1 else name for name, label in labels.items()}


class KernelName(NamedTuple):
    """One compiled variant, as far as the log tells variants apart."""

    logged: str
    """The entry's first line, by which CubeCL's own table groups."""
    variant: str
    kernel: str
    path: str | None = None
    """The kernel's Rust type, where a compilation block gave it."""
    ops: tuple[str, ...] = ()
    """What a fused kernel computes, likewise."""

    @property
    def identity(self) -> KernelIdentity:
        return identity_of(self.kernel)._replace(suffix=identity_of(self.variant).suffix)

    @property
    def family(self) -> Family:
        return family_of(self.identity.function, self.path)

    @property
    def description(self) -> str:
        return folded(self.ops)

    @classmethod
    def parse(cls, entry: str) -> Self:
        first_line = entry.partition("\n")[0].strip()
        path, colon, rest = first_line.partition(": ")
        if not (colon and (rest.endswith(ARGUMENT_OPENERS) or _CUBE_COUNT in rest)):
            return cls(first_line, first_line, HASH_SUFFIX.sub("", first_line))
        kernel = short_name(path)
        text = entry.partition(": ")[2].partition(_CUBE_COUNT)[0]
        arguments = "" if text == "No info" else one_line(flatten(text))
        return cls(first_line, f"{kernel} {{{arguments}}}" if arguments else kernel, kernel, path)

    def grouped(self, grouping: Grouping) -> str:
        if grouping == "base":
            return base_name(self.kernel)
        return {"logged": self.logged, "variant": self.variant}.get(grouping, self.kernel)
