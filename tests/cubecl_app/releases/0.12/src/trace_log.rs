//! Writes the trace lines that cubectl reads, without CubeCL's profiling log.
//!
//! Call `let _trace = trace_log::install();` at the start of `main`, and record with `--timer log`.
//! A release that still has that log would write each launch too.

use cubecl::logging::{Duration, LaunchObservation, LaunchObserver, TimingMethod, TimingRequest};
use std::{fs::File, io::Write, sync::Arc};

struct TraceLog(File);

impl LaunchObserver for TraceLog {
    fn launched(&self, _kernel: &'static str) {}

    fn timing(&self) -> TimingRequest {
        TimingRequest::Resolved
    }

    fn timed(&self, kernel: &'static str, duration: Duration, _: TimingMethod) {
        // One write, so that lines of other loggers cannot split it.
        let _ = (&self.0).write_all(format!("| {duration:<10?} | {kernel}\n").as_bytes());
    }
}

/// Keep the result alive for as long as launches should be logged.
pub fn install() -> Option<LaunchObservation> {
    let path = std::env::var_os("CUBECL_DEBUG_LOG")?;
    let log = File::options().append(true).create(true).open(path).ok()?;
    Some(LaunchObservation::new(Arc::new(TraceLog(log))))
}
