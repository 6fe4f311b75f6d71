//! What each event changes and records.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::events::*;
use crate::records::{Change, Kind, TOP_BIT, Ticket, Work, pair};
use crate::tables::{self, Apart, LIVE, NODES, Operation, TABLES, locked};
use crate::thread::{Task, Thread};
use crate::writer::{has_windows, is_on, opened};

/// A scope's bit in an origin is its place here.
const PHASES: [u32; 8] = [
    BACKWARD,
    OPTIMIZER,
    ACCUMULATE,
    LOAD,
    TRAIN_STEP,
    VALID_EPOCH,
    VALID_STEP,
    CHECKPOINT,
];
const KEPT_TENSORS: usize = 4;
/// Where in `Call::kept` a scope has its start and its cause, and says that it wants details.
const START: usize = 0;
const CAUSE: usize = 1;
const DETAILS: usize = 3;
static HAS_FUSION: Apart<AtomicBool> = Apart(AtomicBool::new(false));
static LAUNCHES: Apart<AtomicU32> = Apart(AtomicU32::new(0));

/// # Safety
/// The edited crates pass the address and length of a string that outlives the call.
unsafe fn text<'a>(address: u64, length: u64) -> &'a [u8] {
    unsafe { std::slice::from_raw_parts(address as *const u8, length as usize) }
}

impl Thread {
    #[inline]
    pub fn handle(&mut self, event: u32, call: &mut Call) {
        let [first, second, ..] = call.arguments;
        match event {
            TASK => self.begin_task(first, Ticket(second)),
            BIND => self.bind(first, second),
            OPERANDS => self.emit_operands(call),
            TOUCH_BUFFER | TOUCH_TENSOR => self.touch(event, call),
            WANTS_TEXT | TEXT | WANTS_PATHS | PATH => self.define(event, call),
            ALLOCATE | FREE => self.change_buffer(event, call),
            SEND | SCHEDULE | ENCODE | MEMBER | NODE | CONTENT | SHARE => self.mark(event, call),
            // A future may end on another thread, so it has no part in the context.
            AWAIT => self.begin_span(call),
            _ if event == AWAIT | END => self.end_span(AWAIT, call),
            _ if event & END == 0 => {
                self.outer_contexts.push(self.context);
                self.begin(event, call);
            }
            _ => {
                self.end(event ^ END, call);
                self.context = self.outer_contexts.pop().unwrap_or_default();
            }
        }
    }

    fn define(&mut self, event: u32, call: &mut Call) {
        let [key, address, length, _] = call.arguments;
        match event {
            WANTS_TEXT => call.kept[0] = (is_on() && self.find_text(key).is_none()).into(),
            // SAFETY: these are the event's arguments.
            TEXT => _ = self.text(key, unsafe { text(address, length) }),
            // SAFETY: as above.
            PATH => locked(&TABLES).name_parameter(key, unsafe { text(address, length) }),
            _ => {
                let mut tables = locked(&TABLES);
                let has_unnamed = std::mem::take(&mut tables.has_unnamed);
                call.kept[0] = (has_unnamed || !tables.has_optimizer).into();
            }
        }
    }

    fn mark(&mut self, event: u32, call: &mut Call) {
        let [first, second, third, _] = call.arguments;
        match event {
            _ if !is_on() => {}
            SEND => {
                let (cause, context) = (self.cause(), self.context);
                let ticket = Ticket::new(cause, self.index, context.is_trial, context.is_settled);
                let is_timed = matches!(context.work, Work::Operation | Work::Drop);
                call.kept[0] = if is_timed {
                    self.last
                } else {
                    self.tick(cause)
                };
                call.kept[1] = ticket.doing(context.work).0;
                self.has_sent = true;
            }
            SCHEDULE => call.kept[0] = self.launch.into(),
            ENCODE if third == 0 => self.encoded.entry(second).or_default().push(first as u32),
            MEMBER => self.members.push(tables::operation_of(first)),
            CONTENT => {
                // SAFETY: these are the event's arguments.
                let data = unsafe { text(first, second) };
                let (print, cause) = (self.contents.fingerprint(data, self.last), self.cause());
                self.emit_span(CONTENT, [self.last; 2], print, cause);
            }
            SHARE => {
                let who = pair(0, self.index);
                self.emit(
                    Kind::Operands,
                    [self.last, who, first, 0, second, NO_TENSOR],
                );
            }
            NODE if second != 0 => {
                let origin = self.capture(0, 0);
                locked(&NODES.0).insert(first, origin);
                self.emit(Kind::Node, [self.last, pair(origin, self.index)]);
            }
            _ => {}
        }
    }

    /// In its operation's scope, which has no cause if it began before the window opened.
    fn emit_operands(&self, call: &Call) {
        if let Some(cause @ 1..) = self.context.cause.filter(|_| is_on()) {
            let ([output, scalars, left, right], who) = (call.arguments, pair(cause, self.index));
            let scalars = if scalars == 0 {
                0
            } else {
                tables::disguised(scalars)
            };
            self.emit(
                Kind::Operands,
                [self.last, who, output, scalars, left, right],
            );
        }
    }

    fn emit_buffer(&self, change: Change, buffer: u64, value: u64, cause: u32) {
        self.emit(
            Kind::Buffer,
            [self.last, buffer, value, pair(cause, change as u32)],
        );
    }

    fn change_buffer(&mut self, event: u32, call: &Call) {
        let [buffer, bytes, ..] = call.arguments;
        if has_windows() {
            tables::follow_buffer(buffer, (event == ALLOCATE).then_some(bytes));
        }
        if is_on() && event == ALLOCATE {
            self.task.ticket = self.task.ticket.doing(Work::Allocate);
            let cause = self.cause();
            self.emit_buffer(Change::Allocated, buffer, bytes, cause);
        } else if is_on() {
            if !self.context.is_serving {
                self.tick(0);
            }
            self.emit_buffer(Change::Freed, buffer, 0, 0);
        }
    }

    /// What is first touched in a parameter's scope is its value: with fusion, always a tensor.
    fn touch(&mut self, event: u32, call: &mut Call) {
        let id = call.arguments[0];
        call.kept[0] = HAS_FUSION.0.load(Ordering::Relaxed).into();
        match (std::mem::take(&mut self.is_in_parameter), event) {
            (true, TOUCH_BUFFER) => self.emit_buffer(Change::Parameter, id, 0, 0),
            (true, _) => self.emit_buffer(Change::Parameter, 0, id + 1, 0),
            _ => {}
        }
    }

    fn bind(&mut self, buffer: u64, tensor: u64) {
        if !HAS_FUSION.0.load(Ordering::Relaxed) {
            HAS_FUSION.0.store(true, Ordering::Relaxed);
        }
        if has_windows() {
            let mut live = locked(&LIVE.0);
            let tensors = &mut live.entry(buffer).or_default().tensors;
            if tensors.len() < KEPT_TENSORS {
                tensors.push(tensor);
            }
        }
        if is_on() && self.context.block.is_some() {
            self.binds.push([buffer, tensor]);
        } else if is_on() {
            self.emit_buffer(Change::Viewed, buffer, tensor, 0);
        }
    }

    fn begin(&mut self, event: u32, call: &mut Call) {
        let [first, second, third, _] = call.arguments;
        match event {
            BATCH => {
                (self.context.is_serving, self.context.cause) = (true, Some(0));
                self.begin_span(call);
            }
            EXCLUSIVE if self.context.is_serving && !self.context.is_settled => {
                self.context.outer = self.context.cause.take().unwrap_or(self.context.outer);
            }
            EXCLUSIVE => {}
            _ if !is_on() => self.enter_phase(event),
            OPERATION => {
                let text = if third == 0 {
                    None
                } else {
                    self.find_text(second)
                };
                let origin = self.capture(text.unwrap_or(0), 0);
                self.tick(origin);
                if third != 0 {
                    let (thread, asked) = (self.index, self.last);
                    tables::remember_operation(
                        first,
                        Operation {
                            origin,
                            thread,
                            asked,
                        },
                    );
                }
                self.settle(
                    origin,
                    if third == 0 {
                        Work::Drop
                    } else {
                        Work::Operation
                    },
                );
            }
            BLOCK => self.begin_block(call),
            ROUTINE if self.context.is_settled => {}
            ROUTINE => {
                self.begin_span(call);
                self.settle(call.kept[CAUSE] as u32, Work::Other);
                call.kept[DETAILS] = 1;
            }
            PARAMETER => {
                self.last_parameter = self.capture(0, first);
                self.is_in_parameter = true;
            }
            BACKWARD_STEP => {
                self.context.forward = locked(&NODES.0).remove(&first).unwrap_or(0);
                if self.context.forward != 0 {
                    let who = pair(self.context.forward, self.index | TOP_BIT);
                    self.emit(Kind::Node, [self.last, who]);
                }
            }
            LAUNCH => {
                self.launch = LAUNCHES.0.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
                self.has_compiled = false;
                self.task.ticket = self.task.ticket.doing(Work::Launch);
                self.begin_span(call);
            }
            _ => {
                self.enter_phase(event);
                self.begin_span(call);
                let cause = call.kept[CAUSE] as u32;
                match event {
                    UPLOAD => self.settle(cause, Work::Upload),
                    READ => self.settle(cause, Work::Read),
                    SYNC => self.settle(cause, Work::Sync),
                    TUNE => {
                        self.settle(cause, Work::Other);
                        self.context.is_trial = true;
                    }
                    COMPILE => self.has_compiled = true,
                    _ => {}
                }
            }
        }
    }

    fn end(&mut self, event: u32, call: &Call) {
        let [first, second, third, fourth] = call.arguments;
        let (start, cause) = (call.kept[START], call.kept[CAUSE] as u32);
        match event {
            BLOCK if start != 0 => self.end_block(),
            SUBMIT => self.end_submit(call),
            PARAMETER => self.is_in_parameter = false,
            BATCH => {
                self.end_task();
                self.end_span(BATCH, call);
            }
            _ if start == 0 || !is_on() => {}
            LAUNCH => {
                // SAFETY: these are the event's arguments.
                let name = self.text(first ^ second << 48, unsafe { text(first, second) });
                let (Task { sent, ticket, .. }, end) = (self.task, self.tick(cause));
                // Only a launch that is a task of its own has its sender's ticket.
                let (sent, ticket) = match ticket.cause() == cause && sent != 0 {
                    true => (sent, ticket),
                    false => (
                        start,
                        Ticket::new(cause, self.index, self.context.is_trial, false),
                    ),
                };
                let (what, who) = (
                    pair(self.launch, name),
                    pair(self.index, self.has_compiled.into()),
                );
                self.emit(
                    Kind::Launch,
                    [sent, start, end, ticket.0, what, who, third, fourth],
                );
            }
            ROUTINE => {
                let text = self.find_text(first).unwrap_or(0);
                let origin = self.capture(text, 0);
                let end = self.tick(cause);
                let who = pair(origin, self.index);
                self.emit(Kind::Block, [start, end, who, start, self.index.into()]);
            }
            _ => self.end_span(event, call),
        }
    }

    fn enter_phase(&mut self, event: u32) {
        if let Some(bit) = PHASES.iter().position(|phase| *phase == event) {
            self.context.scopes |= 1 << bit;
        }
        if event == OPTIMIZER {
            locked(&TABLES).has_optimizer = true;
        }
    }

    fn settle(&mut self, cause: u32, work: Work) {
        (self.context.cause, self.context.is_settled) = (Some(cause), true);
        self.context.work = work;
    }

    fn begin_span(&mut self, call: &mut Call) {
        if is_on() {
            let cause = self.cause();
            (call.kept[START], call.kept[CAUSE]) = (self.tick(cause), cause.into());
        }
    }

    fn end_span(&mut self, event: u32, call: &Call) {
        let (start, cause) = (call.kept[START], call.kept[CAUSE] as u32);
        if start != 0 && is_on() {
            let end = self.tick(cause);
            self.emit_span(event, [start, end], call.arguments[0], cause);
        }
    }

    fn begin_task(&mut self, sent: u64, ticket: Ticket) {
        self.end_task();
        self.context.cause = Some(ticket.cause());
        (self.context.is_trial, self.context.is_settled) = (ticket.is_trial(), ticket.is_settled());
        // A server goes from one task straight to the next, which saves reading the clock.
        let start = match is_on() {
            true if self.last >= sent.max(1) => self.last,
            true => self.tick(0),
            false => 0,
        };
        self.task = Task {
            sent,
            start,
            ticket,
        };
    }

    fn end_task(&mut self) {
        let Task {
            sent,
            start,
            ticket,
        } = std::mem::take(&mut self.task);
        if start != 0 && is_on() {
            let end = self.tick(0);
            self.emit(Kind::Task, [sent, start, end, ticket.0, self.index.into()]);
        }
    }

    /// A block in a block is an operation that fusion left out, and splits the outer one.
    fn begin_block(&mut self, call: &mut Call) {
        let is_inner = self.context.block.is_some();
        // Since its last event a server has planned this block, which saves reading the clock.
        let is_planned = self.context.is_serving && !is_inner && self.last >= opened();
        let now = if is_planned { self.last } else { self.tick(0) };
        if is_inner {
            self.emit_block(now, TOP_BIT);
        }
        (call.kept[START], self.block_start, self.has_sent) = (now, now, false);
        self.context.block = Some(self.members.len());
        self.members.push(tables::operation_of(call.arguments[0]));
        (self.context.cause, self.context.is_settled) = (None, true);
        self.context.work = Work::Other;
    }

    fn end_block(&mut self) {
        let now = self.tick(0);
        self.emit_block(now, 0);
        (self.block_start, self.has_sent) = (now, false);
        let first = self.context.block.unwrap_or(0);
        let done = self.members.get(first).map(|member| member.origin);
        self.members.truncate(first);
        if let Some(outer) = self
            .outer_contexts
            .last_mut()
            .filter(|_| !self.context.is_trial)
            && let Some(outer_first) = outer.block
            && let Some(at) = self.members[outer_first..]
                .iter()
                .position(|m| Some(m.origin) == done)
        {
            self.members.remove(outer_first + at);
            outer.cause = None;
        }
    }

    fn emit_block(&mut self, end: u64, flag: u32) {
        if is_on() && !self.context.is_trial {
            let cause = self.cause();
            let first = self.context.block.and_then(|first| self.members.get(first));
            let Operation { thread, asked, .. } = first.copied().unwrap_or_default();
            let who = pair(cause, self.index | flag);
            self.emit(
                Kind::Block,
                [self.block_start, end, who, asked, thread.into()],
            );
            let change = if self.has_sent {
                Change::Written
            } else {
                Change::Viewed
            };
            for [buffer, tensor] in &self.binds {
                self.emit_buffer(
                    change,
                    *buffer,
                    *tensor,
                    tables::operation_of(*tensor).origin,
                );
            }
        }
        self.binds.clear();
    }

    fn end_submit(&mut self, call: &Call) {
        self.end_span(SUBMIT, call);
        let launches = self.encoded.remove(&call.arguments[0]).unwrap_or_default();
        for launch in launches
            .into_iter()
            .filter(|_| call.kept[START] != 0 && is_on())
        {
            self.emit(
                Kind::Submitted,
                [call.kept[START], self.last, pair(launch, self.index)],
            );
        }
    }
}
