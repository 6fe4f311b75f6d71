//! Finds the line that a thread is at, when it goes a while without an event.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::records::{Kind, SAMPLE, pair};
use crate::ring::Ring;
use crate::tables::{TABLES, bytes_of, locked, mix};
use crate::{system, writer};

/// A thread that is quiet for longer has most likely nothing to do.
const QUIET_NS: Range<u64> = 300_000..2_000_000_000;
/// Of the time between two polls.
const RUNNING_NS: u64 = 2_500_000;

/// What a thread, its signal handler and the writer share.
pub struct Watch {
    /// The time of its last event, or 0 while it waits inside Burn or serves a queue.
    pub since: AtomicU64,
    index: u32,
    id: c_int,
    clock: c_int,
    stack: Range<usize>,
    on_cpu: AtomicU64,
    taken: AtomicU64,
    depth: AtomicUsize,
    addresses: [AtomicU64; 64],
}

static WATCHES: Mutex<Vec<Arc<Watch>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: Cell<*const Watch> = const { Cell::new(ptr::null()) };
}

/// The thread is sampled while this lives.
pub struct Watched(pub Arc<Watch>);

impl Watched {
    pub fn new(index: u32, stack: Range<usize>) -> Self {
        let watch = Arc::new(Watch {
            since: 0.into(),
            index,
            id: system::gettid(),
            clock: system::own_clock(),
            stack,
            on_cpu: 0.into(),
            taken: 0.into(),
            depth: 0.into(),
            addresses: [const { AtomicU64::new(0) }; 64],
        });
        OWN.set(Arc::as_ptr(&watch));
        locked(&WATCHES).push(watch.clone());
        Self(watch)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        OWN.set(ptr::null());
        locked(&WATCHES).retain(|watch| !Arc::ptr_eq(watch, &self.0));
    }
}

/// It takes no lock and allocates nothing.
extern "C" fn take_sample(_: c_int, _: *const c_void, context: *const usize) {
    // SAFETY: the pointer is set only while this thread holds the watch.
    let Some(watch) = (unsafe { OWN.get().as_ref() }) else {
        return;
    };
    if watch.depth.load(Acquire) == 0 {
        let (mut slots, mut depth) = (watch.addresses.iter(), 0);
        let keep = |address| {
            if let Some(slot) = slots.next() {
                slot.store(address, Relaxed);
                depth += 1;
            }
        };
        // SAFETY: the kernel passes a `ucontext_t`.
        unsafe { system::walk_interrupted(context, &watch.stack, keep) };
        watch.taken.store(system::now(), Relaxed);
        watch.depth.store(depth, Release);
    }
}

/// Records the samples that were taken since the last call, and asks for more.
pub fn poll(source: &Ring) {
    // A signal ends a socket's timed read early, so only a trainer's threads are woken by one.
    let may_wake = locked(&TABLES).has_optimizer;
    for watch in locked(&WATCHES).iter() {
        if let depth @ 1.. = watch.depth.load(Acquire) {
            let (time, cause) = (watch.taken.load(Relaxed), origin(&watch.addresses[..depth]));
            let span = [time, time, 0, pair(cause, watch.index), SAMPLE.into()];
            source.add(Kind::Span, span);
            watch.depth.store(0, Release);
        }
        let since = watch.since.load(Relaxed);
        if since >= writer::opened() && QUIET_NS.contains(&system::now().saturating_sub(since)) {
            let on_cpu = system::clock(watch.clock);
            let ran = on_cpu.saturating_sub(watch.on_cpu.swap(on_cpu, Relaxed));
            if may_wake || ran >= RUNNING_NS {
                system::interrupt(watch.id, take_sample);
            }
        } else if since != 0 {
            watch.on_cpu.store(system::clock(watch.clock), Relaxed);
        }
    }
}

fn origin(slots: &[AtomicU64]) -> u32 {
    let addresses = slots.iter().map(|slot| slot.load(Relaxed));
    let key = addresses.clone().fold(Kind::Stack as u64, mix);
    let mut tables = locked(&TABLES);
    let item = |id: u32| bytes_of(&[id.into()].into_iter().chain(addresses).collect::<Vec<_>>());
    let stack = tables.intern(key, Kind::Stack, item);
    let item = |id| bytes_of(&[pair(id, stack), 0, 0, 0, 0]);
    tables.intern(mix(key, SAMPLE.into()), Kind::Origin, item)
}
