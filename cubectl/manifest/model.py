"""What a manifest holds: rustc's `Instance`, and the types and consts in its arguments.

The names of these fields are the keys of a dumped document, so they cannot change.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal
from weakref import WeakValueDictionary

from pydantic import Field

from cubectl.manifest.fields import U8, U16, U32, LifetimeCount, Written
from cubectl.manifest.layouts import MANIFEST_LAYOUT, NO_SPLAT, NUMBERS
from cubectl.manifest.limits import MAX_DEPTH, TOO_DEEP, LimitError


class Ty:
    """A type, interned as in rustc: equal types are one object, made by `intern`.

    Comparing and hashing them takes constant time, however much they share.
    """

    __slots__ = ("__weakref__", "depth", "shape")

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.depth = depth_of(shape)

    def __repr__(self) -> str:
        return f"Ty({self.shape!r})" if self.depth < 4 else "Ty(...)"


@dataclass(frozen=True, slots=True)
class DefId:
    """An item: its crate, and its path there, which starts with `::` or is empty."""

    crate: str
    path: str


@dataclass(frozen=True, slots=True)
class Erased:
    """Any lifetime that no `for<..>` binds."""


@dataclass(frozen=True, slots=True)
class Bound:
    """Lifetime number `index` of an enclosing binder; `depth` 0 is the innermost binder."""

    depth: U32
    index: U32
    kind: Literal["bound"] = "bound"


@dataclass(frozen=True, slots=True)
class Scalar:
    """A const of `size` bytes. A negative one has its two's complement as `bits`."""

    type: Type
    size: Annotated[int, Field(ge=1, le=16)]
    bits: int
    kind: Literal["scalar"] = "scalar"

    def __post_init__(self) -> None:
        if self.bits >> 8 * self.size:
            raise ValueError("expected bits that are not negative and fit the size")


@dataclass(frozen=True, slots=True)
class Aggregate:
    """A const with parts. Those of an enum start with the variant's index."""

    type: Type
    items: tuple[Const, ...] = ()
    kind: Literal["aggregate"] = "aggregate"


Id = Annotated[DefId, Written("def_id", lambda: (DefId,))]
Type = Annotated[Ty, Written("type")]
Region = Annotated[Erased | Bound, Written("region", lambda: (Bound,))]
Const = Annotated[Scalar | Aggregate, Written("const", lambda: (Scalar, Aggregate))]
Term = Annotated[Ty | Scalar | Aggregate, Written("term", lambda: (Scalar, Aggregate))]
Arg = Annotated[
    Ty | Scalar | Aggregate | Erased | Bound, Written("arg", lambda: (Scalar, Aggregate, Bound))
]
ERASED = Erased()


@dataclass(frozen=True, slots=True)
class FieldDef:
    """A field. Its type is not in a manifest. Without `visible_in`, it is `pub`."""

    id: Id
    name: str
    visible_in: Id | None = None
    mutable_in: Id | None = None
    unsafe: bool = False
    default: Id | None = None


@dataclass(frozen=True, slots=True)
class Constructor:
    form: Literal["tuple", "unit"]
    id: Id


@dataclass(frozen=True, slots=True)
class Variant:
    """Its discriminant is the const named by `explicit`, or `relative` past the last such one."""

    id: Id
    name: str
    constructor: Constructor | None = None
    explicit: Id | None = None
    relative: U32 = 0
    fields: tuple[FieldDef, ...] = ()
    flags: U8 = 0


@dataclass(frozen=True, slots=True)
class Repr:
    """The `repr` attributes, and rustc's layout seed as 16 hex digits."""

    seed: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    integer: Annotated[str, Field(pattern="^[iu](8|16|32|64|128|size)$")] | None = None
    align_log2: U8 | None = None
    pack_log2: U8 | None = None
    flags: U8 = 0
    scalable: U16 | Literal["container"] | None = None


@dataclass(frozen=True, slots=True)
class AdtDef:
    """The definition of a struct, enum or union."""

    id: Id
    variants: tuple[Variant, ...]
    flags: U16
    repr: Repr


@dataclass(frozen=True, slots=True)
class Primitive:
    name: str


@dataclass(frozen=True, slots=True)
class Adt:
    definition: Annotated[AdtDef, Written("definition", lambda: (AdtDef,))]
    args: tuple[Arg, ...] = ()
    kind: Literal["adt"] = "adt"


@dataclass(frozen=True, slots=True)
class ExternType:
    id: Id
    kind: Literal["extern_type"] = "extern_type"


@dataclass(frozen=True, slots=True)
class Array:
    element: Type
    length: Const
    kind: Literal["array"] = "array"


@dataclass(frozen=True, slots=True)
class Slice:
    element: Type
    kind: Literal["slice"] = "slice"


@dataclass(frozen=True, slots=True)
class Pointer:
    target: Type
    mutable: bool = False
    kind: Literal["pointer"] = "pointer"


@dataclass(frozen=True, slots=True)
class Reference:
    target: Type
    mutable: bool = False
    lifetime: Region = ERASED
    kind: Literal["reference"] = "reference"


@dataclass(frozen=True, slots=True)
class Tuple:
    elements: tuple[Type, ...] = ()
    kind: Literal["tuple"] = "tuple"


@dataclass(frozen=True, slots=True)
class FnItem:
    id: Id
    args: tuple[Arg, ...] = ()
    binds: LifetimeCount = 0
    kind: Literal["fn_item"] = "fn_item"


@dataclass(frozen=True, slots=True)
class FnPointer:
    """`binds` counts the lifetimes of its `for<..>`."""

    inputs: tuple[Type, ...]
    output: Type
    binds: LifetimeCount = 0
    abi: Annotated[str, Field(pattern=f"^({'|'.join(MANIFEST_LAYOUT.abis)})$")] = "Rust"
    unsafe: bool = False
    variadic: bool = False
    splat: Annotated[int, Field(ge=0, lt=NO_SPLAT)] | None = None
    kind: Literal["fn_pointer"] = "fn_pointer"


@dataclass(frozen=True, slots=True)
class UnsafeBinder:
    inner: Type
    binds: LifetimeCount = 0
    kind: Literal["unsafe_binder"] = "unsafe_binder"


@dataclass(frozen=True, slots=True)
class Trait:
    """The main trait of a `dyn` type. `Self` is not among its arguments."""

    id: Id
    args: tuple[Arg, ...] = ()
    binds: LifetimeCount = 0
    kind: Literal["trait"] = "trait"


@dataclass(frozen=True, slots=True)
class Binding:
    """The value of an associated item, such as `Item = u8`."""

    id: Id
    value: Term
    args: tuple[Arg, ...] = ()
    binds: LifetimeCount = 0
    kind: Literal["binding"] = "binding"


@dataclass(frozen=True, slots=True)
class AutoTrait:
    id: Id
    binds: LifetimeCount = 0
    kind: Literal["auto_trait"] = "auto_trait"


Predicate = Annotated[Trait | Binding | AutoTrait, Field(discriminator="kind")]


@dataclass(frozen=True, slots=True)
class Dyn:
    bounds: tuple[Predicate, ...]
    lifetime: Region = ERASED
    kind: Literal["dyn"] = "dyn"


@dataclass(frozen=True, slots=True)
class Closure:
    """`args` are those of the enclosing function, then some that describe the closure."""

    id: Id
    args: tuple[Arg, ...]
    kind: Literal["closure", "async_closure", "coroutine", "coroutine_witness"]


@dataclass(frozen=True, slots=True)
class Range:
    """Both ends are included."""

    low: Const
    high: Const
    kind: Literal["range"] = "range"


@dataclass(frozen=True, slots=True)
class Or:
    alternatives: tuple[Pattern, ...]
    kind: Literal["or"] = "or"


@dataclass(frozen=True, slots=True)
class NotNull:
    kind: Literal["not_null"] = "not_null"


Pattern = Annotated[Range | Or | NotNull, Field(discriminator="kind")]


@dataclass(frozen=True, slots=True)
class PatternType:
    base: Type
    pattern: Pattern
    kind: Literal["pattern"] = "pattern"


@dataclass(frozen=True, slots=True)
class Instance:
    """A kernel function with its generic arguments."""

    id: Id
    args: tuple[Arg, ...] = ()


Composite = (
    Adt
    | ExternType
    | Array
    | Slice
    | Pointer
    | Reference
    | Tuple
    | FnItem
    | FnPointer
    | UnsafeBinder
    | Dyn
    | Closure
    | PatternType
)
Shape = Primitive | Composite


def children(node: object) -> tuple[object, ...]:
    """The types directly inside `node`, and the values there that may hold types."""
    match node:
        case Scalar():
            return (node.type,)
        case Array():
            return node.element, node.length
        case Reference() | Pointer():
            return (node.target,)
        case Instance() | Adt() | FnItem() | Closure() | Trait():
            return node.args
        case Ty():
            return (node.shape,)
        case Tuple():
            return node.elements
        case Slice():
            return (node.element,)
        case FnPointer():
            return *node.inputs, node.output
        case Aggregate():
            return node.type, *node.items
        case Dyn():
            return node.bounds
        case Binding():
            return *node.args, node.value
        case UnsafeBinder():
            return (node.inner,)
        case PatternType():
            return node.base, node.pattern
        case Range():
            return node.low, node.high
        case Or():
            return node.alternatives
    return ()


def depth_of(node: object) -> int:
    """How many levels lie below `node`. Raises `LimitError` past the limit."""
    if isinstance(node, Ty):
        return node.depth
    if isinstance(node, Scalar):
        return node.type.depth
    depth = 1 + max(map(depth_of, children(node)), default=-1)
    if depth > MAX_DEPTH:
        raise LimitError(TOO_DEEP)
    return depth


def walk(roots: Iterable[object], seen: set[Ty] | None = None) -> Iterator[object]:
    """Everything in and below `roots`. A type is entered once, and not at all if in `seen`."""
    seen = set() if seen is None else seen
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, Ty):
            if node in seen:
                continue
            seen.add(node)
        yield node
        pending += children(node)[::-1]


_INTERNED: WeakValueDictionary[Shape, Ty] = WeakValueDictionary()


def intern(shape: Shape) -> Ty:
    return _INTERNED.setdefault(shape, Ty(shape))


NUMBER_NAMES = [name for tags in NUMBERS.values() for name in tags.variants]
PRIMITIVES = {name: intern(Primitive(name)) for name in (*NUMBER_NAMES, "bool", "char", "str", "!")}
UNIT = intern(Tuple())
