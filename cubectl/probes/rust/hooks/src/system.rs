//! Clocks, stacks and the rest of what the C library has to give.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::sync::LazyLock;

#[repr(C)]
struct ProgramHeader {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    physical: u64,
    file_size: u64,
    size: u64,
    align: u64,
}

#[repr(C)]
struct Object {
    bias: u64,
    name: *const c_char,
    headers: *const ProgramHeader,
    count: u16,
}

#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    mask: Opaque,
    flags: c_int,
    restorer: usize,
}

/// Room for a `pthread_attr_t` or a `sigset_t`.
type Opaque = [u64; 16];
type Handler = extern "C" fn(c_int, *const c_void, *const usize);
type Visit = extern "C" fn(&Object, usize, &mut Program) -> c_int;

unsafe extern "C" {
    fn clock_gettime(clock: c_int, time: &mut [i64; 2]) -> c_int;
    fn dl_iterate_phdr(visit: Visit, program: &mut Program) -> c_int;
    fn pthread_getattr_np(thread: usize, attributes: &mut Opaque) -> c_int;
    fn pthread_attr_getstack(attributes: &Opaque, low: &mut usize, size: &mut usize) -> c_int;
    fn pthread_attr_destroy(attributes: &mut Opaque) -> c_int;
    fn pthread_getname_np(thread: usize, name: &mut [u8; 16], size: usize) -> c_int;
    fn pthread_sigmask(how: c_int, set: &Opaque, old: &mut Opaque) -> c_int;
    fn pthread_getcpuclockid(thread: usize, clock: &mut c_int) -> c_int;
    fn sigaction(signal: c_int, new: Option<&Action>, old: &mut Action) -> c_int;
    safe fn tgkill(process: c_int, thread: c_int, signal: c_int) -> c_int;
    safe fn pthread_self() -> usize;
    pub safe fn gettid() -> c_int;
    pub safe fn atexit(call: extern "C" fn()) -> c_int;
    pub safe fn __register_atfork(_: usize, _: usize, child: extern "C" fn(), _: usize) -> c_int;
    pub fn mmap(_: usize, size: usize, _: c_int, _: c_int, file: c_int, _: i64) -> *mut c_void;
}

pub fn clock(id: c_int) -> u64 {
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a timespec.
    unsafe { clock_gettime(id, &mut time) };
    (time[0] * 1_000_000_000 + time[1]) as u64
}

pub fn now() -> u64 {
    clock(1)
}

/// How long this thread has run. Unlike `now`, this enters the kernel.
pub fn time_on_cpu() -> u64 {
    clock(3)
}

/// The clock by which others can tell how long this thread has run.
pub fn own_clock() -> c_int {
    let mut clock = 0;
    // SAFETY: this thread is alive.
    unsafe { pthread_getcpuclockid(pthread_self(), &mut clock) };
    clock
}

/// Has a thread call `handler`, by SIGURG, unless the program has a use of its own for that.
pub fn interrupt(thread: c_int, handler: Handler) {
    const SIGURG: c_int = 23;
    const WITH_CONTEXT_AND_RESTART: c_int = 0x1000_0004;
    let (mut known, handler) = (Action::default(), handler as usize);
    let ours = Action {
        handler,
        flags: WITH_CONTEXT_AND_RESTART,
        ..Action::default()
    };
    // SAFETY: `Action` has the layout of a `struct sigaction`.
    let is_ours = unsafe {
        sigaction(SIGURG, None, &mut known);
        known.handler == handler
            || known.handler == 0 && sigaction(SIGURG, Some(&ours), &mut known) == 0
    };
    if is_ours {
        tgkill(std::process::id() as c_int, thread, SIGURG);
    }
}

pub fn thread_name() -> Vec<u8> {
    let mut name = [0; 16];
    // SAFETY: the size is that of the buffer.
    unsafe { pthread_getname_np(pthread_self(), &mut name, 16) };
    name.into_iter().take_while(|byte| *byte != 0).collect()
}

/// Threads that `start` makes take none of the program's signals.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    const SET: c_int = 2;
    let (mut before, mut ignored) = (Opaque::default(), Opaque::default());
    // SAFETY: each set is as large as the C library's.
    unsafe { pthread_sigmask(SET, &[u64::MAX; 16], &mut before) };
    let result = start();
    // SAFETY: as above.
    unsafe { pthread_sigmask(SET, &before, &mut ignored) };
    result
}

#[repr(C)]
#[derive(Default)]
struct Program {
    bias: u64,
    code: [u64; 2],
}

impl Program {
    #[inline(always)]
    fn offset_of(&self, address: usize) -> Option<u64> {
        let ([start, end], offset) = (self.code, (address as u64).wrapping_sub(self.bias));
        (start..end).contains(&offset).then_some(offset)
    }
}

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    const LOADED: u32 = 1;
    const EXECUTABLE: u32 = 1;
    extern "C" fn first(object: &Object, _: usize, program: &mut Program) -> c_int {
        // SAFETY: the loader says how many headers there are.
        let headers = unsafe { std::slice::from_raw_parts(object.headers, object.count.into()) };
        program.bias = object.bias;
        let is_code = |each: &&ProgramHeader| each.kind == LOADED && each.flags & EXECUTABLE != 0;
        let code = headers.iter().filter(is_code);
        let ends = code.flat_map(|each| [each.address, each.address + each.size]);
        program.code = [ends.clone().min(), ends.max()].map(Option::unwrap_or_default);
        1
    }
    let mut program = Program::default();
    // SAFETY: the callback matches, and `program` outlives the call.
    unsafe { dl_iterate_phdr(first, &mut program) };
    program
});

/// This thread's stack, or an empty range.
pub fn stack_bounds() -> Range<usize> {
    LazyLock::force(&PROGRAM); // A signal handler could not.
    let (mut attributes, mut low, mut size) = (Opaque::default(), 0, 0);
    // SAFETY: the attributes are read only if they were filled in.
    unsafe {
        if pthread_getattr_np(pthread_self(), &mut attributes) == 0 {
            pthread_attr_getstack(&attributes, &mut low, &mut size);
            pthread_attr_destroy(&mut attributes);
        }
    }
    low..low + size
}

/// Calls `visit` with each return address in the program, innermost first. Only this thread's
/// stack is read, and only upwards, so code without frame pointers ends the walk and nothing else.
#[inline(always)]
pub fn walk(stack: &Range<usize>, visit: impl FnMut(u64)) {
    let frame: usize;
    // SAFETY: reads a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, rbp", out(reg) frame, options(nomem, nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mov {}, x29", out(reg) frame, options(nomem, nostack));
    }
    walk_from(frame, stack, visit);
}

/// As `walk`, for the code that a signal interrupted.
///
/// # Safety
/// `context` is the handler's `ucontext_t`.
pub unsafe fn walk_interrupted(
    context: *const usize,
    stack: &Range<usize>,
    mut visit: impl FnMut(u64),
) {
    const SEARCHED_BYTES: usize = 2048;
    const IS_X86: bool = cfg!(target_arch = "x86_64");
    const REGISTERS: [usize; 3] = if IS_X86 { [15, 20, 21] } else { [52, 54, 55] };
    // SAFETY: these words of the context are the frame pointer, stack pointer and program counter.
    let [frame, top, counter] = REGISTERS.map(|word| unsafe { context.add(word).read() });
    if !stack.contains(&top) {
        return;
    }
    let (used, inside) = (top..stack.end, PROGRAM.offset_of(counter));
    if let Some(offset) = inside {
        visit(offset + 1); // As a return address, which follows its instruction.
    }
    // The C library has other uses for the frame pointer. Then the nearest chain of frames counts.
    let is_chain = |frame: &usize| {
        let mut depth = 0;
        walk_from(*frame, &used, |_| depth += 1);
        depth >= 4
    };
    let searched = (top..top + SEARCHED_BYTES).step_by(8);
    if let Some(frame) = [frame].into_iter().chain(searched.clone()).find(is_chain) {
        // A function of the C library makes no frame, so the chain leaves out the one that called it.
        let below = searched.take_while(|at| *at < frame && inside.is_none());
        // SAFETY: these words lie between the stack pointer and a frame.
        let mut words = below.map(|at| unsafe { (at as *const usize).read_volatile() });
        if let Some(offset) = words.find_map(|word| PROGRAM.offset_of(word)) {
            visit(offset);
        }
        walk_from(frame, &used, visit);
    }
}

#[inline(always)]
fn walk_from(mut frame: usize, stack: &Range<usize>, mut visit: impl FnMut(u64)) {
    const DEEPEST: usize = 256;
    let (program, mut lowest) = (&*PROGRAM, stack.start);
    for _ in 0..DEEPEST {
        if frame < lowest || frame > stack.end.saturating_sub(16) || frame & 7 != 0 {
            break;
        }
        // SAFETY: the two words lie in the used part of this thread's stack.
        let [outer, address] = unsafe { (frame as *const [usize; 2]).read_volatile() };
        if let Some(offset) = program.offset_of(address) {
            visit(offset);
        }
        (lowest, frame) = (frame + 16, outer);
    }
}
