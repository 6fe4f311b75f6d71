//! Everyday Burn jobs, with mistakes that can be switched on. Each prints its steps' times.
//!
//! `burn_jobs JOB [--SIZE N]... [--MISTAKE]...`. `BURN_DEVICE` chooses the backend. The line that a
//! mistake is made on ends with `// mistake: NAME`.

mod accumulation;
mod decoder;
mod encoder;
mod ladder;
mod learner;
mod options;
mod saliency;
mod server;

use burn::tensor::Device;
use options::Options;

fn main() {
    let options = Options::parse();
    let device = Device::default();
    device.seed(7);
    match options.job.as_str() {
        "accumulation" => accumulation::run(options, &device),
        "decoder" => decoder::run(options, &device),
        "encoder" => encoder::run(options, &device),
        "ladder" => ladder::run(options, &device),
        "learner" => learner::run(options, &device),
        "saliency" => saliency::run(options, &device),
        "server" => server::run(options, &device),
        other => panic!("no job is called {other}"),
    }
}
