# A version-1 document, which must always give the bytes of version-1.manifest.
# cubectl wrote both, from the types that rustc 1.95 encoded for probe_items.rs.
version: 1
kernels:
- p::k0::<p::Point>
- p::k1::<p::View<'_, f32, 3usize>>
- p::k2::<p::Guarded>
- p::k3::<p::Code>
- p::k4::<p::Packed>
- p::k5::<p::Aligned>
- p::k6::<$extern_type_1>
- p::k7::<&[(u8, usize); 70000]>
- p::k8::<*mut [i64]>
- p::k9::<-1i8>
- p::k10::<'a'>
- id: p::k11
  args:
  - kind: aggregate
    type: p::Mode
    items:
    - 1u32
    - 4u8
- id: p::k12
  args:
  - kind: aggregate
    type: '&str'
    items:
    - 97u8
    - 34u8
    - 195u8
    - 169u8
- id: p::k13
  args:
  - kind: scalar
    type: '&u8'
    size: 1
    bits: 5
- p::k14::<$fn_pointer_3>
- p::k15::<$fn_pointer_4>
- p::k16::<$dyn_5>
- p::k17::<&$dyn_6>
- p::k18::<$fn_item_7>
- p::k19::<$closure_9>
- p::k20::<$pattern_10>
- p::k21::<$pattern_11>
- p::k22::<$unsafe_binder_12>
definitions:
- id: p::Point
  variants:
  - id: p::Point
    name: Point
    fields:
    - id: p::Point::across
      name: across
    - id: p::Point::down
      name: down
      visible_in: p
  flags: 4
  repr:
    seed: 8de17694fe6c4ded
    flags: 1
- id: p::View
  variants:
  - id: p::View
    name: View
    constructor:
      form: tuple
      id: p::View::{constructor#0}
    fields:
    - id: p::View::0
      name: builtin2170
      visible_in: p
  flags: 12
  repr:
    seed: 1c8e20fde9d8ff7c
- id: p::Guarded
  variants:
  - id: p::Guarded
    name: Guarded
    fields:
    - id: p::Guarded::risky
      name: risky
      unsafe: true
    - id: p::Guarded::preset
      name: preset
      default: p::Guarded::preset::{constant#0}
  flags: 4
  repr:
    seed: c938b6994e382098
- id: p::Code
  variants:
  - id: p::Code::First
    name: First
    constructor:
      form: unit
      id: p::Code::First::{constructor#0}
    explicit: p::Code::First::{constant#0}
  - id: p::Code::Second
    name: Second
    constructor:
      form: unit
      id: p::Code::Second::{constructor#0}
    relative: 1
  - id: p::Code::Third
    name: Third
    constructor:
      form: unit
      id: p::Code::Third::{constructor#0}
    explicit: p::Code::Third::{constant#0}
  - id: p::Code::Fourth
    name: Fourth
    constructor:
      form: unit
      id: p::Code::Fourth::{constructor#0}
    relative: 1
  flags: 1
  repr:
    seed: 2a2e99beb1f13e00
    integer: i16
- id: p::Packed
  variants:
  - id: p::Packed
    name: Packed
    constructor:
      form: tuple
      id: p::Packed::{constructor#0}
    fields:
    - id: p::Packed::0
      name: builtin2170
      visible_in: p
  flags: 12
  repr:
    seed: 8f8c9f5be162893d
    pack_log2: 1
    flags: 1
- id: p::Aligned
  variants:
  - id: p::Aligned
    name: Aligned
    constructor:
      form: tuple
      id: p::Aligned::{constructor#0}
    fields:
    - id: p::Aligned::0
      name: builtin2170
      visible_in: p
  flags: 12
  repr:
    seed: 7bb5b29dec2247d9
    align_log2: 6
- id: p::Mode
  variants:
  - id: p::Mode::Fastest
    name: Fastest
    constructor:
      form: unit
      id: p::Mode::Fastest::{constructor#0}
  - id: p::Mode::Tiled
    name: Tiled
    constructor:
      form: tuple
      id: p::Mode::Tiled::{constructor#0}
    relative: 1
    fields:
    - id: p::Mode::Tiled::0
      name: builtin2170
  - id: p::Mode::Shaped
    name: Shaped
    relative: 2
    fields:
    - id: p::Mode::Shaped::tall
      name: tall
  flags: 1
  repr:
    seed: 760eb19d0169dfbf
types:
- name: extern_type_1
  type:
    kind: extern_type
    id: p::{extern#0}::Opaque
- name: reference_2
  type:
    kind: reference
    target: u8
    lifetime:
      kind: bound
      depth: 0
      index: 0
- name: fn_pointer_3
  type:
    kind: fn_pointer
    inputs:
    - $reference_2
    output: $reference_2
    binds: 1
- name: fn_pointer_4
  type:
    kind: fn_pointer
    inputs:
    - '*const u8'
    output: i32
    abi: C
    unsafe: true
    variadic: true
- name: dyn_5
  type:
    kind: dyn
    bounds:
    - kind: trait
      id: p::Source
      args:
      - u8
    - kind: binding
      id: p::Source::Extra
      value: bool
      args:
      - u8
    - kind: binding
      id: p::Source::Item
      value: f32
      args:
      - u8
- name: dyn_6
  type:
    kind: dyn
    bounds:
    - kind: trait
      id: core::fmt::Debug
    - kind: auto_trait
      id: core::marker::Send
- name: fn_item_7
  type:
    kind: fn_item
    id: p::helper
    args:
    - u8
- name: fn_pointer_8
  type:
    kind: fn_pointer
    inputs:
    - (u8,)
    output: u8
    abi: rust-call
- name: closure_9
  type:
    kind: closure
    id: p::go93::{closure#0}
    args:
    - i8
    - $fn_pointer_8
    - ()
- name: pattern_10
  type:
    kind: pattern
    base: i8
    pattern:
      kind: or
      alternatives:
      - kind: range
        low: -9i8
        high: -1i8
      - kind: range
        low: 1i8
        high: 9i8
- name: pattern_11
  type:
    kind: pattern
    base: '*const u8'
    pattern:
      kind: not_null
- name: unsafe_binder_12
  type:
    kind: unsafe_binder
    inner: $reference_2
    binds: 1
