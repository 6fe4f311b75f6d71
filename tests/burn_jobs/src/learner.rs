//! Burn's learner trains a small convolutional classifier, fed by loader threads.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use burn::data::dataloader::DataLoaderBuilder;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig, PaddingConfig2d};
use burn::optim::AdamConfig;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Int, Tensor, TensorData};
use burn::train::metric::LossMetric;
use burn::train::{
    ClassificationOutput, InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep,
};

use crate::options::{Options, report, values};

const CLASSES: usize = 10;
const CHANNELS: usize = 3;

#[derive(Clone, Debug)]
struct Batch {
    images: Tensor<4>,
    labels: Tensor<1, Int>,
    checks_loss: bool,
}

struct Images(&'static Options);

/// Stands for decoding and augmenting a batch. Its time is in the C library, which makes no frames.
#[inline(always)]
fn augment(micros: usize) {
    let until = Instant::now() + Duration::from_micros(micros as u64);
    while Instant::now() < until {
        (0..64).for_each(|at| _ = std::hint::black_box((at as f32).powf(micros as f32 * 1e-6)));
    }
}

impl Batcher<usize, Batch> for Images {
    fn batch(&self, items: Vec<usize>, device: &Device) -> Batch {
        let (options, side) = (self.0, self.0.sequence);
        let pixels = |item: &usize| values(*item, CHANNELS * side * side);
        if options.has("slow-loader") {
            augment(options.number("augment-us", 100_000)); // mistake: slow-loader
        }
        if options.has("busy-loader") {
            augment(options.number("busy-us", 2_000)); // mistake: busy-loader
        }
        let images = if options.has("item-tensors") {
            let data = |item| TensorData::new(pixels(item), [1, CHANNELS, side, side]);
            let tensors = items.iter().map(|item| Tensor::from_data(data(item), device)); // mistake: item-tensors
            Tensor::cat(tensors.collect(), 0)
        } else {
            let all = items.iter().map(pixels).collect::<Vec<_>>().concat();
            Tensor::from_data(TensorData::new(all, [items.len(), CHANNELS, side, side]), device)
        };
        let labels: Vec<i32> = items.iter().map(|item| (item % CLASSES) as i32).collect();
        Batch {
            images: images * 2.0 - 0.25, // learner: normalise
            labels: Tensor::from_data(TensorData::new(labels, [items.len()]), device),
            checks_loss: options.has("loss-read"),
        }
    }
}

#[derive(Module, Debug)]
struct Classifier {
    convolutions: Vec<Conv2d>,
    head: Linear,
}

impl Classifier {
    fn classify(&self, batch: Batch) -> ClassificationOutput {
        let mut hidden = batch.images;
        for convolution in &self.convolutions {
            hidden = convolution.forward(hidden); // learner: convolution
            hidden = relu(hidden);
        }
        let [count, width, rows, columns] = hidden.dims();
        let pooled = hidden.reshape([count, width, rows * columns]).mean_dim(2);
        let logits = self.head.forward(pooled.reshape([count, width]));
        let criterion = CrossEntropyLossConfig::new().init(&logits.device());
        let loss = criterion.forward(logits.clone(), batch.labels.clone());
        ClassificationOutput::new(loss, logits, batch.labels)
    }
}

/// The number of the step that is running, and when it began.
static CLOCK: Mutex<Option<(usize, Instant)>> = Mutex::new(None);

impl TrainStep for Classifier {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> TrainOutput<ClassificationOutput> {
        {
            let mut clock = CLOCK.lock().unwrap();
            if let Some((step, began)) = *clock {
                report(step, began, 0.0);
            }
            *clock = Some((clock.map_or(1, |(step, _)| step + 1), Instant::now()));
        }
        let checks_loss = batch.checks_loss;
        let output = self.classify(batch);
        if checks_loss {
            assert!(output.loss.clone().into_scalar::<f32>().is_finite()); // mistake: loss-read
        }
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

impl InferenceStep for Classifier {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> ClassificationOutput {
        self.classify(batch)
    }
}

pub fn run(options: &'static Options, device: &Device) {
    let training = device.clone().autodiff();
    let convolution = |layer| {
        let channels = [if layer == 0 { CHANNELS } else { options.width }, options.width];
        Conv2dConfig::new(channels, [3, 3]).with_padding(PaddingConfig2d::Same).init(&training)
    };
    let model = Classifier {
        convolutions: (0..options.layers).map(convolution).collect(),
        head: LinearConfig::new(options.width, CLASSES).init(&training),
    };
    let loader = |batches: usize, device: &Device| {
        DataLoaderBuilder::new(Images(options))
            .batch_size(options.batch)
            .num_workers(options.number("workers", 2))
            .set_device(device.clone())
            .build(InMemDataset::new((0..batches * options.batch).collect()))
    };
    let folder = std::env::temp_dir().join(format!("burn_jobs-{}", std::process::id()));
    let validation = loader(options.number("validation", 2), device);
    let result = SupervisedTraining::new(&folder, loader(options.steps, &training), validation)
        .metric_train_numeric(LossMetric::new())
        .metric_valid_numeric(LossMetric::new())
        .num_epochs(options.number("epochs", 1))
        .launch(Learner::new(model, AdamConfig::new().init(), 1e-3));
    assert!(result.error.is_none());
    println!("head {:e}", result.model.head.weight.val().sum().into_scalar::<f32>());
    std::fs::remove_dir_all(folder).unwrap();
}
