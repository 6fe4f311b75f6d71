"""Turns rustc's encoding of instances and types into the model."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from cubectl.manifest import layouts as tags
from cubectl.manifest import model as m
from cubectl.manifest.cursor import OTHER_VERSION, Cursor
from cubectl.manifest.layouts import MANIFEST_LAYOUT, SHORTHAND_OFFSET, Layout
from cubectl.manifest.limits import (
    MAX_BOUND_LIFETIMES,
    MAX_DEPTH,
    MAX_NAME,
    TOO_DEEP,
    TOO_LONG,
    LimitError,
)

T = TypeVar("T")

_PLAIN_TYPES = {name: m.PRIMITIVES[name] for name in ("bool", "char", "str")} | {
    "never": m.PRIMITIVES["!"]
}


class Decoder(Cursor):
    def __init__(self, data: bytes, name: str, layout: Layout = MANIFEST_LAYOUT) -> None:
        super().__init__(data, name)
        self.layout = layout
        self.level = 0
        self._parts = 0
        self.finished: dict[int, m.Ty] = {}
        self._definitions: dict[m.DefId, tuple[bytes, m.AdtDef]] = {}

    def instance(self) -> m.Instance:
        self._parts = 0
        self.tag(tags.INSTANCE)
        return m.Instance(self.def_id(), self.args())

    def def_id(self) -> m.DefId:
        return m.DefId(self.text("a crate name"), self.text("a path"))

    def symbol(self) -> str:
        return self.text("a name")

    def span(self) -> None:
        start = self.position
        if self.fixed(3, "a span"):
            raise self.error(start, "a span is not three zeros", OTHER_VERSION)

    def args(self) -> tuple[m.Arg, ...]:
        return self._items("the argument count", self.arg)

    def arg(self) -> m.Arg:
        kind = self.tag(tags.ARGUMENT)
        return (
            self.type() if kind == "type" else self._const() if kind == "const" else self._region()
        )

    def type(self) -> m.Ty:
        start = self.position
        if start < len(self.data) and self.data[start] >= SHORTHAND_OFFSET:
            return self.shorthand(start, self.leb("a shorthand") - SHORTHAND_OFFSET)
        kind = self.tag(tags.TYPE)
        if kind in tags.NUMBERS:
            ty = m.PRIMITIVES[self.tag(tags.NUMBERS[kind])]
        elif kind in _PLAIN_TYPES:
            ty = _PLAIN_TYPES[kind]
        else:
            self._descend()
            shape = self._shape(kind)
            self.level -= 1
            try:
                ty = m.intern(shape)
            except LimitError as error:
                raise self.error(start, str(error)) from None
        self.finished[start] = ty
        return ty

    def shorthand(self, start: int, target: int) -> m.Ty:
        if ty := self.finished.get(target):
            return ty
        if target >= start:
            where = "at itself" if target == start else f"forward, to offset {target:#x}"
        else:
            where = f"to offset {target:#x}, where no finished type starts"
        fix = "shorthands are file offsets: edit with `manifest dump` and `write`, never in place"
        raise self.error(start, f"a shorthand points {where}", fix)

    def _descend(self) -> None:
        # The innermost level may be empty, as `()` is, so the model has the last word.
        if self.level > MAX_DEPTH:
            raise self.error(self.position - 1, TOO_DEEP)
        self.level += 1
        self._count_parts(1)

    def _count_parts(self, count: int) -> None:
        """Each part adds to the name, so a vast kernel is refused before all of it is read."""
        self._parts += count
        if self._parts > MAX_NAME:
            raise self.error(self.position - 1, TOO_LONG)

    def _items(self, what: str, read: Callable[[], T]) -> tuple[T, ...]:
        items, count = [], self.count(what)
        self._count_parts(count)
        for _ in range(count):
            items.append(read())
        return tuple(items)

    def _optional(self, what: str, read: Callable[[], T]) -> T | None:
        return read() if self.flag(what) else None

    def _shape(self, kind: str) -> m.Shape:
        match kind:
            case "array":
                return m.Array(self.type(), self._const())
            case "reference":
                lifetime = self._region()
                return m.Reference(self.type(), self.flag("mutability"), lifetime)
            case "adt":
                return m.Adt(self.definition(self.def_id()), self.args())
            case "pointer":
                return m.Pointer(self.type(), self.flag("mutability"))
            case "slice":
                return m.Slice(self.type())
            case "tuple":
                return m.Tuple(self._items("the element count", self.type))
            case "extern_type":
                return m.ExternType(self.def_id())
            case "pattern":
                return m.PatternType(self.type(), self._pattern())
            case "fn_item":
                item = self.def_id()
                binds = self._binder() if self.layout.fn_item_has_binder else 0
                return m.FnItem(item, self.args(), binds)
            case "fn_pointer":
                return self._fn_pointer()
            case "unsafe_binder":
                binds = self._binder()
                return m.UnsafeBinder(self.type(), binds)
            case "dyn":
                return m.Dyn(self._items("the bound count", self._predicate), self._region())
        return m.Closure(self.def_id(), self.args(), cast(Any, kind))

    def _region(self) -> m.Region:
        if self.tag(tags.REGION) == "erased":
            return m.ERASED
        self.tag(tags.BINDER_INDEX)
        region = m.Bound(self.u32("a binder depth"), self.u32("a lifetime index"))
        self.tag(tags.BOUND_REGION)
        return region

    def _binder(self) -> int:
        start = self.position
        count = self.count("the lifetime count")
        if count > MAX_BOUND_LIFETIMES:
            problem = f"{count:,} lifetimes are bound; the limit is {MAX_BOUND_LIFETIMES:,}"
            raise self.error(start, problem)
        for _ in range(count):
            self.tag(tags.BOUND_VARIABLE)
            self.tag(tags.BOUND_REGION)
        return count

    def _const(self) -> m.Const:
        self.tag(tags.CONST)
        ty = self.type()
        if self.tag(tags.VALUE) == "scalar":
            size = self.byte("a scalar's size")
            if not 1 <= size <= 16:
                raise self.error(self.position - 1, f"a scalar has {size} bytes, expected 1 to 16")
            return m.Scalar(ty, size, self.fixed(size, "a scalar"))
        self._descend()
        items = self._items("the item count", self._const)
        self.level -= 1
        return m.Aggregate(ty, items)

    def _pattern(self) -> m.Pattern:
        kind = self.tag(tags.PATTERN)
        self._descend()
        pattern: m.Pattern = m.NotNull()
        if kind == "range":
            pattern = m.Range(self._const(), self._const())
        elif kind == "or":
            pattern = m.Or(self._items("the alternative count", self._pattern))
        self.level -= 1
        return pattern

    def _predicate(self) -> m.Predicate:
        binds = self._binder()
        kind = self.tag(tags.PREDICATE)
        self._descend()
        item = self.def_id()
        predicate: m.Predicate = m.AutoTrait(item, binds)
        if kind == "trait":
            predicate = m.Trait(item, self.args(), binds)
        elif kind == "binding":
            args = self.args()
            value = self.type() if self.tag(tags.TERM) == "type" else self._const()
            predicate = m.Binding(item, value, args, binds)
        self.level -= 1
        return predicate

    def _fn_pointer(self) -> m.FnPointer:
        binds = self._binder()
        types = self._items("the count of inputs and output", self.type)
        if not types:
            raise self.error(self.position - 1, "a fn pointer has no return type")
        trailer = self.layout.fn_pointer_trailer
        if trailer == "fields":
            variadic, safe = self.flag("variadic"), self.flag("safety")
            abi = self._abi(self.byte("an ABI"))
            if abi in tags.UNWINDING_ABIS and self.flag("unwinding"):
                abi += "-unwind"
        else:
            flags = self.byte("ABI, safety and variadic bits")
            variadic, safe = bool(flags & tags.VARIADIC_FLAG), bool(flags & tags.SAFE_FLAG)
            abi = self._abi(flags & tags.ABI_MASK)
        index = self.byte("a splat index") if trailer == "flags+splat" else tags.NO_SPLAT
        splat = None if index == tags.NO_SPLAT else index
        return m.FnPointer(types[:-1], types[-1], binds, abi, not safe, variadic, splat)

    def _abi(self, number: int) -> str:
        if number >= len(self.layout.abis):
            raise self.error(self.position - 1, f"unknown ABI tag {number:#04x}", OTHER_VERSION)
        return self.layout.abis[number]

    def definition(self, item: m.DefId) -> m.AdtDef:
        """rustc repeats a definition for each set of arguments; the same bytes are read once."""
        start = self.position
        known = self._definitions.get(item)
        if known and self.data.startswith(known[0], start):
            self.position += len(known[0])
            return known[1]
        definition = self.new_definition(item)
        self._definitions[item] = self.data[start : self.position], definition
        return definition

    def new_definition(self, item: m.DefId) -> m.AdtDef:
        variants = self._items("the variant count", self._variant)
        return m.AdtDef(item, variants, self.fixed(2, "ADT flags"), self._repr())

    def _variant(self) -> m.Variant:
        item = self.def_id()
        constructor = self._optional("having a constructor", self._constructor)
        name = self.symbol()
        if self.tag(tags.DISCRIMINANT) == "explicit":
            explicit, relative = self.def_id(), 0
        else:
            explicit, relative = None, self.u32("a relative discriminant")
        fields = self._items("the field count", self._field)
        self.tag(tags.ERROR_SLOT)
        flags = self.byte("variant flags")
        return m.Variant(item, name, constructor, explicit, relative, fields, flags)

    def _constructor(self) -> m.Constructor:
        return m.Constructor(cast(Any, self.tag(tags.CONSTRUCTOR)), self.def_id())

    def _field(self) -> m.FieldDef:
        item, name = self.def_id(), self.symbol()
        visible_in = self._optional("restricted visibility", self.def_id)
        mutable_in = None
        if self.layout.field_has_mut_restriction and self.flag("restricted mutability"):
            mutable_in = self.def_id()
            self.span()
        unsafe = not self.flag("safety")
        default = self._optional("having a default", self.def_id)
        return m.FieldDef(item, name, visible_in, mutable_in, unsafe, default)

    def _repr(self) -> m.Repr:
        integer = self._optional("repr(integer)", self._integer)
        align = self.byte("log2 of the alignment") if self.flag("repr(align)") else None
        pack = self.byte("log2 of the packing") if self.flag("repr(packed)") else None
        flags = self.byte("repr flags")
        scalable: Any = self._optional("scalability", lambda: self.tag(tags.SCALABLE))
        if scalable == "count":
            scalable = self.fixed(2, "the element count")
        seed = f"{self.fixed(8, 'a layout seed'):016x}"
        return m.Repr(seed, integer, align, pack, flags, scalable)

    def _integer(self) -> str:
        width = self.tag(tags.INTEGER_WIDTH) if self.tag(tags.INTEGER_REPR) == "fixed" else "size"
        return ("i" if self.flag("signedness") else "u") + width
