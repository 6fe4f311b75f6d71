"""The types and consts of existing manifests, for text that cannot describe them itself."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from cubectl.manifest import model as m
from cubectl.manifest.comparison import Fingerprints
from cubectl.manifest.kernels import Manifest, instances
from cubectl.manifest.limits import LimitError
from cubectl.manifest.patterns import tokens, without_suffixes
from cubectl.manifest.spelling import Speller

_FROM_TEXT = m.Primitive | m.Array | m.Slice | m.Pointer | m.Reference | m.Tuple | m.Adt


class Catalog:
    """Of values that differ only in layout seeds, the first is kept."""

    def __init__(self, manifests: Iterable[Manifest] = ()) -> None:
        self.adts: dict[m.DefId, list[m.Adt]] = defaultdict(list)
        """An example of each distinct definition."""
        self.example_args: dict[m.DefId, tuple[m.Arg, ...]] = {}
        self._by_name: dict[tuple[str, ...], dict[bytes, m.Term]] = defaultdict(dict)
        self._fingerprints = Fingerprints()
        self._speller = Speller()
        roots = [instance for manifest in manifests for instance in instances(manifest)]
        self.is_empty = not roots
        definitions: dict[m.AdtDef, m.Adt] = {}
        for node in m.walk(roots):
            if isinstance(node, m.Instance):
                self.example_args.setdefault(node.id, node.args)
            elif isinstance(node, m.Adt):
                definitions.setdefault(node.definition, node)
            elif isinstance(node, m.Aggregate | m.Scalar):
                if not (isinstance(node, m.Scalar) and isinstance(node.type.shape, m.Primitive)):
                    self._add(node)
            elif isinstance(node, m.Ty) and not isinstance(node.shape, _FROM_TEXT):
                self._add(node)
        distinct: dict[bytes, m.Adt] = {}
        for definition, adt in definitions.items():
            distinct.setdefault(self._fingerprints.of(m.intern(m.Adt(definition))), adt)
        for adt in distinct.values():
            self.adts[adt.definition.id].append(adt)

    def _add(self, term: m.Term) -> None:
        # What a closure hides is never printed, so it may be too long to have a name.
        with suppress(LimitError):
            name = tokens(self._speller.arg(term))
            self._by_name[name].setdefault(self._fingerprints.of(term), term)

    def named(self, text: str) -> list[m.Term]:
        """Whatever `manifest show` spells as `text`."""
        if self.is_empty:
            return []
        return list(self._by_name.get(without_suffixes(tokens(text)), {}).values())
