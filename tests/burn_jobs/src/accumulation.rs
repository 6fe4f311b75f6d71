//! A hand-written loop trains a transformer on several micro-batches for each optimizer step.

use std::time::Instant;

use burn::module::Module;
use burn::nn::transformer::{
    TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput,
};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsAccumulator, GradientsParams};
use burn::tensor::{Device, Tensor, TensorData};

use crate::options::{Options, data, report};

const HEADS: usize = 4;
const POSITIONS: usize = 4096;
const BATCHES: usize = 7;

#[derive(Module, Debug)]
struct Model {
    encoder: TransformerEncoder,
    head: Linear,
}

struct Positions {
    table: TensorData,
    on_device: Tensor<3>,
}

impl Model {
    fn loss(&self, input: Tensor<3>, positions: &Positions, options: &Options) -> Tensor<1> {
        let mut table = positions.on_device.clone();
        if options.has("constant-upload") {
            table = Tensor::from_data(positions.table.clone(), &input.device()); // mistake: constant-upload
        }
        let placed = input.clone() + table.narrow(1, 0, options.sequence);
        let hidden = self.encoder.forward(TransformerEncoderInput::new(placed)); // accumulation: encoder
        let error = self.head.forward(hidden) - input;
        let squared = error.clone() * error;
        if options.has("row-loop") {
            let rows = (0..options.sequence).map(|row| squared.clone().narrow(1, row, 1).mean()); // mistake: row-loop
            return Tensor::cat(rows.collect(), 0).mean();
        }
        squared.mean()
    }
}

pub fn run(options: &Options, plain: &Device) {
    let (device, width) = (&plain.clone().autodiff(), options.width);
    let hidden = if options.has("odd-width") { 4 * width - 1 } else { 4 * width }; // mistake: odd-width
    let encoder = TransformerEncoderConfig::new(width, hidden, HEADS, options.layers);
    let encoder = encoder.with_dropout(0.0);
    let mut model = Model {
        encoder: encoder.init(device),
        head: LinearConfig::new(width, width).init(device),
    };
    let mut teacher = encoder.init(device);
    if !options.has("thawed-teacher") {
        teacher = teacher.no_grad();
    }
    let table = data(1, [1, POSITIONS, width]);
    let mut positions = Positions { on_device: Tensor::from_data(table.clone(), plain), table };
    let micro_batches = options.number("micro-batches", 2);
    let shape = [options.batch, options.sequence, width];
    let batches: Vec<_> = (0..BATCHES).map(|seed| data(seed, shape)).collect();
    let mut optimizer = AdamConfig::new().init();
    let mut scores = Vec::new();
    for step in 1..=options.steps {
        let began = Instant::now();
        if options.has("one-value-changes") {
            positions.table.as_mut_slice::<f32>().unwrap()[20] = step as f32;
        }
        let mut accumulator = GradientsAccumulator::new();
        let mut total = Tensor::<1>::zeros([1], plain);
        for batch in batches.iter().cycle().skip(step * micro_batches).take(micro_batches) {
            let mut input = Tensor::from_data(batch.clone(), device);
            if options.has("teacher") || options.has("thawed-teacher") {
                input = teacher.forward(TransformerEncoderInput::new(input)); // mistake: thawed-teacher
            }
            let loss = model.loss(input, &positions, options);
            if options.has("micro-read") {
                assert!(loss.clone().into_scalar::<f32>().is_finite()); // mistake: micro-read
            }
            accumulator.accumulate(&model, GradientsParams::from_grads(loss.backward(), &model));
            total = total + loss.without_autodiff();
        }
        model = optimizer.step(1e-3, model, accumulator.grads());
        let held_out = |device| Tensor::from_data(batches[step % BATCHES].clone(), device);
        if options.has("kept-graph") {
            scores.push(model.loss(held_out(device), &positions, options)); // mistake: kept-graph
        } else if options.has("evaluate") {
            scores.push(model.valid().loss(held_out(plain), &positions, options));
        }
        let is_read = step % options.number("read-every", 1) == 0;
        let value = if is_read { total.into_scalar() } else { 0.0 };
        options.report_memory("step", device);
        report(step, began, value);
    }
}
