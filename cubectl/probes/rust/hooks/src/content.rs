//! Tells whether an upload's data has come before.

use crate::tables::{Map, disguised, mix};

const LINE: usize = 64;
const WHOLE_UP_TO: usize = 1 << 16;
/// A prime, so that the lines that are read of a larger upload keep no pace with its rows.
const STRIDE: usize = 31;
const MOST_KEPT: usize = 1 << 12;

#[derive(Default)]
struct Seen {
    times: u64,
    whole: Option<u64>,
    has_changed: bool,
}

/// A thread's large uploads, by the part of them that is always read.
#[derive(Default)]
pub struct Contents(Map<Seen>);

impl Contents {
    /// A part may miss a few changed values, so one that recurs is checked ever more rarely.
    pub fn fingerprint(&mut self, data: &[u8], now: u64) -> u64 {
        if data.len() <= WHOLE_UP_TO {
            return hash(data, 1);
        }
        if self.0.len() >= MOST_KEPT {
            self.0.clear();
        }
        let part = hash(data, STRIDE);
        let seen = self.0.entry(part).or_default();
        seen.times += 1;
        if seen.times > 1 && seen.times.is_power_of_two() && !seen.has_changed {
            let whole = hash(data, 1);
            seen.has_changed = *seen.whole.get_or_insert(whole) != whole;
        }
        if seen.has_changed {
            mix(part, now)
        } else {
            part
        }
    }
}

fn hash(data: &[u8], stride: usize) -> u64 {
    let (lines, rest) = data.as_chunks::<LINE>();
    // A key for each word of a line, so that the processor need not wait for one to start the next.
    let mut keys = [data.len() as u64; LINE / 8];
    for line in lines.iter().step_by(stride) {
        for (key, word) in keys.iter_mut().zip(line.as_chunks().0) {
            *key = mix(*key, u64::from_ne_bytes(*word));
        }
    }
    disguised((keys, rest))
}
