//! Compiled into each edited crate. It passes events to the library that `CUBECTL_HOOKS_LIBRARY`
//! names, and does nothing without one. Any change here rebuilds all of Burn.

use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering};

use super::events::{Call, END, TEXT, WANTS_TEXT};

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

const RTLD_NOW: c_int = 2;
const UNKNOWN: usize = 0;
const ABSENT: usize = 1;
static HOOK: Apart<AtomicUsize> = Apart(AtomicUsize::new(UNKNOWN));

/// In cache lines of its own: the crate's other statics are counters that some thread writes.
#[repr(align(128))]
pub struct Apart<T>(pub T);

#[cold]
fn load() -> usize {
    // SAFETY: the names end with a zero, and null is checked before each use.
    let found = unsafe {
        let path = getenv(c"CUBECTL_HOOKS_LIBRARY".as_ptr());
        let library = (!path.is_null()).then(|| dlopen(path, RTLD_NOW));
        let library = library.filter(|library| !library.is_null());
        library.map_or(0, |library| {
            dlsym(library, c"cubectl_hook_2".as_ptr()) as usize
        })
    };
    HOOK.0.store(found.max(ABSENT), Ordering::Release);
    found.max(ABSENT)
}

#[inline]
fn address() -> usize {
    match HOOK.0.load(Ordering::Acquire) {
        UNKNOWN => load(),
        known => known,
    }
}

#[inline]
pub fn is_on() -> bool {
    address() != ABSENT
}

#[inline(never)]
fn tell(event: u32, call: &mut Call) {
    let address = address();
    if address != ABSENT {
        // SAFETY: the symbol's name carries the version of this signature.
        let hook: extern "C" fn(u32, &mut Call) = unsafe { core::mem::transmute(address) };
        hook(event, call);
    }
}

/// Tells of an event, and returns the answer.
#[inline]
pub fn mark<const N: usize>(event: u32, arguments: [u64; N]) -> Call {
    let mut call = Call::default();
    call.arguments[..N].copy_from_slice(&arguments);
    tell(event, &mut call);
    call
}

/// Sends the text for `key`, unless the hooks have it.
pub fn define<T: AsRef<str>>(key: u64, describe: impl FnOnce() -> T) {
    if mark(WANTS_TEXT, [key]).kept[0] != 0 {
        let text = describe();
        let text = text.as_ref();
        mark(TEXT, [key, text.as_ptr() as u64, text.len() as u64]);
    }
}

/// One step of a quick hash.
#[inline]
pub fn mix(key: u64, word: u64) -> u64 {
    let product = (key ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ (product >> 29)).wrapping_add(1)
}

/// An event that lasts until this is dropped.
pub struct Scope {
    event: u32,
    pub call: Call,
}

#[inline]
pub fn scope<const N: usize>(event: u32, arguments: [u64; N]) -> Scope {
    let call = mark(event, arguments);
    Scope { event, call }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        tell(self.event | END, &mut self.call);
    }
}
