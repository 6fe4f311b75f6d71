"""Turns Rust text into the model, and refuses what only the compiler can describe."""

import unicodedata
from collections.abc import Sequence
from typing import NoReturn, TypeVar

from lark import Token

from cubectl.documents import suggestion
from cubectl.manifest import literals
from cubectl.manifest import model as m
from cubectl.manifest.catalog import Catalog
from cubectl.manifest.limits import MAX_DEPTH, TOO_DEEP, LimitError
from cubectl.manifest.spelling import abridged
from cubectl.manifest.syntax import Node, TextError, end_of, parse, start_of, subtrees
from cubectl.units import counted

T = TypeVar("T")

_TYPES_FROM = "pass --types-from with a manifest that rustc wrote and that holds it"
_REASONS = {
    "path": "rustc stores the variants, fields and layout seed of a struct or enum",
    "closure": "rustc stores a closure's kind, signature and captures",
    "fn_pointer": "rustc numbers the ABI and the lifetimes of a fn pointer in its own way",
    "dyn": "rustc stores a dyn type's traits by their defining paths, in an order of its own",
    "experimental": "rustc's encoding of this experimental type is not settled",
    "value": "rustc stores each part of such a const with its own type",
}
_USIZE = m.PRIMITIVES["usize"]


class Resolver:
    """Each public method reads one kind of text, and raises `TextError`."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.definitions: dict[m.DefId, m.AdtDef] = {}
        self.aliases: dict[str, m.Ty] = {}
        self._text = ""
        self._level = 0

    def instance(self, text: str) -> m.Instance:
        node = self._parse(text, "kernel")
        item, generics = self._split_path(node)
        if item is None:
            fix = "a method is written by its impl block: demo::{impl#0}::run::<f32>"
            self._fail(subtrees(node)[0], "generic arguments go after the last name", fix)
        if not item.path or item.crate in literals.RELATIVE_ROOTS:
            fix = "start with the crate's name, as in demo::axpy"
            self._fail(node, "expected the name of a crate, then the path of a kernel", fix)
        return m.Instance(item, self._args(generics, self.catalog.example_args.get(item, ())))

    def arg(self, text: str) -> m.Arg:
        return m.PRIMITIVES.get(text) or self._arg(self._parse(text, "argument"))

    def type(self, text: str) -> m.Ty:
        return m.PRIMITIVES.get(text) or self._type(self._parse(text, "argument"))

    def term(self, text: str) -> m.Term:
        term = self.arg(text)
        if isinstance(term, m.Erased | m.Bound):
            raise ValueError("expected a type or a const")
        return term

    def const(self, text: str) -> m.Const:
        const = self.term(text)
        if isinstance(const, m.Ty):
            raise ValueError("expected a const, such as 4usize")
        return const

    def region(self, text: str) -> m.Region:
        if self.arg(text) != m.ERASED:
            raise ValueError("expected '_")
        return m.ERASED

    def def_id(self, text: str) -> m.DefId:
        """Taken as it is, so that any path in a manifest can be written back."""
        crate, separator, path = text.partition("::")
        return m.DefId(crate, separator + path)

    def definition(self, text: str) -> m.AdtDef:
        if definition := self.definitions.get(self.def_id(text)):
            return definition
        raise ValueError("expected the id of one of the definitions")

    def _parse(self, text: str, start: str) -> Node:
        self._text, self._level = text, 0
        return parse(text, start)

    def _fail(self, node: Node | Token, problem: str, fix: str) -> NoReturn:
        raise TextError(problem, self._text, start_of(node), fix)

    def _source(self, node: Node) -> str:
        return self._text[start_of(node) : end_of(node)]

    def _split_path(self, node: Node) -> tuple[m.DefId | None, Node | None]:
        """The item and its `<..>`; no item if there are arguments before the end."""
        names, generics = [], None
        for child in node.children:
            if generics is not None:
                return None, None
            if not isinstance(child, Token):
                generics = child
            elif child.type == "NAME":
                names.append(self._name(child))
        return m.DefId(names[0], "".join(f"::{name}" for name in names[1:])), generics

    def _name(self, token: Token) -> str:
        if token.isascii() and token.isidentifier():
            return str(token)
        name = unicodedata.normalize(
            "NFC", token if token[2:3].isdigit() else token.removeprefix("r#")
        )
        if not literals.is_component(name):
            fix = "write it like name, name#1 or {impl#0}"
            self._fail(token, f"{abridged(name)} cannot be part of a path", fix)
        return name

    def _args(self, generics: Node | None, examples: Sequence[m.Arg]) -> tuple[m.Arg, ...]:
        """`examples` are arguments that the same item had elsewhere; they type its consts."""
        args = []
        for position, node in enumerate(subtrees(generics) if generics else ()):
            example = examples[position] if position < len(examples) else None
            is_const = isinstance(example, m.Scalar | m.Aggregate)
            args.append(self._arg(node, getattr(example, "type", None) if is_const else None))
        return tuple(args)

    def _type(self, node: Node) -> m.Ty:
        ty = self._arg(node, _USIZE if node.data == "literal" else None)
        if not isinstance(ty, m.Ty):
            fix = f"put a type here; for a const with parts, {_TYPES_FROM}"
            self._fail(node, f"expected a type, found {abridged(self._source(node))}", fix)
        return ty

    def _arg(self, node: Node, const_type: m.Ty | None = None) -> m.Arg:
        kind = node.data
        if kind == "literal":
            return self._literal(node, const_type)
        if kind == "lifetime":
            return m.ERASED
        if const_type and (known := self._supplied(node, const_type)):
            return known
        if self._level > MAX_DEPTH:
            self._fail(node, TOO_DEEP, "flatten it")
        self._level += 1
        try:
            arg = self._nested(node, const_type)
        except LimitError as error:
            self._fail(node, str(error), "flatten it")
        self._level -= 1
        return arg

    def _nested(self, node: Node, const_type: m.Ty | None) -> m.Arg:
        parts = subtrees(node)
        match node.data:
            case "path":
                return self._path(node)
            case "array":
                return m.intern(m.Array(self._type(parts[0]), self._length(parts[1])))
            case "reference":
                return m.intern(m.Reference(self._type(parts[0]), "mut" in node.children[:-1]))
            case "pointer":
                return m.intern(m.Pointer(self._type(parts[0]), node.children[1] == "mut"))
            case "brackets" if len(parts) == 1:
                return m.intern(m.Slice(self._type(parts[0])))
            case "parentheses" if len(parts) != 1 or node.children[-2] == ",":
                return m.intern(m.Tuple(tuple(map(self._type, parts))))
            case "parentheses" | "block":
                return self._arg(parts[0], const_type)
            case "never":
                return m.PRIMITIVES["!"]
            case "alias":
                if ty := self.aliases.get(self._source(node)[1:]):
                    return ty
                self._fail(node, "no such type is defined", "define it in `types`, before its use")
            case "binding":
                self._fail(node, "only a dyn type binds associated items", "remove the `name =`")
        return self._supplied(node) or self._refuse(
            node, _REASONS.get(node.data, _REASONS["value"])
        )

    def _length(self, node: Node) -> m.Const:
        while node.data == "block":
            node = subtrees(node)[0]
        length = self._literal(node, _USIZE) if node.data == "literal" else None
        if length is None or length.type is not _USIZE:
            self._fail(node, "an array's length must be a usize", "write a number, such as 4")
        return length

    def _literal(self, node: Node, const_type: m.Ty | None) -> m.Scalar:
        text = str(node.children[0])
        if text in ("true", "false"):
            return m.Scalar(m.PRIMITIVES["bool"], 1, int(text == "true"))
        shown = abridged(text)
        try:
            if text[0] == "'":
                return literals.character(text)
            value, name = literals.split_integer(text)
            name = name or (literals.type_name(const_type) if const_type else "")
            if name[:1] not in ("i", "u"):
                problem = f"{shown} needs a type, because rustc stores one with each const"
                example = f"{shown}{'i32' if value < 0 else 'usize'}"
                self._fail(node, problem, f"add that of the const parameter, as in {example}")
            return literals.integer(value, name)
        except TextError:
            raise
        except ValueError as error:
            fix = "a const argument is an integer that fits its type, a bool or a char"
            raise TextError(f"{shown} is {error}", self._text, start_of(node), fix) from None

    def _path(self, node: Node) -> m.Arg:
        if len(node.children) == 1 and (primitive := m.PRIMITIVES.get(str(node.children[0]))):
            return primitive
        item, generics = self._split_path(node)
        if item in self.definitions:
            return m.intern(m.Adt(self.definitions[item], self._args(generics, ())))
        if item in self.catalog.adts:
            example = self._only(node, self.catalog.adts[item])
            args = self._args(generics, example.args)
            if list(map(_sort_of, args)) != (sorts := list(map(_sort_of, example.args))):
                problem = f"{literals.spell_path(item)} takes {counted(len(sorts), 'argument')}"
                fix = "give every one, defaults and lifetimes too, as `manifest show` prints them"
                self._fail(node, problem + (f": {', '.join(sorts)}" if sorts else ""), fix)
            return m.intern(m.Adt(example.definition, args))
        reason = _REASONS["closure" if "{closure#" in self._source(node) else "path"]
        return self._supplied(node) or self._refuse(node, reason, self._near_miss(item))

    def _near_miss(self, item: m.DefId | None) -> str | None:
        if item is None:
            return None
        name = abridged(item.crate + item.path)
        known = [literals.spell_path(each) for each in (*self.definitions, *self.catalog.adts)]
        # A type is stored where it is defined, which is often not where it is imported from.
        for path in known:
            if path.rpartition("::")[2] == name.rpartition("::")[2]:
                return f"did you mean {abridged(path)}?"
        return suggestion(name.lower(), m.PRIMITIVES) if not item.path else suggestion(name, known)

    def _supplied(self, node: Node, const_type: m.Ty | None = None) -> m.Term | None:
        found = self.catalog.named(self._source(node))
        if const_type:
            found = [term for term in found if getattr(term, "type", None) is const_type]
        return self._only(node, found) if found else None

    def _only(self, node: Node, found: Sequence[T]) -> T:
        if len(found) > 1:
            problem = f"--types-from has {len(found)} different things with this name"
            self._fail(node, problem, "name one manifest from one build, or edit a `manifest dump`")
        return found[0]

    def _refuse(self, node: Node, reason: str, hint: str | None = None) -> NoReturn:
        problem = f"only the compiler can describe {abridged(self._source(node), 80)}: {reason}"
        fix = _TYPES_FROM
        if not self.catalog.is_empty:
            fix = "--types-from does not hold it; spell it as `manifest show` does"
        self._fail(node, problem, f"{hint} Otherwise {fix}" if hint else fix)


def _sort_of(arg: m.Arg) -> str:
    if isinstance(arg, m.Scalar | m.Aggregate):
        return f"{literals.type_name(arg.type)} const".lstrip()
    return "type" if isinstance(arg, m.Ty) else "lifetime"
