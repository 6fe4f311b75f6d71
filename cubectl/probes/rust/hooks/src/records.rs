//! What is written, in the blocks of `c/record.h`. Items are 64-bit words; `a | b` is two halves of
//! one, the low half first. Id 0 is "none".

use crate::events;

#[derive(Clone, Copy)]
pub enum Kind {
    /// One item: the program's path.
    Begin = 1,
    /// No item. All up to here is written.
    End = 11,
    /// One item: id, then the text.
    Text = 48,
    /// One item: index | system id, then the name.
    Thread = 49,
    /// One item: id, then return addresses as offsets in the program, innermost first.
    Stack = 50,
    /// id | stack, text | scopes, forward | outer, last parameter's use | 0, parameter
    Origin = 51,
    /// One item: id, then the origins of the operations that were fused.
    Mix = 52,
    /// One item: parameter, then its path.
    Path = 53,
    /// sent, start, end, ticket, thread
    Task = 54,
    /// sent, start, end, ticket, number | name, thread | compiled, x | y, z | stream
    Launch = 55,
    /// start, end, number | thread. wgpu handed this launch to the driver, after the one before.
    Submitted = 56,
    /// start, end, cause | thread (with the top bit set if more of the block follows), and when and
    /// by which thread its first operation was asked for
    Block = 57,
    /// start, end, value, cause | thread, event
    Span = 58,
    /// time, buffer, value, cause | `Change`
    Buffer = 59,
    /// time, origin | thread (with the top bit set if the backward pass used the node up)
    Node = 60,
    /// time, nanoseconds in the hooks since the last such item | thread
    Cost = 61,
    /// time, origin | thread, and the arguments of `OPERANDS`. With no origin, it is a `SHARE`.
    Operands = 62,
}

/// What happened to a buffer.
#[derive(Clone, Copy)]
pub enum Change {
    /// The value is its size.
    Allocated = 1,
    Freed = 2,
    /// The value is a tensor that was written to it.
    Written = 3,
    /// The value is a tensor that views it.
    Viewed = 4,
    /// It holds a parameter. If the value is not 0, the buffer is that of tensor `value - 1`.
    Parameter = 5,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Work {
    #[default]
    Other = 0,
    Operation = 1,
    Drop = 2,
    Launch = 3,
    Allocate = 4,
    Upload = 5,
    Read = 6,
    Sync = 7,
}

/// A span with no event in it. Its value is how long the thread was off the CPU.
pub const QUIET: u32 = events::END - 1;
/// A span of no length, whose cause has the stack that the thread had then.
pub const SAMPLE: u32 = QUIET - 1;
pub const TOP_BIT: u32 = 1 << 31;

pub fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// What travels with a task: cause | sender (24 bits), work (4), is a trial (1), is settled (1).
#[derive(Clone, Copy, Default)]
pub struct Ticket(pub u64);

impl Ticket {
    const WORK: u32 = 56;
    const TRIAL: u32 = 60;
    const SETTLED: u32 = 61;

    pub fn new(cause: u32, sender: u32, is_trial: bool, is_settled: bool) -> Self {
        let flags = u64::from(is_trial) << Self::TRIAL | u64::from(is_settled) << Self::SETTLED;
        Self(pair(cause, sender & 0xff_ffff) | flags)
    }

    /// The first work that is named stays.
    pub fn doing(self, work: Work) -> Self {
        let is_named = self.0 >> Self::WORK & 0xf != 0;
        Self(
            self.0
                | if is_named {
                    0
                } else {
                    (work as u64) << Self::WORK
                },
        )
    }

    pub fn cause(self) -> u32 {
        self.0 as u32
    }

    pub fn is_trial(self) -> bool {
        self.0 >> Self::TRIAL & 1 != 0
    }

    pub fn is_settled(self) -> bool {
        self.0 >> Self::SETTLED & 1 != 0
    }
}

pub fn append_block(out: &mut Vec<u8>, kind: u16, nonce: u32, item_size: usize, items: &[u8]) {
    const VERSION: u8 = 1;
    const API: u8 = 3;
    out.extend(b"\x89CUBECTL");
    out.extend([VERSION, API]);
    out.extend(kind.to_le_bytes());
    let count = items.len().checked_div(item_size).unwrap_or(0);
    for number in [std::process::id(), nonce, item_size as u32, count as u32] {
        out.extend(number.to_le_bytes());
    }
    out.extend(items);
    out.extend(b"\x89END");
}
