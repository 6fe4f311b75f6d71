//! Takes the input's gradient, and trains nothing. `--whole` reads it as it is, and `--discard` not.

use std::time::Instant;

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::{Device, Tensor};

use crate::options::{Options, data, report};

#[derive(Module, Debug)]
struct Scorer {
    layers: Vec<Linear>,
}

impl Scorer {
    fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        self.layers.iter().fold(input, |hidden, layer| layer.forward(hidden).tanh())
    }
}

pub fn run(options: &Options, device: &Device) {
    let (device, width) = (&device.clone().autodiff(), options.width);
    let layer = |_| LinearConfig::new(width, width).init(device);
    let mut model = Scorer { layers: (0..options.layers).map(layer).collect() };
    if !options.has("thawed-model") {
        model = model.no_grad();
    }
    let inputs: Vec<_> = (0..7).map(|seed| data(seed, [options.batch, width])).collect();
    for step in 1..=options.steps {
        let began = Instant::now();
        let input = Tensor::<2>::from_data(inputs[step % 7].clone(), device).require_grad();
        let score = model.forward(input.clone()).sum(); // mistake: thawed-model
        let gradients = score.backward();
        let map = input.grad(&gradients).unwrap();
        let value = if options.has("discard") {
            score.into_scalar()
        } else if options.has("whole") {
            map.into_data().iter::<f32>().sum()
        } else {
            map.abs().mean().into_scalar()
        };
        if options.has("cleanup") {
            device.memory_cleanup(); // mistake: cleanup
        }
        report(step, began, value);
    }
}
