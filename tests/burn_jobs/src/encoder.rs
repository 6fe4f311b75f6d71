//! Encodes a batch of sequences in each step, with attention that is written by hand.

use std::time::Instant;

use burn::module::Module;
use burn::nn::{Linear, LinearConfig, RotaryEncoding, RotaryEncodingConfig};
use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};

use crate::options::{Options, data, report};

const HEADS: usize = 8;

#[derive(Module, Debug)]
struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    /// The same three for each head by itself.
    heads: Vec<[Linear; 3]>,
}

#[derive(Module, Debug)]
struct Encoder {
    blocks: Vec<Attention>,
}

fn attend<const D: usize>([query, key, value]: [Tensor<D>; 3]) -> Tensor<D> {
    softmax(query.matmul(key.transpose()), D - 1).matmul(value)
}

impl Attention {
    fn forward(&self, input: Tensor<3>, options: &Options) -> Tensor<3> {
        if options.has("head-layers") {
            let head = |[query, key, value]: &[Linear; 3]| {
                let asked = query.forward(input.clone()); // mistake: head-layers
                let offered = key.forward(input.clone());
                attend([asked, offered, value.forward(input.clone())])
            };
            return Tensor::cat(self.heads.iter().map(head).collect(), 2);
        }
        let [batch, length, width] = input.dims();
        let parts = [&self.query, &self.key, &self.value].map(|layer| layer.forward(input.clone()));
        let size = width / HEADS;
        if options.has("head-loop") {
            let head = |at| parts.clone().map(|part| part.narrow(2, at * size, size)); // mistake: head-loop
            return Tensor::cat((0..HEADS).map(|at| attend(head(at))).collect(), 2);
        }
        let heads = parts.map(|part| part.reshape([batch, length, HEADS, size]).swap_dims(1, 2));
        attend(heads).swap_dims(1, 2).reshape([batch, length, width])
    }
}

impl Encoder {
    fn new(options: &Options, device: &Device) -> Self {
        let linear = |parts| LinearConfig::new(options.width, options.width / parts).init(device);
        let block = |_| {
            let count = if options.has("head-layers") { HEADS } else { 0 };
            let heads = (0..count).map(|_| [HEADS; 3].map(linear)).collect();
            Attention { query: linear(1), key: linear(1), value: linear(1), heads }
        };
        Self { blocks: (0..options.layers).map(block).collect() }
    }

    fn forward(&self, mut hidden: Tensor<3>, options: &Options) -> Tensor<3> {
        for block in &self.blocks {
            hidden = block.forward(hidden, options);
            if options.has("round-trip") {
                let (shape, device) = (hidden.shape(), hidden.device());
                let values = hidden.into_data(); // mistake: round-trip
                let squashed = values.iter::<f32>().map(|value| value.max(0.0)).collect();
                hidden = Tensor::from_data(TensorData::new::<f32, _>(squashed, shape), &device);
            } else {
                hidden = hidden.clamp_min(0.0);
            }
        }
        hidden
    }
}

/// What looks like these mistakes, and is none.
fn lookalikes(input: Tensor<3>, cell: &Linear, rotary: &RotaryEncoding, step: usize) -> Tensor<3> {
    let ([batch, length, width], device) = (input.dims(), input.device());
    let input = rotary.forward(input);
    let (mut state, mut states) = (Tensor::zeros([batch, 1, width], &device), Vec::new());
    for at in 0..length {
        state = cell.forward(state + input.clone().narrow(1, at, 1));
        states.push(state.clone());
    }
    let (states, mut returns) = (Tensor::cat(states, 1), Vec::new());
    for at in 0..length {
        state = (states.clone().narrow(1, at, 1) + state * 0.9).tanh(); // encoder: recurrence
        returns.push(state.clone());
    }
    let phase = (Tensor::<3>::ones([batch, length, width], &device) * step as f32).sin();
    Tensor::cat(returns, 1) + cell.forward(phase)
}

pub fn run(options: &Options, device: &Device) {
    let shape = [options.batch, options.sequence, options.width];
    let mut model = Encoder::new(options, device);
    let prompt = options.somewhere(|| Tensor::<3>::from_data(data(0, shape), device));
    let mut context = model.forward(prompt.clone(), options);
    let cell = LinearConfig::new(options.width, options.width).init(device);
    let rotary = RotaryEncodingConfig::new(options.sequence, options.width).init(device);
    let batches: Vec<_> = (1..8).map(|seed| data(seed, shape)).collect();
    for step in 1..=options.steps {
        let began = Instant::now();
        if options.has("new-model") {
            model = Encoder::new(options, device); // mistake: new-model
        }
        if options.has("same-prompt") {
            context = model.forward(prompt.clone(), options); // mistake: same-prompt
        }
        let mut input = Tensor::from_data(batches[step % 7].clone(), device) + context.clone();
        if options.has("lookalikes") {
            input = lookalikes(input, &cell, &rotary, step);
        }
        let encoded = if options.has("sample-loop") {
            let samples = (0..options.batch).map(|at| input.clone().narrow(0, at, 1)); // mistake: sample-loop
            Tensor::cat(samples.map(|sample| model.forward(sample, options)).collect(), 0)
        } else {
            model.forward(input, options)
        };
        let value = if options.has("table-read") {
            context = encoded;
            prompt.clone().slice([0..1, 0..1, 0..1]).into_scalar() // encoder: table
        } else {
            encoded.mean().into_scalar()
        };
        report(step, began, value);
    }
}
