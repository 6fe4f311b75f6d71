"""Turns the model into the bytes that rustc would write."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from cubectl.manifest import layouts as tags
from cubectl.manifest import model as m
from cubectl.manifest.layouts import MANIFEST_LAYOUT, SHORTHAND_OFFSET, Layout, Tags

T = TypeVar("T")

_PRIMITIVE_BYTES = {
    name: bytes([tags.TYPE.numbers[family], number])
    for family, members in tags.NUMBERS.items()
    for name, number in members.numbers.items()
} | {
    name: bytes([tags.TYPE.numbers[tag]])
    for name, tag in (("bool", "bool"), ("char", "char"), ("str", "str"), ("!", "never"))
}


class Encoder:
    def __init__(self, layout: Layout = MANIFEST_LAYOUT) -> None:
        self.layout = layout
        self.out = bytearray()
        self.shorthands: dict[m.Ty, int] = {}

    def leb(self, value: int) -> None:
        while value > 0x7F:
            self.out.append(value & 0x7F | 0x80)
            value >>= 7
        self.out.append(value)

    def text(self, value: str) -> None:
        data = value.encode()
        self.leb(len(data))
        self.out += data
        self.out.append(tags.STRING_END)

    def def_id(self, item: m.DefId) -> None:
        self.text(item.crate)
        self.text(item.path)

    def symbol(self, name: str) -> None:
        self.text(name)

    def seed(self, digits: str) -> None:
        self.out += bytes.fromhex(digits)[::-1]

    def instance(self, instance: m.Instance) -> None:
        self._tag(tags.INSTANCE, "item")
        self.def_id(instance.id)
        self._items(instance.args, self.arg)

    def arg(self, arg: m.Arg) -> None:
        if isinstance(arg, m.Erased | m.Bound):
            self._tag(tags.ARGUMENT, "lifetime")
            self._region(arg)
        else:
            self._term(tags.ARGUMENT, arg)

    def type(self, ty: m.Ty) -> None:
        if shorthand := self.shorthands.get(ty):
            self.leb(shorthand)
            return
        start = len(self.out)
        self.shape(ty.shape)
        # rustc keeps a shorthand only if it is no longer than the type that it stands for.
        if (start + SHORTHAND_OFFSET).bit_length() <= 7 * (len(self.out) - start):
            self.shorthands[ty] = start + SHORTHAND_OFFSET

    def shape(self, shape: m.Shape) -> None:
        if isinstance(shape, m.Primitive):
            self.out += _PRIMITIVE_BYTES[shape.name]
            return
        self._tag(tags.TYPE, shape.kind)
        match shape:
            case m.Array():
                self.type(shape.element)
                self._const(shape.length)
            case m.Reference():
                self._region(shape.lifetime)
                self.type(shape.target)
                self.out.append(shape.mutable)
            case m.Adt():
                self._definition(shape.definition)
                self._items(shape.args, self.arg)
            case m.Pointer():
                self.type(shape.target)
                self.out.append(shape.mutable)
            case m.Slice():
                self.type(shape.element)
            case m.Tuple():
                self._items(shape.elements, self.type)
            case m.ExternType():
                self.def_id(shape.id)
            case m.PatternType():
                self.type(shape.base)
                self._pattern(shape.pattern)
            case m.FnItem() | m.Closure():
                self.def_id(shape.id)
                if isinstance(shape, m.FnItem) and self.layout.fn_item_has_binder:
                    self._binder(shape.binds)
                self._items(shape.args, self.arg)
            case m.FnPointer():
                self._fn_pointer(shape)
            case m.UnsafeBinder():
                self._binder(shape.binds)
                self.type(shape.inner)
            case m.Dyn():
                self._items(shape.bounds, self._predicate)
                self._region(shape.lifetime)

    def _tag(self, enum: Tags, name: str) -> None:
        self.out.append(enum.numbers[name])

    def _items(self, items: Sequence[T], write: Callable[[T], None]) -> None:
        self.leb(len(items))
        for item in items:
            write(item)

    def _optional(self, value: T | None, write: Callable[[T], None]) -> None:
        self.out.append(value is not None)
        if value is not None:
            write(value)

    def _term(self, enum: Tags, term: m.Term) -> None:
        if isinstance(term, m.Ty):
            self._tag(enum, "type")
            self.type(term)
        else:
            self._tag(enum, "const")
            self._const(term)

    def _region(self, region: m.Region) -> None:
        if isinstance(region, m.Erased):
            self._tag(tags.REGION, "erased")
            return
        self._tag(tags.REGION, "bound")
        self._tag(tags.BINDER_INDEX, "depth")
        self.leb(region.depth)
        self.leb(region.index)
        self._tag(tags.BOUND_REGION, "anonymous")

    def _binder(self, count: int) -> None:
        self.leb(count)
        for _ in range(count):
            self._tag(tags.BOUND_VARIABLE, "lifetime")
            self._tag(tags.BOUND_REGION, "anonymous")

    def _const(self, const: m.Const) -> None:
        self._tag(tags.CONST, "value")
        self.type(const.type)
        self._tag(tags.VALUE, const.kind)
        if isinstance(const, m.Scalar):
            self.out.append(const.size)
            self.out += const.bits.to_bytes(const.size, "little")
        else:
            self._items(const.items, self._const)

    def _pattern(self, pattern: m.Pattern) -> None:
        self._tag(tags.PATTERN, pattern.kind)
        if isinstance(pattern, m.Range):
            self._const(pattern.low)
            self._const(pattern.high)
        elif isinstance(pattern, m.Or):
            self._items(pattern.alternatives, self._pattern)

    def _predicate(self, predicate: m.Predicate) -> None:
        self._binder(predicate.binds)
        self._tag(tags.PREDICATE, predicate.kind)
        self.def_id(predicate.id)
        if not isinstance(predicate, m.AutoTrait):
            self._items(predicate.args, self.arg)
        if isinstance(predicate, m.Binding):
            self._term(tags.TERM, predicate.value)

    def _fn_pointer(self, fn: m.FnPointer) -> None:
        self._binder(fn.binds)
        self._items((*fn.inputs, fn.output), self.type)
        trailer = self.layout.fn_pointer_trailer
        if trailer == "fields":
            abi = fn.abi.removesuffix("-unwind")
            self.out += bytes([fn.variadic, not fn.unsafe, self.layout.abis.index(abi)])
            if abi in tags.UNWINDING_ABIS:
                self.out.append(abi != fn.abi)
        else:
            flags = tags.VARIADIC_FLAG * fn.variadic | tags.SAFE_FLAG * (not fn.unsafe)
            self.out.append(flags | self.layout.abis.index(fn.abi))
        if trailer == "flags+splat":
            self.out.append(tags.NO_SPLAT if fn.splat is None else fn.splat)

    def _definition(self, definition: m.AdtDef) -> None:
        self.def_id(definition.id)
        self._items(definition.variants, self._variant)
        self.out += definition.flags.to_bytes(2, "little")
        options = definition.repr
        self._optional(options.integer, self._integer)
        self._optional(options.align_log2, self.out.append)
        self._optional(options.pack_log2, self.out.append)
        self.out.append(options.flags)
        self._optional(options.scalable, self._scalable)
        self.seed(options.seed)

    def _variant(self, variant: m.Variant) -> None:
        self.def_id(variant.id)
        self._optional(variant.constructor, self._constructor)
        self.symbol(variant.name)
        if variant.explicit:
            self._tag(tags.DISCRIMINANT, "explicit")
            self.def_id(variant.explicit)
        else:
            self._tag(tags.DISCRIMINANT, "relative")
            self.leb(variant.relative)
        self._items(variant.fields, self._field)
        self._tag(tags.ERROR_SLOT, "empty")
        self.out.append(variant.flags)

    def _constructor(self, constructor: m.Constructor) -> None:
        self._tag(tags.CONSTRUCTOR, constructor.form)
        self.def_id(constructor.id)

    def _field(self, field: m.FieldDef) -> None:
        self.def_id(field.id)
        self.symbol(field.name)
        self._optional(field.visible_in, self.def_id)
        if self.layout.field_has_mut_restriction:
            self._optional(field.mutable_in, self.def_id)
            if field.mutable_in:
                self.out += bytes(3)  # A manifest's spans are all zero.
        self.out.append(not field.unsafe)
        self._optional(field.default, self.def_id)

    def _integer(self, name: str) -> None:
        if name[1:] == "size":
            self._tag(tags.INTEGER_REPR, "pointer-sized")
        else:
            self._tag(tags.INTEGER_REPR, "fixed")
            self._tag(tags.INTEGER_WIDTH, name[1:])
        self.out.append(name[0] == "i")

    def _scalable(self, count: int | str) -> None:
        self._tag(tags.SCALABLE, "count" if isinstance(count, int) else "container")
        if isinstance(count, int):
            self.out += count.to_bytes(2, "little")
