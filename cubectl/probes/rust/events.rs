//! What an edited crate tells the hooks. The comments name each event's arguments.

/// Set on a scope's event when the scope ends.
pub const END: u32 = 1 << 8;

// Texts, which are sent once and then named by a key.
/// key. The answer is whether the text is wanted.
pub const WANTS_TEXT: u32 = 1;
/// key, address, length
pub const TEXT: u32 = 2;

// The queues between threads. A queue is named by an address.
/// queue. The answer travels with the task.
pub const SEND: u32 = 10;
/// The two words that `SEND` answered. It lasts until the next, or to the end of its batch.
pub const TASK: u32 = 11;
/// Scope: queue. A server runs the tasks that it was handed together.
pub const BATCH: u32 = 12;
/// Scope: queue. A sender waits for room.
pub const ROOM: u32 = 13;
/// Scope: queue. A sender waits for its task's result.
pub const REPLY: u32 = 14;
/// Scope. The sender's own closure runs on a server.
pub const EXCLUSIVE: u32 = 15;

// CubeCL's client and server.
/// Scope: the name's address, its length, the grid's x and y, the grid's z and the stream.
pub const LAUNCH: u32 = 20;
/// Scope: bytes.
pub const UPLOAD: u32 = 21;
/// Scope: bytes.
pub const READ: u32 = 22;
/// Scope.
pub const SYNC: u32 = 23;
/// Scope, which may end on another thread: `READ` or `SYNC`.
pub const AWAIT: u32 = 24;
/// Scope. A kernel is expanded, to be compiled.
pub const COMPILE: u32 = 25;
/// Scope.
pub const TUNE: u32 = 26;
/// buffer, bytes
pub const ALLOCATE: u32 = 27;
/// buffer
pub const FREE: u32 = 28;
/// buffer. A handle of it is cloned. The answer is whether no more of these are wanted.
pub const TOUCH_BUFFER: u32 = 29;
/// Scope. A captured graph is launched.
pub const REPLAY: u32 = 30;
/// address, length. Data of the upload that is being made.
pub const CONTENT: u32 = 31;

// wgpu, which holds launches back and reorders its streams.
/// The answer names the launch that is being made.
pub const SCHEDULE: u32 = 35;
/// launch, encoder, whether it goes into a graph instead
pub const ENCODE: u32 = 36;
/// Scope: encoder.
pub const SUBMIT: u32 = 37;

// Burn's operations.
/// Scope: the first output, the text's key, whether it is more than a drop.
pub const OPERATION: u32 = 40;
/// An output, a hash of the scalars, and two inputs or `NO_TENSOR`. Further inputs repeat it.
pub const OPERANDS: u32 = 41;
pub const NO_TENSOR: u64 = u64::MAX;
/// The id under which this thread uses another's tensor, and that tensor's own.
pub const SHARE: u32 = 42;
/// Scope: the first output of its first operation. Fusion runs some operations.
pub const BLOCK: u32 = 43;
/// The first output of a further operation of the block.
pub const MEMBER: u32 = 44;
/// buffer, the tensor that it now holds
pub const BIND: u32 = 45;
/// tensor. It is cloned.
pub const TOUCH_TENSOR: u32 = 46;
/// Scope: the text's key, by its end. A matmul or convolution below fusion.
pub const ROUTINE: u32 = 47;

// Autodiff.
/// step, whether its gradient is tracked
pub const NODE: u32 = 50;
/// Scope.
pub const BACKWARD: u32 = 51;
/// Scope: step.
pub const BACKWARD_STEP: u32 = 52;

// Modules and the learner.
/// Scope: parameter. What is touched in it is the parameter's value.
pub const PARAMETER: u32 = 60;
/// The answer is whether paths are wanted.
pub const WANTS_PATHS: u32 = 61;
/// parameter, address, length
pub const PATH: u32 = 62;
/// Scopes.
pub const OPTIMIZER: u32 = 63;
pub const ACCUMULATE: u32 = 64;
pub const LOAD: u32 = 65;
pub const LOADER_WAIT: u32 = 66;
pub const TRAIN_EPOCH: u32 = 67;
pub const TRAIN_STEP: u32 = 68;
pub const VALID_EPOCH: u32 = 69;
pub const VALID_STEP: u32 = 70;
pub const METRICS_WAIT: u32 = 71;
pub const CHECKPOINT: u32 = 72;

/// An event's arguments, and room for the hooks' answer or for what they keep until a scope ends.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub arguments: [u64; 4],
    pub kept: [u64; 4],
}
