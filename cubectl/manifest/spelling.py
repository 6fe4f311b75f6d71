"""Spells instances, types and consts as Rust does."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, repeat

from cubectl.files import MIB
from cubectl.manifest import model as m
from cubectl.manifest.layouts import ENUM_FLAG
from cubectl.manifest.limits import MAX_ALL_NAMES, MAX_NAME, TOO_LONG, LimitError
from cubectl.manifest.literals import quoted, spell_path, spell_scalar, type_name

# How many lifetimes each enclosing binder has, outermost first.
Scope = tuple[int, ...]

# rustc appends the closure's kind, signature, captures and the like to its parent's arguments.
_HIDDEN_ARGS = {"closure": 3, "async_closure": 4, "coroutine": 5, "coroutine_witness": 5}
_FN_TRAITS = re.compile(r"core::ops::(function::|async_function::Async)Fn(Mut|Once)?")
_EXTERN_BLOCK = re.compile(r"::\{extern#[0-9]+\}")
# Charged for each piece, so that the limit on all names also bounds the time spent on them.
_PIECE_COST = 64


class Speller:
    """Remembers each type's name. Raises `LimitError` before a name, or all of them, get huge."""

    def __init__(self, *, suffixes: bool = False) -> None:
        self._suffixes = suffixes
        self._names: dict[tuple[m.Ty, Scope], str] = {}
        self._spent = 0

    def instance(self, instance: m.Instance) -> tuple[str, tuple[str, ...]]:
        """The whole name, and each argument."""
        args = _bounded(map(self.arg, instance.args))
        name = spell_path(instance.id) + (f"::<{', '.join(args)}>" if args else "")
        return self._charged(name), tuple(args)

    def arg(self, arg: m.Arg, scope: Scope = ()) -> str:
        if isinstance(arg, m.Ty):
            name = self._names.get((arg, scope))
            if name is None:
                name = self._names[arg, scope] = self._charged(self._shape(arg.shape, scope))
            return name
        if isinstance(arg, m.Scalar):
            return spell_scalar(arg, suffix=self._suffixes) or self._const(arg)
        if isinstance(arg, m.Aggregate):
            return self._charged(self._const(arg))
        return _lifetime(arg, scope)

    def _charged(self, name: str) -> str:
        if len(name) > MAX_NAME:
            raise LimitError(TOO_LONG)
        self._spent += len(name) + _PIECE_COST
        if self._spent > MAX_ALL_NAMES:
            raise LimitError(f"the names together expand past {MAX_ALL_NAMES // MIB} MiB")
        return name

    def _list(self, args: Sequence[m.Arg], scope: Scope, more: Iterable[str] = ()) -> str:
        return ", ".join(_bounded(chain(map(self.arg, args, repeat(scope)), more)))

    def _generics(self, opening: str, args: Sequence[m.Arg], scope: Scope) -> str:
        return f"{opening}{self._list(args, scope)}>" if args else ""

    def _tuple(self, items: Sequence[m.Arg], scope: Scope) -> str:
        return f"({self._list(items, scope)}{',' * (len(items) == 1)})"

    def _shape(self, shape: m.Shape, scope: Scope) -> str:
        match shape:
            case m.Array():
                length = shape.length
                digits = isinstance(length, m.Scalar) and spell_scalar(length, suffix=False)
                return f"[{self.arg(shape.element, scope)}; {digits or self.arg(length)}]"
            case m.Reference():
                bound = isinstance(shape.lifetime, m.Bound)
                lifetime = _lifetime(shape.lifetime, scope) + " " if bound else ""
                return f"&{lifetime}{'mut ' * shape.mutable}{self._target(shape.target, scope)}"
            case m.Adt():
                return spell_path(shape.definition.id) + self._generics("<", shape.args, scope)
            case m.Primitive():
                return shape.name
            case m.Pointer():
                return f"*{'mut' if shape.mutable else 'const'} {self._target(shape.target, scope)}"
            case m.Slice():
                return f"[{self.arg(shape.element, scope)}]"
            case m.Tuple():
                return self._tuple(shape.elements, scope)
            case m.ExternType():
                return _EXTERN_BLOCK.sub("", spell_path(shape.id))
            case m.FnItem():
                path = _EXTERN_BLOCK.sub("", spell_path(shape.id))
                return path + self._generics("::<", shape.args, (*scope, shape.binds))
            case m.Closure():
                parent, brace, rest = spell_path(shape.id).partition("::{closure#")
                args = shape.args[: -_HIDDEN_ARGS[shape.kind]]
                return parent + self._generics("::<", args, scope) + brace + rest
            case m.FnPointer():
                abi = "" if shape.abi == "Rust" else f'extern "{shape.abi}" '
                head = f"{_binder(shape.binds, scope)}{'unsafe ' * shape.unsafe}{abi}fn"
                scope = (*scope, shape.binds)
                inputs = self._list(shape.inputs, scope, ["..."] * shape.variadic)
                return f"{head}({inputs}){self._returning(shape.output, scope)}"
            case m.UnsafeBinder():
                inner_name = self.arg(shape.inner, (*scope, shape.binds))
                return f"unsafe<{_declared(shape.binds, scope)}> {inner_name}"
            case m.Dyn():
                return self._dyn(shape, scope)
            case m.PatternType():
                return f"({self.arg(shape.base, scope)}) is {self._pattern(shape.pattern)}"

    def _target(self, ty: m.Ty, scope: Scope) -> str:
        """`&dyn A + B` is not Rust; it needs parentheses."""
        name, shape = self.arg(ty, scope), ty.shape
        if isinstance(shape, m.Dyn):
            traits = sum(not isinstance(bound, m.Binding) for bound in shape.bounds)
            if traits + isinstance(shape.lifetime, m.Bound) > 1:
                return f"({name})"
        return name

    def _returning(self, output: m.Term, scope: Scope) -> str:
        if output is m.UNIT:
            return ""
        name = self._target(output, scope) if isinstance(output, m.Ty) else self.arg(output, scope)
        return f" -> {name}"

    def _dyn(self, dyn: m.Dyn, scope: Scope) -> str:
        bindings = [bound for bound in dyn.bounds if isinstance(bound, m.Binding)]
        traits = [bound for bound in dyn.bounds if isinstance(bound, m.Trait)]
        autos = [bound.id for bound in dyn.bounds if isinstance(bound, m.AutoTrait)]
        lifetime = [_lifetime(dyn.lifetime, scope)] if isinstance(dyn.lifetime, m.Bound) else []
        main = map(self._trait, traits, chain([bindings], repeat([])), repeat(scope))
        # rustc stores auto traits in the order of a hash, and prints them sorted.
        return "dyn " + " + ".join(_bounded(chain(main, sorted(map(spell_path, autos)), lifetime)))

    def _trait(self, trait: m.Trait, bindings: list[m.Binding], scope: Scope) -> str:
        path = spell_path(trait.id)
        head, inner = _binder(trait.binds, scope) + path, (*scope, trait.binds)
        match trait.args, bindings:
            case [m.Ty(shape=m.Tuple(elements=inputs))], [output] if _FN_TRAITS.fullmatch(path):
                returned = self._returning(output.value, (*scope, output.binds))
                return f"{head}({self._list(inputs, inner)}){returned}"
        bindings = sorted(bindings, key=_last_name)
        args = self._list(trait.args, inner, map(self._binding, bindings, repeat(scope)))
        return f"{head}<{args}>" if args else head

    def _binding(self, binding: m.Binding, scope: Scope) -> str:
        return f"{_last_name(binding)} = {self.arg(binding.value, (*scope, binding.binds))}"

    def _pattern(self, pattern: m.Pattern) -> str:
        if isinstance(pattern, m.Range):
            return f"{self.arg(pattern.low)}..={self.arg(pattern.high)}"
        if isinstance(pattern, m.Or):
            return f"({' | '.join(_bounded(map(self._pattern, pattern.alternatives)))})"
        return "!null"

    def _const(self, const: m.Const) -> str:
        # A reference has the value of what it points at.
        ty, borrows = const.type, ""
        while isinstance(ty.shape, m.Reference):
            ty, borrows = ty.shape.target, borrows + "&"
        if isinstance(const, m.Scalar):
            literal = spell_scalar(m.Scalar(ty, const.size, const.bits), suffix=self._suffixes)
            return borrows + (literal or f"{{{const.bits:#x}: {self.arg(ty)}}}")
        shape, items = ty.shape, const.items
        if isinstance(shape, m.Array | m.Slice):
            return f"{borrows}[{self._list(items, ())}]"
        if isinstance(shape, m.Tuple):
            return borrows + self._tuple(items, ())
        if isinstance(shape, m.Adt) and (name := self._adt_value(shape, items)):
            return borrows + name
        if type_name(ty) == "str":
            data = [item.bits for item in items if isinstance(item, m.Scalar) and item.size == 1]
            if len(data) == len(items):
                return borrows[1:] + quoted(bytes(data).decode(errors="replace"), '"')
        return f"{borrows}{{[{self._list(items, ())}]: {self.arg(ty)}}}"

    def _adt_value(self, adt: m.Adt, items: Sequence[m.Const]) -> str | None:
        """None if the items do not fit the definition."""
        definition, index = adt.definition, 0
        is_enum = definition.flags & ENUM_FLAG
        if is_enum:
            if not items or not isinstance(items[0], m.Scalar):
                return None
            index, items = items[0].bits, items[1:]
        if index >= len(definition.variants):
            return None
        variant = definition.variants[index]
        if len(variant.fields) != len(items):
            return None
        name = spell_path(definition.id) + self._generics("::<", adt.args, ())
        name += f"::{variant.name}" if is_enum else ""
        if variant.constructor:
            return (
                f"{name}({self._list(items, ())})" if variant.constructor.form == "tuple" else name
            )
        labels = (field.name for field in variant.fields)
        fields = _bounded(map("{}: {}".format, labels, map(self.arg, items)))
        return f"{name} {{ {', '.join(fields)} }}" if fields else f"{name} {{}}"


def _bounded(names: Iterable[str]) -> list[str]:
    """Collect names, stopping as soon as they are too long together."""
    collected, length = [], 0
    for name in names:
        length += len(name)
        if length > MAX_NAME:
            raise LimitError(TOO_LONG)
        collected.append(name)
    return collected


def _last_name(binding: m.Binding) -> str:
    return binding.id.path.rpartition("::")[2]


def _letter(number: int) -> str:
    return f"'{chr(ord('a') + number)}" if number < 26 else f"'z{number - 25}"


def _declared(count: int, scope: Scope) -> str:
    first = sum(scope)
    return ", ".join(map(_letter, range(first, first + count)))


def _binder(count: int, scope: Scope) -> str:
    return f"for<{_declared(count, scope)}> " if count else ""


def _lifetime(region: m.Region, scope: Scope) -> str:
    if isinstance(region, m.Erased):
        return "'_"
    binder = len(scope) - 1 - region.depth
    if binder < 0 or region.index >= scope[binder]:
        return f"'^{region.depth}_{region.index}"  # Nothing binds it.
    return _letter(sum(scope[:binder]) + region.index)


def abridged(name: str, length: int = 200) -> str:
    """`name`, cut to fit a message."""
    return name if len(name) <= length else name[: length - 3] + "..."
