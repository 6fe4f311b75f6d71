// Kernels for a real -Zoffload=HostMetadata pass, which records each one that the crate reaches.
#![feature(rustc_attrs)]
#![allow(internal_features, dead_code)]

use std::hint::black_box;

#[repr(C)]
struct Point {
    pub x: f32,
    y: f32,
}

#[rustc_offload_kernel]
#[inline(never)]
fn fill() {}

#[rustc_offload_kernel]
#[inline(never)]
fn axpy<T>() {}

#[rustc_offload_kernel]
#[inline(never)]
fn tile<const N: usize>() {}

fn main() {
    black_box::<[fn(); 6]>([
        fill,
        axpy::<f32>,
        axpy::<&[f32; 4]>,
        axpy::<Point>,
        axpy::<fn(u8) -> u8>,
        tile::<256>,
    ]);
}
