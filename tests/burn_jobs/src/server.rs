//! Threads answer requests with one model. A step is one request for each thread.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::activation::gelu;
use burn::tensor::{Device, Tensor, TensorData};

use crate::options::{Options, data, report};

#[derive(Module, Debug)]
struct Scorer {
    layers: Vec<Linear>,
}

impl Scorer {
    fn load(weights: &[TensorData], device: &Device) -> Self {
        let layer = |data: &TensorData| Linear {
            weight: Param::from_data(data.clone(), device),
            bias: None,
        };
        Self { layers: weights.iter().map(layer).collect() }
    }

    fn forward(&self, mut hidden: Tensor<2>, options: &Options) -> Tensor<2> {
        for layer in &self.layers {
            hidden = layer.forward(hidden); // server: layer
            hidden = gelu(hidden).tanh();
            if options.has("layer-sync") {
                hidden.device().sync().unwrap(); // mistake: layer-sync
            }
        }
        hidden
    }
}

fn serve(
    requests: Receiver<TensorData>,
    replies: Sender<f32>,
    weights: &[TensorData],
    options: &Options,
    device: &Device,
) {
    let mut model = Scorer::load(weights, device);
    let mut history = Vec::new();
    for request in requests {
        if options.has("reload") {
            model = Scorer::load(weights, device); // mistake: reload
        }
        let scores = model.forward(Tensor::from_data(request, device), options);
        if options.has("history") {
            history.push(scores.clone()); // mistake: history
        }
        replies.send(scores.mean().into_scalar()).unwrap();
    }
}

pub fn run(options: &Options, device: &Device) {
    let width = options.width;
    let weights: Vec<_> = (0..options.layers).map(|seed| data(seed, [width, width])).collect();
    let requests: Vec<_> = (0..7).map(|seed| data(seed, [options.batch, width])).collect();
    std::thread::scope(|scope| {
        let start = |number| {
            let ((ask, requests), (replies, answers)) = (channel(), channel());
            let named = std::thread::Builder::new().name(format!("server-{number}"));
            let weights = &weights;
            named
                .spawn_scoped(scope, move || serve(requests, replies, weights, options, device))
                .unwrap();
            (ask, answers)
        };
        let threads: Vec<_> = (0..options.number("threads", 3)).map(start).collect();
        for step in 1..=options.steps {
            let began = Instant::now();
            threads.iter().for_each(|(ask, _)| ask.send(requests[step % 7].clone()).unwrap());
            let value = threads.iter().map(|(_, answers)| answers.recv().unwrap()).sum();
            report(step, began, value);
        }
    });
}
