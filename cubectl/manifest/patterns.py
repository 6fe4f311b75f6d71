"""Matches kernel names against what people type, however it is spaced."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import translate
from functools import cached_property

from cubectl.manifest.kernels import Manifest, instances
from cubectl.manifest.literals import SUFFIX, character, spell_path, spell_scalar, split_integer
from cubectl.manifest.spelling import Speller

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.[^']{0,9})'|"(?:[^"\\]|\\.)*+"|\*\s*(?:const|mut)\b(?=\s*[^\s:*?>,])"""
    r"|(?:r#)?'?\w+|::\s*<|\S"
)
_SUFFIXED = re.compile(rf"([0-9]+){SUFFIX}")
_WILDCARDS = frozenset("*?")


def tokens(text: str) -> tuple[str, ...]:
    """`text` with all that does not change its meaning taken out."""
    found: list[str] = []
    for token in _TOKEN.findall(text.strip().removeprefix("::")):
        first = token[0]
        if first.isdigit():
            with suppress(ValueError):
                value, suffix = split_integer(token)
                # An array's length is always a usize.
                token = f"{value}{'' if found[-1:] == [';'] else suffix}"
        elif first == "'" and token.endswith("'"):
            with suppress(ValueError):
                token = spell_scalar(character(token), suffix=False) or token
        elif first == "*" and len(token) > 1:
            token = f"*{token[1:].lstrip()} "
        elif first == ":" and len(token) > 1:
            token = "<"
        elif token == ">" and found[-1:] == [","]:
            found.pop()
        elif found[-1:] == ["&"] and token in ("'_", "'static"):
            continue
        found.append(token.removeprefix("r#"))
    return tuple(found)


def without_suffixes(name: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        match[1] if token[0].isdigit() and (match := _SUFFIXED.fullmatch(token)) else token
        for token in name
    )


def _joined(name: Iterable[str]) -> str:
    # The turbofish is kept so that `demo::axpy::*` matches the instances of that function.
    return "".join(name).replace("<", "::<")


class NameIndex:
    """Finds kernels by name, by the path of their function, or by a pattern with `*` and `?`."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._speller = Speller(suffixes=True)
        self._by_path: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._by_name: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._names = [tokens(kernel.name) for kernel in manifest.kernels]
        for position, name in enumerate(self._names):
            self._by_name[name].append(position)
            self._by_path[_function_of(name)].append(position)

    def find(self, pattern: str) -> list[int]:
        """The positions of the kernels that match."""
        wanted = tokens(pattern)
        plain = without_suffixes(wanted)
        if not _WILDCARDS.isdisjoint(wanted):
            literal = (t if t in _WILDCARDS else re.sub(r"[*?[]", r"[\g<0>]", t) for t in wanted)
            matches = re.compile(translate(_joined(literal))).match
            names = self._texts if plain == wanted else self._suffixed_texts
            return [position for position, name in enumerate(names) if matches(name)]
        if "<" not in wanted:
            return self._by_path.get(wanted, [])
        positions = self._by_name.get(plain, [])
        if plain == wanted:
            return positions
        return [position for position in positions if self._has_suffixes(position, wanted, plain)]

    def siblings(self, pattern: str) -> list[int]:
        """The positions of all instances of the function that `pattern` names."""
        return self._by_path.get(_function_of(tokens(pattern)), [])

    def suffixed_name(self, position: int) -> str:
        return self._speller.instance(self._manifest.kernels[position]._instance)[0]

    @cached_property
    def functions(self) -> list[str]:
        return list(dict.fromkeys(spell_path(each.id) for each in instances(self._manifest)))

    def _has_suffixes(self, position: int, wanted: tuple[str, ...], plain: tuple[str, ...]) -> bool:
        actual = tokens(self.suffixed_name(position))
        return all(w in (a, p) for w, a, p in zip(wanted, actual, plain, strict=False))

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(_joined, self._names))

    @cached_property
    def _suffixed_texts(self) -> list[str]:
        return [_joined(tokens(self.suffixed_name(at))) for at in range(len(self._names))]


def _function_of(name: tuple[str, ...]) -> tuple[str, ...]:
    return name[: name.index("<")] if "<" in name else name


def select_kernels(
    manifest: Manifest, match: Iterable[str] = (), exclude: Iterable[str] = ()
) -> Manifest:
    """Keep the kernels that match any of `match` (all, if it is empty) and none of `exclude`."""
    match, exclude = list(match), list(exclude)
    if not match and not exclude:
        return manifest
    index = NameIndex(manifest)
    kept = set().union(*map(index.find, match)) if match else set(range(len(manifest.kernels)))
    kept.difference_update(*map(index.find, exclude))
    return Manifest(tuple(manifest.kernels[position] for position in sorted(kept)))
