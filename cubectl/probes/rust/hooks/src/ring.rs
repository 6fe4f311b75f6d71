//! A thread's records on their way to the writer. Adding one takes no lock.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::records::{Kind, pair};
use crate::tables::{Apart, locked};

/// Few, so that they stay in the processor's cache.
const WORDS: usize = 1 << 11;

/// One thread adds to it, and any may empty it.
pub struct Ring {
    words: Box<[AtomicU64]>,
    added: Apart<AtomicUsize>,
    moved: Apart<AtomicUsize>,
    waiting: Mutex<Vec<u64>>,
}

impl Default for Ring {
    fn default() -> Self {
        Self {
            words: (0..WORDS).map(|_| AtomicU64::new(0)).collect(),
            added: Apart::default(),
            moved: Apart::default(),
            waiting: Mutex::default(),
        }
    }
}

impl Ring {
    #[inline]
    pub fn add<const N: usize>(&self, kind: Kind, item: [u64; N]) {
        let (added, words) = (self.added.0.load(Relaxed), &self.words[..WORDS]);
        if added + N + 1 - self.moved.0.load(Acquire) > WORDS {
            self.make_room();
        }
        words[added % WORDS].store(pair(kind as u32, N as u32), Relaxed);
        for (at, word) in item.into_iter().enumerate() {
            words[(added + 1 + at) % WORDS].store(word, Relaxed);
        }
        self.added.0.store(added + N + 1, Release);
    }

    #[cold]
    fn make_room(&self) {
        let mut waiting = locked(&self.waiting);
        let filled = self.moved.0.load(Relaxed)..self.added.0.load(Acquire);
        let read = |at: usize| self.words[at % WORDS].load(Relaxed);
        waiting.extend(filled.clone().map(read));
        self.moved.0.store(filled.end, Release);
    }

    /// Moves all that was added into `empty`.
    pub fn take(&self, empty: &mut Vec<u64>) {
        self.make_room();
        std::mem::swap(&mut *locked(&self.waiting), empty);
    }
}
