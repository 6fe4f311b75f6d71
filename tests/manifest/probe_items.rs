// The items that test_against_rustc.py passes as generic arguments.
#![no_std]
#![feature(adt_const_params, unsized_const_params, never_type, extern_types, f16, f128)]
#![feature(pattern_types, pattern_type_macro, unsafe_binders, unsafe_fields, sized_hierarchy)]
#![feature(default_field_values, repr_simd, coroutines, stmt_expr_attributes, abi_gpu_kernel)]

use core::marker::{ConstParamTy, PhantomData, PointeeSized};

pub fn ty<const MARKER: u64, T: PointeeSized>() {}
pub fn val<const MARKER: u64, T>(_: T) {}

#[repr(C)]
pub struct Point { pub across: f32, down: f32 }
pub struct Pair<A, B>(pub A, pub(crate) B);
pub struct Marker;
pub struct View<'a, T, const N: usize>(&'a [T; N]);
#[repr(C, packed(2))]
pub struct Packed(u64);
#[repr(align(64))]
pub struct Aligned(u8);
#[repr(transparent)]
pub struct Wrapper(f32);
#[repr(simd)]
pub struct Lanes([f32; 4]);
pub union Bits { whole: u32, real: f32 }
#[repr(i16)]
pub enum Code { First = -1, Second, Third = 9, Fourth }
#[repr(usize)]
pub enum Word { Only }
#[non_exhaustive]
pub enum Open { #[non_exhaustive] Named { inside: u8 }, Tupled(u8), Bare }
pub enum Nothing {}
pub struct Guarded { pub unsafe risky: u8, pub preset: u8 = 3 }
pub struct Größe;
pub mod r#mod { pub struct Inner { pub(super) shown: u8, hidden: u8 } }
unsafe extern "C" { pub type Opaque; }

pub trait Source<T> { type Item; type Extra; }
pub fn helper<T>() {}

#[derive(PartialEq, Eq, ConstParamTy)]
pub enum Mode { Fastest, Tiled(u8), Shaped { tall: u16 } }
#[derive(PartialEq, Eq, ConstParamTy)]
pub struct Dims { tall: u32, padded: bool }
