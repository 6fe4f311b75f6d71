"""Writes a manifest as a document that loses nothing, in Rust text wherever that is exact."""

import json
import re
from dataclasses import fields
from functools import lru_cache
from typing import Any

import yaml

from cubectl.manifest import literals
from cubectl.manifest import model as m
from cubectl.manifest.kernels import Manifest, instances

# Longer types get a name, which keeps the document linear in the size of the manifest.
_MAX_INLINE = 160
_MAX_LINE = 4096
_DUMPER: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def dump_document(manifest: Manifest) -> dict[str, Any]:
    """Plain values, ready for YAML or JSON, that `load_document` turns back into `manifest`."""
    dumper = _Dumper()
    kernels = [dumper.instance(instance) for instance in instances(manifest)]
    definitions = [dumper.mapping(definition) for definition in dumper.definitions.values()]
    tables = {"definitions": definitions, "types": dumper.types}
    return {"version": 1, "kernels": kernels} | {key: rows for key, rows in tables.items() if rows}


def as_yaml(document: dict[str, Any]) -> str:
    text: str = yaml.dump(
        document, Dumper=_DUMPER, sort_keys=False, allow_unicode=True, width=1 << 30
    )
    return text


def as_json(document: dict[str, Any]) -> str:
    # Surrogate pairs are not YAML, which is how JSON from a pipe is read, so those stay raw.
    text = json.dumps(document, indent=2, ensure_ascii=False)
    return re.sub(r"[\x7f-\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


class _Dumper:
    def __init__(self) -> None:
        self.definitions: dict[m.DefId, m.AdtDef] = {}
        self.types: list[dict[str, Any]] = []
        self._texts: dict[m.Ty, str] = {}

    def instance(self, instance: m.Instance) -> Any:
        text = self._applied(instance.id, "::<", instance.args)
        return text if text and len(text) <= _MAX_LINE else self.mapping(instance)

    def mapping(self, node: Any) -> dict[str, Any]:
        """The kind, then the fields that are not at their default."""
        entries = {"kind": node.kind} if hasattr(node, "kind") else {}
        for field in fields(node):
            if (value := getattr(node, field.name)) != field.default:
                entries[field.name] = self._plain(value)
        return entries

    def _plain(self, value: Any) -> Any:
        match value:
            case m.Ty():
                return self._type(value)
            case str() | int():
                return value
            case tuple():
                return list(map(self._plain, value))
            case m.Erased():
                return "'_"
            case m.Scalar() if text := _literal(value, suffix=True):
                return text
            case m.DefId() if ":" not in value.crate and value.path[:2] in ("", "::"):
                return value.crate + value.path
            case m.AdtDef() if self._is_listed(value):
                return self._plain(value.id)
        return self.mapping(value)

    def _is_listed(self, definition: m.AdtDef) -> bool:
        """A second definition with the same path, from another build or version, is not."""
        if _path_text(definition.id) is None:
            return False
        return self.definitions.setdefault(definition.id, definition) == definition

    def _type(self, ty: m.Ty) -> str:
        if ty not in self._texts:
            text = self._inline(ty.shape)
            if text is None or len(text) > _MAX_INLINE:
                entry = self.mapping(ty.shape)
                name = f"{entry['kind']}_{len(self.types) + 1}"
                self.types.append({"name": name, "type": entry})
                text = f"${name}"
            self._texts[ty] = text
        return self._texts[ty]

    def _inline(self, shape: m.Shape) -> str | None:
        match shape:
            case m.Primitive():
                return shape.name
            case m.Array(length=m.Scalar() as length) if literals.type_name(length.type) == "usize":
                digits = _literal(length, suffix=False)
                return digits and f"[{self._type(shape.element)}; {digits}]"
            case m.Reference(lifetime=m.Erased()):
                return f"&{'mut ' * shape.mutable}{self._type(shape.target)}"
            case m.Pointer():
                return f"*{'mut' if shape.mutable else 'const'} {self._type(shape.target)}"
            case m.Slice():
                return f"[{self._type(shape.element)}]"
            case m.Tuple(elements=elements):
                return f"({', '.join(map(self._type, elements))}{',' * (len(elements) == 1)})"
            case m.Adt() if self._is_listed(shape.definition):
                return self._applied(shape.definition.id, "<", shape.args)
        return None

    def _applied(self, item: m.DefId, opening: str, args: tuple[m.Arg, ...]) -> str | None:
        path, texts = _path_text(item), list(map(self._plain, args))
        if path is None or not all(isinstance(text, str) for text in texts):
            return None
        return f"{path}{opening}{', '.join(texts)}>" if texts else path


def _literal(scalar: m.Scalar, *, suffix: bool) -> str | None:
    is_usual = literals.SCALAR_SIZES.get(literals.type_name(scalar.type)) == scalar.size
    return literals.spell_scalar(scalar, suffix=suffix) if is_usual else None


@lru_cache(maxsize=1024)
def _path_text(item: m.DefId) -> str | None:
    """The path as Rust text, if that would be read back as the same item."""
    first, *components = item.path.split("::")
    is_exact = (
        literals.is_identifier(item.crate)
        and item.crate not in literals.RELATIVE_ROOTS
        and not first
        and components
        and all(map(literals.is_component, components))
    )
    return literals.spell_path(item) if is_exact else None
