//! Generates one token in each step, with a cache of keys and values.

use std::time::Instant;

use burn::module::Module;
use burn::nn::{Embedding, EmbeddingConfig, LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::tensor::activation::{gelu, softmax};
use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::options::{Options, report};

#[derive(Module, Debug)]
struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
}

#[derive(Module, Debug)]
struct Block {
    norm: LayerNorm,
    attention: Attention,
    up: Linear,
    down: Linear,
}

#[derive(Module, Debug)]
struct Decoder {
    embedding: Embedding,
    blocks: Vec<Block>,
    head: Linear,
}

#[derive(Clone)]
struct Cache {
    keys: Tensor<3>,
    values: Tensor<3>,
}

/// The cache has room for `--sequence` tokens, so that every step has the same shapes.
fn remember(cache: &mut Tensor<3>, new: Tensor<3>, position: usize, options: &Options) {
    let [batch, length, width] = new.dims();
    let at = position % options.sequence;
    cache.inplace(|old| match length {
        1 if options.has("growing-cache") => Tensor::cat(vec![old, new], 1), // mistake: growing-cache
        1 => old.slice_assign([0..batch, at..at + 1, 0..width], new),
        _ => new,
    });
}

impl Attention {
    fn forward(
        &self,
        input: Tensor<3>,
        cache: &mut Cache,
        at: usize,
        options: &Options,
    ) -> Tensor<3> {
        let query = self.query.forward(input.clone());
        remember(&mut cache.keys, self.key.forward(input.clone()), at, options);
        remember(&mut cache.values, self.value.forward(input), at, options);
        let scores = query.matmul(cache.keys.clone().swap_dims(1, 2));
        softmax(scores / (options.width as f32).sqrt(), 2).matmul(cache.values.clone())
    }
}

impl Block {
    fn forward(
        &self,
        input: Tensor<3>,
        cache: &mut Cache,
        at: usize,
        options: &Options,
    ) -> Tensor<3> {
        let normed = self.norm.forward(input.clone());
        let hidden = input + self.attention.forward(normed, cache, at, options);
        let widened = gelu(self.up.forward(hidden.clone()));
        hidden + self.down.forward(widened)
    }
}

impl Decoder {
    fn logits(
        &self,
        tokens: Tensor<2, Int>,
        caches: &mut [Cache],
        at: usize,
        options: &Options,
    ) -> Tensor<3> {
        let mut hidden = self.embedding.forward(tokens);
        for (block, cache) in self.blocks.iter().zip(caches) {
            hidden = block.forward(hidden, cache, at, options);
            if options.has("layer-check") {
                assert!(hidden.clone().max().into_scalar::<f32>().is_finite()); // mistake: layer-check
            }
        }
        let last = hidden.dims()[1] - 1;
        self.head.forward(hidden.narrow(1, last, 1))
    }
}

fn last_tokens(text: &[Vec<i32>], length: usize, device: &Device) -> Tensor<2, Int> {
    let fed: Vec<_> = text.iter().flat_map(|row| &row[row.len() - length..]).copied().collect();
    Tensor::from_data(TensorData::new(fed, [text.len(), length]), device)
}

fn best_on_host(logits: TensorData, words: usize) -> Vec<i32> {
    let logits: Vec<f32> = logits.iter().collect();
    let best = |row: &[f32]| (0..words).max_by(|a, b| row[*a].total_cmp(&row[*b])).unwrap() as i32;
    logits.chunks(words).map(best).collect()
}

pub fn run(options: &Options, device: &Device) {
    let device = &if options.has("autodiff") { device.clone().autodiff() } else { device.clone() }; // mistake: autodiff
    let (batch, width, words) = (options.batch, options.width, options.number("words", 256));
    let linear = |from, to| LinearConfig::new(from, to).init(device);
    let block = |_| Block {
        norm: LayerNormConfig::new(width).init(device),
        attention: Attention {
            query: linear(width, width),
            key: linear(width, width),
            value: linear(width, width),
        },
        up: linear(width, 4 * width),
        down: linear(4 * width, width),
    };
    let model = Decoder {
        embedding: EmbeddingConfig::new(words, width).init(device),
        blocks: (0..options.layers).map(block).collect(),
        head: linear(width, words),
    };
    let empty = || Tensor::zeros([batch, options.sequence, width], device);
    let cache = |_| Cache { keys: empty(), values: empty() };
    let mut caches: Vec<_> = (0..options.layers).map(cache).collect();
    let mut text = vec![vec![1i32; options.sequence]; batch];
    for step in 1..=options.steps {
        let began = Instant::now();
        let tokens = if options.has("no-cache") {
            last_tokens(&text, text[0].len(), device) // mistake: no-cache
        } else {
            last_tokens(&text, 1, device)
        };
        let logits = model.logits(tokens, &mut caches, step, options);
        let chosen = if options.has("logits-read") {
            best_on_host(logits.into_data(), words) // mistake: logits-read
        } else {
            logits.argmax(2).into_data().iter::<i32>().collect()
        };
        text.iter_mut().zip(&chosen).for_each(|(row, token)| row.push(*token));
        report(step, began, chosen[0] as f32);
    }
}
