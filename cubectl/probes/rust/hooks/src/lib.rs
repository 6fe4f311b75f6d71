//! The library that a hooked program loads. It gives each piece of GPU work the stack of the code
//! that asked for it, and writes when each thread worked and waited. A
//! thread of the program never waits here for the disk.

mod content;
#[allow(dead_code)]
#[path = "../../events.rs"]
mod events;
mod handling;
mod records;
mod ring;
mod sampler;
mod system;
mod tables;
mod thread;
mod writer;

use std::cell::RefCell;

use events::Call;
use thread::Thread;

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::new(Thread::new());
}

#[unsafe(no_mangle)]
pub extern "C" fn cubectl_hook_2(event: u32, call: &mut Call) {
    if !writer::is_running() {
        return;
    }
    // Tensors are also dropped while a thread's locals are destroyed.
    let is_handled = THREAD.try_with(|thread| {
        if let Ok(mut thread) = thread.try_borrow_mut() {
            thread.metered(|thread| thread.handle(event, call));
            thread.offer_samples(event);
        }
    });
    if is_handled.is_err() && event == events::FREE {
        Thread::new().handle(event, call);
    }
}
