"""Kernel names across log levels and releases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape as glob_escape
from hashlib import sha256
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
_GRID = re.compile(r" \[(?:\d+×\d+×\d+|grid unknown)\]\Z")
_SHORT_NAME = re.compile(r"(?P<start>[^…]+)….*(?P<mark>~[0-9a-f]{4,8}|_[0-9a-f]{8})")
_LONGEST_WHOLE_NAME, _LONGEST_START, _LONGEST_WORD, _ROOM_FOR_WORDS = 44, 32, 24, 36
_FEW_NAMESAKES, _MOST_NAMESAKES = 16, 200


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
    """A short name, or a glob in any letter case for the whole name or its first piece. The
    name of a row for one grid stands for its kernel where there are no such rows."""
    if grid := _GRID.search(pattern):
        if _GRID.search(name) and not name.endswith(grid[0]):
            return False
        pattern = pattern[: grid.start()]
    whole, name = name, _GRID.sub("", name)
    if short := _SHORT_NAME.fullmatch(pattern):
        return short["start"] in base_name(name) and _has_mark(name, short["mark"])
    pairs = [(whole, pattern), (name, pattern), (base_name(name), pattern)]
    if "…" in pattern:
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


def named_by(pattern: str, names: Sequence["KernelName"]) -> list[bool]:
    """For what acts on kernels: `CopyKernel` is not also `CopyKernelPack`, unless it names none."""
    named = [matches(one.kernel, pattern) or matches(one.variant, pattern) for one in names]
    return named if any(named) else [one.is_wanted([pattern]) for one in names]


def nothing_matches(patterns: Sequence[str]) -> NotFoundError:
    problem = f"no kernel matches {', '.join(patterns)}"
    return NotFoundError(problem, fix="leave out --match to see the names")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """How all output shows names. A long one keeps its function, the words that set it apart from
    the others, and a mark: its variant's hash, or else a digest. `matches` goes by the mark, so a
    short name means one kernel in any command, whichever others were shown beside it."""
    kernels = {name: without_suffix(_GRID.sub("", name)) for name in names}
    namesakes: dict[str, list[str]] = defaultdict(list)
    for kernel in dict.fromkeys(kernels.values()):
        namesakes[_start_of(kernel)].append(kernel)
    words = {
        kernel: own for group in namesakes.values() for kernel, own in _telling_words(group).items()
    }
    labels = {}
    for name, kernel in kernels.items():
        bare, start = _GRID.sub("", name), _start_of(kernel)
        digits = 4 if len(namesakes[start]) <= _FEW_NAMESAKES else 8
        labels[name] = name
        if len(bare) > _LONGEST_WHOLE_NAME:
            mark = identity_of(bare).suffix or f"~{_digest(bare)[:digits]}"
            short = f"{start}…{'…'.join(words.get(kernel, ()))}{mark}{name[len(bare) :]}"
            labels[name] = min(name, short, key=len)
    return labels


def shortened_name(name: str) -> str:
    """For a name that is shown alone."""
    return short_names([name])[name]


def _start_of(kernel: str) -> str:
    function = base_name(kernel).partition(" {")[0]
    own = function.rpartition("::")[2]
    return (own if len(function) > _LONGEST_WORD else function)[:_LONGEST_START]


def _digest(name: str) -> str:
    return sha256(ascii(_RUNTIME.sub("", name)).encode()).hexdigest()


def _has_mark(name: str, mark: str) -> bool:
    if mark.startswith("~"):
        return _digest(without_suffix(name)).startswith(mark[1:])
    return name.endswith(mark)


def _words_of(kernel: str) -> dict[str, None]:
    words = re.findall(r"\b\w+\b(?!::)", kernel)
    parts = (word.split("_") if len(word) > _LONGEST_WORD else [word] for word in words)
    return dict.fromkeys(part for some in parts for part in some if part)


def _telling_words(kernels: Sequence[str]) -> dict[str, list[str]]:
    """For each kernel, the first words that rule out some of the others."""
    if not 1 < len(kernels) <= _MOST_NAMESAKES:
        return {}
    words = {kernel: _words_of(kernel) for kernel in kernels}
    telling: dict[str, list[str]] = {}
    for kernel, own in words.items():
        kept, others = telling.setdefault(kernel, []), list(words.values())
        for word in own:
            alike = [other for other in others if word in other]
            if len(alike) < len(others) and len("…".join([*kept, word])) <= _ROOM_FOR_WORDS:
                kept.append(word)
                others = alike
    return telling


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

    def is_wanted(self, patterns: Sequence[str]) -> bool:
        return is_wanted(self.kernel, patterns) or is_wanted(self.variant, patterns, self.ops)

    def grouped(self, grouping: Grouping) -> str:
        if grouping == "base":
            return base_name(self.kernel)
        return {"logged": self.logged, "variant": self.variant}.get(grouping, self.kernel)
