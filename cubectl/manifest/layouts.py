"""The numbers in rustc's encoding, and the one table of what differs between its versions."""

from dataclasses import dataclass
from typing import Literal

END_MARKER = b"rust-end-file"
STRING_END = 0xC1
SHORTHAND_OFFSET = 0x80

ABI_MASK = 0x3F
SAFE_FLAG = 0x40
VARIADIC_FLAG = 0x80
NO_SPLAT = 0xFF
ENUM_FLAG = 0x01


@dataclass(frozen=True)
class Layout:
    """How one compiler encodes the parts that have changed over time."""

    revision: str
    fn_item_has_binder: bool
    field_has_mut_restriction: bool
    fn_pointer_trailer: Literal["fields", "flags", "flags+splat"]
    abis: tuple[str, ...]
    """By number. With the `fields` trailer, a bool follows those that have an `-unwind` twin."""


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_DECLARED_ABIS = words(
    "C system Rust rust-call rust-cold rust-invalid rust-preserve-none unadjusted custom efiapi "
    "aapcs cmse-nonsecure-call cmse-nonsecure-entry gpu-kernel ptx-kernel avr-interrupt "
    "avr-non-blocking-interrupt msp430-interrupt riscv-interrupt-m riscv-interrupt-s "
    "x86-interrupt cdecl stdcall fastcall thiscall vectorcall sysv64 win64"
)
UNWINDING_ABIS = words("C system aapcs cdecl stdcall fastcall thiscall vectorcall sysv64 win64")


def _sorted_abis(*added: str) -> tuple[str, ...]:
    return tuple(sorted([*_DECLARED_ABIS, *added, *(f"{abi}-unwind" for abi in UNWINDING_ABIS)]))


# Only the last of these compilers writes manifests. The others use the same type encoder for
# .rmeta files, which is how the codec is tested against real bytes.
LAYOUTS = {
    "1.95": Layout(
        revision="rustc 1.95.0",
        fn_item_has_binder=False,
        field_has_mut_restriction=False,
        fn_pointer_trailer="fields",
        abis=_DECLARED_ABIS,
    ),
    "2026-05": Layout(
        revision="rustc nightly of 2026-05-19",
        fn_item_has_binder=False,
        field_has_mut_restriction=False,
        fn_pointer_trailer="flags",
        abis=_sorted_abis("Swift"),
    ),
    "2026-08": Layout(
        revision="rustc nightly of August 2026 (rust-lang/rust 2a29c551)",
        fn_item_has_binder=True,
        field_has_mut_restriction=True,
        fn_pointer_trailer="flags+splat",
        abis=_sorted_abis("Swift", "tail"),
    ),
}
MANIFEST_LAYOUT = LAYOUTS["2026-08"]


class Tags:
    """A Rust enum: a variant is encoded as its position. `-` marks those that no kernel holds."""

    def __init__(self, what: str, variants: str) -> None:
        self.what = what
        self.variants = words(variants)
        self.names = {tag: name for tag, name in enumerate(self.variants) if name[0] != "-"}
        self.numbers = {name: tag for tag, name in self.names.items()}


INSTANCE = Tags("instance kind", "item -Intrinsic -LlvmIntrinsic -Virtual -Shim")
ARGUMENT = Tags("argument kind", "lifetime type const")
TERM = Tags("term kind", "type const")
TYPE = Tags(
    "type",
    "bool char signed unsigned float adt extern_type str array pattern slice pointer reference "
    "fn_item fn_pointer unsafe_binder dyn closure async_closure coroutine coroutine_witness "
    "never tuple -Alias -Param -Bound -Placeholder -Infer -Error",
)
NUMBERS = {
    "signed": Tags("signed integer", "isize i8 i16 i32 i64 i128"),
    "unsigned": Tags("unsigned integer", "usize u8 u16 u32 u64 u128"),
    "float": Tags("float", "f16 f32 f64 f128"),
}
REGION = Tags("lifetime", "-EarlyParam bound -LateParam -Static -Var -Placeholder erased -Error")
BINDER_INDEX = Tags("binder index", "depth -Canonical")
BOUND_VARIABLE = Tags("bound variable", "-Ty lifetime -Const")
BOUND_REGION = Tags("lifetime name", "anonymous -NamedForPrinting -Named -ClosureEnv")
CONST = Tags("const kind", "-Param -Infer -Bound -Placeholder -Alias value -Error -Expr")
VALUE = Tags("const value", "scalar aggregate")
PREDICATE = Tags("dyn bound", "trait binding auto_trait")
PATTERN = Tags("pattern", "range or not_null")
CONSTRUCTOR = Tags("constructor", "tuple unit")
DISCRIMINANT = Tags("discriminant", "explicit relative")
INTEGER_REPR = Tags("integer repr", "pointer-sized fixed")
INTEGER_WIDTH = Tags("integer width", "8 16 32 64 128")
SCALABLE = Tags("scalable repr", "count container")
ERROR_SLOT = Tags("error slot", "empty -ErrorGuaranteed")
