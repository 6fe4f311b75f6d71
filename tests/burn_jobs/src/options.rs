//! The command line, and what all jobs print.

use std::time::Instant;

use burn::tensor::{Device, TensorData};

pub struct Options {
    pub job: String,
    pub steps: usize,
    pub layers: usize,
    pub width: usize,
    pub batch: usize,
    pub sequence: usize,
    words: Vec<String>,
}

impl Options {
    pub fn parse() -> &'static Self {
        let words: Vec<String> = std::env::args().skip(1).collect();
        let number = |name, default| number_in(&words, name).unwrap_or(default);
        Box::leak(Box::new(Self {
            job: words.first().expect("a job").clone(),
            steps: number("steps", 8),
            layers: number("layers", 2),
            width: number("width", 32),
            batch: number("batch", 4),
            sequence: number("sequence", 16),
            words,
        }))
    }

    pub fn number(&self, name: &str, default: usize) -> usize {
        number_in(&self.words, name).unwrap_or(default)
    }

    pub fn has(&self, name: &str) -> bool {
        position(&self.words, name).is_some()
    }

    /// With `--elsewhere`, in another thread.
    pub fn somewhere<T: Send>(&self, make: impl FnOnce() -> T + Send) -> T {
        match self.has("elsewhere") {
            true => std::thread::scope(|scope| scope.spawn(make).join().unwrap()),
            false => make(),
        }
    }

    /// With `--memory`, prints Burn's own count of the bytes in use, once the device is idle.
    pub fn report_memory(&self, moment: &str, device: &Device) {
        if self.has("memory") {
            device.sync().unwrap();
            let usage = device.memory_pool_usage().unwrap();
            println!("memory {moment}: {} bytes", usage.bytes_in_use);
        }
    }
}

fn position(words: &[String], name: &str) -> Option<usize> {
    words.iter().position(|word| word.strip_prefix("--") == Some(name))
}

fn number_in(words: &[String], name: &str) -> Option<usize> {
    position(words, name).map(|at| words[at + 1].parse().expect(name))
}

pub fn report(step: usize, began: Instant, value: f32) {
    println!("step {step} took {} ns, value {value:e}", began.elapsed().as_nanos());
}

/// The same seed gives the same values.
pub fn values(seed: usize, count: usize) -> Vec<f32> {
    (0..count).map(|at| ((at + seed) % 61) as f32 / 61.0 - 0.5).collect()
}

pub fn data<const D: usize>(seed: usize, shape: [usize; D]) -> TensorData {
    TensorData::new(values(seed, shape.iter().product()), shape)
}
