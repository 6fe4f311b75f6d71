//! Trains four branches whose work is known in closed form. `--heavy N` makes the Nth four times as
//! wide, and `--leak` keeps a tensor from each step.

use std::time::Instant;

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::tensor::{Device, Tensor};

use crate::options::{Options, data, report};

#[derive(Module, Debug)]
struct Rung {
    up: Linear,
    down: Linear,
}

impl Rung {
    fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        let hidden = self.up.forward(input); // rung: up
        self.down.forward(hidden) // rung: down
    }
}

#[derive(Module, Debug)]
struct Ladder {
    rungs: Vec<Rung>,
}

impl Ladder {
    fn loss(&self, input: Tensor<2>) -> Tensor<1> {
        let hidden = self.rungs[0].forward(input); // ladder: 1
        let hidden = self.rungs[1].forward(hidden); // ladder: 2
        let hidden = self.rungs[2].forward(hidden); // ladder: 3
        let hidden = self.rungs[3].forward(hidden); // ladder: 4
        (hidden.clone() * hidden).mean()
    }
}

pub fn run(options: &Options, device: &Device) {
    let (device, width) = (&device.clone().autodiff(), options.width);
    let linear = |from, to| LinearConfig::new(from, to).with_bias(false).init(device);
    let rung = |number| {
        let hidden = if number == options.number("heavy", 0) { 4 * width } else { width };
        Rung { up: linear(width, hidden), down: linear(hidden, width) }
    };
    let mut model = Ladder { rungs: (1..=4).map(rung).collect() };
    let mut optimizer = AdamConfig::new().init();
    let mut kept = Vec::new();
    for step in 1..=options.steps {
        let began = Instant::now();
        let input = Tensor::from_data(data(step, [options.batch, width]), device); // ladder: upload
        if options.has("leak") {
            kept.push(input.clone().exp()); // mistake: leak
        }
        let loss = model.loss(input);
        options.report_memory("forward", device);
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        options.report_memory("backward", device);
        model = optimizer.step(1e-3, model, gradients); // ladder: optimizer
        let value = loss.into_scalar(); // ladder: read
        options.report_memory("step", device);
        report(step, began, value);
    }
}
