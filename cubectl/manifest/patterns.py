"""Matches kernel names against what people type, however it is spaced."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import translate
from functools import cached_property

from cubectl.manifest.kernels import Manifest, instances
from cubectl.manifest.limits import LimitError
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
        self._by_function: dict[str, list[int]] = defaultdict(list)
        self._by_name: dict[str, dict[tuple[str, ...], list[int]]] = {}
        for position, kernel in enumerate(manifest.kernels):
            self._by_function[_function_of(kernel.crate + kernel.path)].append(position)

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
            return self.siblings(pattern)
        positions = self._instances_of(_function_of(pattern)).get(plain, [])
        if plain == wanted:
            return positions
        return [position for position in positions if self._has_suffixes(position, wanted, plain)]

    def siblings(self, pattern: str) -> list[int]:
        """The positions of all instances of the function that `pattern` names."""
        return self._by_function.get(_function_of(pattern), [])

    def suffixed_name(self, position: int) -> str:
        kernel = self._manifest.kernels[position]
        try:
            return self._speller.instance(kernel._instance)[0]
        except LimitError:
            return kernel.name

    @cached_property
    def functions(self) -> list[str]:
        return list(dict.fromkeys(spell_path(each.id) for each in instances(self._manifest)))

    def _instances_of(self, function: str) -> dict[tuple[str, ...], list[int]]:
        if function not in self._by_name:
            names = self._by_name[function] = defaultdict(list)
            for position in self._by_function.get(function, []):
                names[tokens(self._manifest.kernels[position].name)].append(position)
        return self._by_name[function]

    def _has_suffixes(self, position: int, wanted: tuple[str, ...], plain: tuple[str, ...]) -> bool:
        actual = tokens(self.suffixed_name(position))
        return all(w in (a, p) for w, a, p in zip(wanted, actual, plain, strict=False))

    @cached_property
    def _texts(self) -> list[str]:
        return [_joined(tokens(kernel.name)) for kernel in self._manifest.kernels]

    @cached_property
    def _suffixed_texts(self) -> list[str]:
        names = map(self.suffixed_name, range(len(self._manifest.kernels)))
        return [_joined(tokens(name)) for name in names]


def _function_of(name: str) -> str:
    return "".join(tokens(name.partition("<")[0])).rstrip(":")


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
