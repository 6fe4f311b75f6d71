//! Helpers that call each other, so that kernels have inline stacks across two files.

use cubecl::prelude::*;

#[cube]
pub fn square<F: Float>(x: F) -> F {
    x * x
}

#[cube]
pub fn cubic<F: Float>(x: F) -> F {
    let cube = square::<F>(x) * x;
    x + F::new(0.044715) * cube
}

#[cube]
pub fn gelu_of<F: Float>(x: F) -> F {
    let inner = F::new(0.7978846) * cubic::<F>(x);
    F::new(0.5) * x * (F::new(1.0) + F::tanh(inner))
}

#[cube]
pub fn logistic_step<F: Float>(x: F) -> F {
    F::new(3.5) * (x - square::<F>(x))
}
