//! One thread's clock, records and origins.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::content::Contents;
use crate::events::{AWAIT, END, LOAD, LOADER_WAIT, METRICS_WAIT, REPLY, ROOM};
use crate::records::{Kind, QUIET, Ticket, Work, pair};
use crate::ring::Ring;
use crate::sampler::Watched;
use crate::tables::{Map, Operation, TABLES, bytes_of, locked, mix};
use crate::{system, writer};

/// A shorter pause between two events is not worth asking the kernel about.
const QUIET_NS: u64 = 100_000;
/// One call in so many is timed. A prime, so that it keeps no pace with the program's loops.
const METERED: u32 = 61;
/// A longer call was interrupted, or defined something, and stands for no others.
const LONGEST_CALL_NS: u64 = 3_000;

/// What the thread is doing. A scope changes it, and its end puts it back.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// Where work comes from, if this thread's own stack does not say.
    pub cause: Option<u32>,
    /// The cause is an operation's, which no stack improves on.
    pub is_settled: bool,
    pub is_trial: bool,
    pub is_serving: bool,
    pub work: Work,
    /// A bit for each phase's scope that is open.
    pub scopes: u32,
    pub forward: u32,
    pub outer: u32,
    /// Where this block's members begin.
    pub block: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Task {
    pub sent: u64,
    pub start: u64,
    pub ticket: Ticket,
}

#[derive(Default)]
pub struct Thread {
    pub index: u32,
    pub context: Context,
    pub outer_contexts: Vec<Context>,
    pub is_in_parameter: bool,
    pub task: Task,
    pub launch: u32,
    pub has_compiled: bool,
    pub last_parameter: u32,
    pub members: Vec<Operation>,
    pub block_start: u64,
    pub has_sent: bool,
    pub binds: Vec<[u64; 2]>,
    pub encoded: Map<Vec<u32>>,
    pub contents: Contents,
    pub last: u64,
    known: Map<u32>,
    stack: Range<usize>,
    pending: Arc<Ring>,
    watched: Option<Watched>,
    off_cpu: u64,
    calls: u32,
    cost: u64,
}

impl Thread {
    pub fn new() -> Self {
        let (id, name) = (system::gettid() as u32, system::thread_name());
        let index = locked(&TABLES).add_thread(id, &name);
        let (stack, pending) = (system::stack_bounds(), writer::add_source());
        Self {
            index,
            // CubeCL's own threads, whose time is in tasks.
            watched: (!name.starts_with(b"DSU-") && !name.starts_with(b"DSD-"))
                .then(|| Watched::new(index, stack.clone())),
            stack,
            pending,
            ..Self::default()
        }
    }

    #[inline]
    pub fn emit<const N: usize>(&self, kind: Kind, words: [u64; N]) {
        self.pending.add(kind, words);
    }

    pub fn emit_span(&self, event: u32, times: [u64; 2], value: u64, cause: u32) {
        let who = pair(cause, self.index);
        self.emit(Kind::Span, [times[0], times[1], value, who, event.into()]);
    }

    /// The time. After a pause, also records how much of it the thread slept.
    #[inline]
    pub fn tick(&mut self, cause: u32) -> u64 {
        let now = system::now();
        if now - self.last > QUIET_NS && !self.context.is_serving {
            let off_cpu = now.saturating_sub(system::time_on_cpu());
            if self.last >= writer::opened() {
                let slept = off_cpu.saturating_sub(self.off_cpu).min(now - self.last);
                self.emit_span(QUIET, [self.last, now], slept, cause);
            }
            self.off_cpu = off_cpu;
        }
        self.last = now;
        now
    }

    /// After each event. What follows the start of a wait is no code of the program's.
    #[inline]
    pub fn offer_samples(&self, event: u32) {
        if let Some(Watched(watch)) = &self.watched {
            let waits = matches!(event, AWAIT | ROOM | REPLY | LOADER_WAIT | METRICS_WAIT);
            let is_away = waits || event == LOAD | END || self.context.is_serving;
            watch
                .since
                .store(if is_away { 0 } else { self.last }, Relaxed);
        }
    }

    #[inline]
    pub fn metered(&mut self, work: impl FnOnce(&mut Self)) {
        self.calls = self.calls.wrapping_add(1);
        let is_timed = self.calls.is_multiple_of(METERED) && writer::is_on();
        let before = is_timed.then(|| [system::now(), system::now()]);
        work(self);
        let Some([first, second]) = before else {
            return;
        };
        let now = system::now();
        let took = (now - second).saturating_sub(second - first);
        self.cost += took.min(LONGEST_CALL_NS) * u64::from(METERED);
        if self.calls.is_multiple_of(16 * METERED) {
            let cost = std::mem::take(&mut self.cost) as u32;
            self.emit(Kind::Cost, [now, pair(cost, self.index)]);
        }
    }

    pub fn find_text(&mut self, key: u64) -> Option<u32> {
        let key = mix(Kind::Text as u64, key);
        self.known.get(&key).copied().or_else(|| {
            let id = locked(&TABLES).find(key)?;
            self.known.insert(key, id);
            Some(id)
        })
    }

    pub fn text(&mut self, key: u64, text: &[u8]) -> u32 {
        let key = mix(Kind::Text as u64, key);
        let item = |id: u32| [&bytes_of(&[id.into()]), text].concat();
        *self
            .known
            .entry(key)
            .or_insert_with(|| locked(&TABLES).intern(key, Kind::Text, item))
    }

    /// The origin of what this thread does now.
    #[inline(never)]
    pub fn capture(&mut self, text: u32, parameter: u64) -> u32 {
        let mut stack_key = Kind::Stack as u64;
        system::walk(&self.stack, |address| stack_key = mix(stack_key, address));
        let Context {
            scopes,
            forward,
            outer,
            ..
        } = self.context;
        // A backward step has its forward origin's parameter.
        let used = if parameter == 0 && forward == 0 {
            self.last_parameter
        } else {
            0
        };
        let rest = [
            pair(text, scopes),
            pair(forward, outer),
            used.into(),
            parameter,
        ];
        let key = rest.into_iter().fold(stack_key, mix);
        if let Some(id) = self.known.get(&key) {
            return *id;
        }
        let mut addresses = vec![0];
        system::walk(&self.stack, |address| addresses.push(address));
        let mut tables = locked(&TABLES);
        let stack = tables.intern(stack_key, Kind::Stack, |id| {
            addresses[0] = id.into();
            bytes_of(&addresses)
        });
        let item = |id| bytes_of(&[pair(id, stack), rest[0], rest[1], rest[2], rest[3]]);
        let id = tables.intern(key, Kind::Origin, item);
        if parameter != 0 {
            tables.meet_parameter(parameter);
        }
        self.known.insert(key, id);
        id
    }

    /// The origin, or the mix of them, to which work is due now.
    #[inline]
    pub fn cause(&mut self) -> u32 {
        match (self.context.cause, self.context.block) {
            (Some(cause), _) => cause,
            (None, Some(first)) => {
                let cause = self.mixed(first);
                *self.context.cause.insert(cause)
            }
            (None, None) => self.capture(0, 0),
        }
    }

    fn mixed(&mut self, first: usize) -> u32 {
        let members = match &self.members[first..] {
            [] => return 0,
            [only] => return only.origin,
            members => members.iter().map(|member| u64::from(member.origin)),
        };
        let key = members.clone().fold(Kind::Mix as u64, mix);
        let item = |id: u32| bytes_of(&[id.into()].into_iter().chain(members).collect::<Vec<_>>());
        *self
            .known
            .entry(key)
            .or_insert_with(|| locked(&TABLES).intern(key, Kind::Mix, item))
    }
}
