//! What all threads share: the things that records name by an id.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::records::{Kind, pair};

pub fn mix(key: u64, word: u64) -> u64 {
    let product = (key ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ (product >> 29)).wrapping_add(1)
}

/// Tells whether two values are alike. Its key is never written, so it tells nothing else.
pub fn disguised(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}

#[derive(Default)]
pub struct WordHasher(u64);

impl Hasher for WordHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u64((*byte).into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = mix(self.0, word);
    }
}

pub type Map<T> = HashMap<u64, T, BuildHasherDefault<WordHasher>>;

/// In cache lines of its own, so that writing to it costs no reader of its neighbours.
#[derive(Default)]
#[repr(align(128))]
pub struct Apart<T>(pub T);

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[derive(Default)]
pub struct Tables {
    ids: Map<u32>,
    /// Each window's file repeats these.
    pub definitions: Vec<(Kind, Vec<u8>)>,
    threads: u32,
    named: Map<()>,
    pub has_unnamed: bool,
    pub has_optimizer: bool,
}

pub static TABLES: LazyLock<Mutex<Tables>> = LazyLock::new(Mutex::default);
/// The forward origin of each step of the backward pass.
pub static NODES: Apart<LazyLock<Mutex<Map<u32>>>> = Apart(LazyLock::new(Mutex::default));
/// The size and first tensors of each buffer, which a window that opens later needs.
pub static LIVE: Apart<LazyLock<Mutex<Map<Buffer>>>> = Apart(LazyLock::new(Mutex::default));

#[derive(Default)]
pub struct Buffer {
    pub bytes: Option<u64>,
    pub tensors: Vec<u64>,
    is_freed: bool,
}

/// Without `bytes` it is freed, which may come before the device's thread has allocated it.
pub fn follow_buffer(id: u64, bytes: Option<u64>) {
    let mut live = locked(&LIVE.0);
    let buffer = live.entry(id).or_default();
    buffer.bytes = buffer.bytes.or(bytes);
    buffer.is_freed |= bytes.is_none();
    if buffer.is_freed && buffer.bytes.is_some() {
        live.remove(&id);
    }
}

impl Tables {
    pub fn find(&self, key: u64) -> Option<u32> {
        self.ids.get(&key).copied()
    }

    pub fn intern(&mut self, key: u64, kind: Kind, item: impl FnOnce(u32) -> Vec<u8>) -> u32 {
        let next = self.ids.len() as u32 + 1;
        *self.ids.entry(key).or_insert_with(|| {
            self.definitions.push((kind, item(next)));
            next
        })
    }

    pub fn add_thread(&mut self, system_id: u32, name: &[u8]) -> u32 {
        self.threads += 1;
        let item = [&bytes_of(&[pair(self.threads, system_id)]), name].concat();
        self.definitions.push((Kind::Thread, item));
        self.threads
    }

    pub fn name_parameter(&mut self, parameter: u64, path: &[u8]) {
        if self.named.insert(parameter, ()).is_none() {
            self.definitions
                .push((Kind::Path, [&bytes_of(&[parameter]), path].concat()));
        }
    }

    pub fn meet_parameter(&mut self, parameter: u64) {
        self.has_unnamed |= !self.named.contains_key(&parameter);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Operation {
    pub origin: u32,
    pub thread: u32,
    pub asked: u64,
}

/// Recent operations, by their first output. Tensor ids count up, so an entry lasts for a million
/// tensors; the id's next bits tell when it has been overwritten. The queue orders the accesses.
static OPERATIONS: [[AtomicU64; 2]; 1 << BITS] =
    [const { [const { AtomicU64::new(0) }; 2] }; 1 << BITS];
const BITS: u32 = 20;

pub fn remember_operation(output: u64, operation: Operation) {
    let [who, when] = &OPERATIONS[output as usize % OPERATIONS.len()];
    let tagged = operation.thread << 8 | u32::from((output >> BITS) as u8);
    who.store(pair(operation.origin, tagged), Ordering::Relaxed);
    when.store(operation.asked, Ordering::Relaxed);
}

pub fn operation_of(output: u64) -> Operation {
    let entry = &OPERATIONS[output as usize % OPERATIONS.len()];
    let [who, asked] = entry.each_ref().map(|word| word.load(Ordering::Relaxed));
    if (who >> 32) as u8 != (output >> BITS) as u8 {
        return Operation::default();
    }
    Operation {
        origin: who as u32,
        thread: (who >> 40) as u32,
        asked,
    }
}
