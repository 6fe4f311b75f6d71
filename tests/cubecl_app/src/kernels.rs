use crate::host::{Buffer, Index};
use crate::math::{gelu_of, logistic_step};
use cubecl::prelude::*;

// Not `output.len()`, which would put a file of CubeCL itself into the debug info.
const LENGTH: Index = crate::ELEMENTS as Index;

#[cube(launch)]
pub fn double<N: Numeric>(input: &Buffer<N>, output: &mut Buffer<N>) {
    if ABSOLUTE_POS < LENGTH {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS] + input[ABSOLUTE_POS];
    }
}

#[cube(launch)]
pub fn gelu<F: Float>(input: &Buffer<F>, output: &mut Buffer<F>) {
    if ABSOLUTE_POS < LENGTH {
        output[ABSOLUTE_POS] = gelu_of::<F>(input[ABSOLUTE_POS]);
    }
}

/// The hot spot. More rounds make it slower without changing its name.
#[cube(launch)]
pub fn orbit<F: Float>(input: &Buffer<F>, output: &mut Buffer<F>, #[comptime] rounds: u32) {
    if ABSOLUTE_POS < LENGTH {
        let mut x = input[ABSOLUTE_POS];
        for _ in 0..rounds {
            x = logistic_step::<F>(x);
        }
        output[ABSOLUTE_POS] = gelu_of::<F>(x);
    }
}

/// Autotuned over `tile`, the number of elements that one unit handles.
#[cube(launch)]
pub fn blur<F: Float>(input: &Buffer<F>, output: &mut Buffer<F>, #[comptime] tile: Index) {
    #[unroll]
    for step in 0..tile {
        let at = ABSOLUTE_POS * tile + step;
        if at + 1 < LENGTH {
            output[at] = (input[at] + input[at + 1]) * F::new(0.5);
        }
    }
}
