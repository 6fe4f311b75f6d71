//! The thread that follows the recorder's windows and writes what the others have recorded.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use crate::records::{Change, Kind, append_block, pair};
use crate::ring::Ring;
use crate::tables::{LIVE, TABLES, bytes_of, locked};
use crate::{sampler, system};

const POLL: Duration = Duration::from_millis(5);
const FLUSH_NS: u64 = 50_000_000;
/// Work that was sent in a window may run just after it.
const LINGER_NS: u64 = 50_000_000;
const LARGEST_BLOCK: usize = 4 << 20;
/// `opens` in a run without windows.
const ALWAYS: u64 = 1;

/// `struct record_control`.
#[repr(C)]
struct Control {
    opens: AtomicU64,
    closes: AtomicU64,
    first_seen: AtomicU64,
    failures: AtomicU64,
}

type Source = Arc<Ring>;

static SOURCES: Mutex<Vec<Source>> = Mutex::new(Vec::new());
/// When the open window was first seen, or 0.
static OPENED: AtomicU64 = AtomicU64::new(0);
static HAS_WINDOWS: AtomicBool = AtomicBool::new(false);
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
static WRITER: LazyLock<Option<Mutex<Writer>>> = LazyLock::new(start);

#[inline]
pub fn is_running() -> bool {
    !IS_STOPPED.load(Relaxed) && WRITER.is_some()
}

#[inline]
pub fn is_on() -> bool {
    opened() != 0
}

#[inline]
pub fn opened() -> u64 {
    OPENED.load(Relaxed)
}

#[inline]
pub fn has_windows() -> bool {
    HAS_WINDOWS.load(Relaxed)
}

pub fn add_source() -> Source {
    let source = Source::default();
    locked(&SOURCES).push(source.clone());
    source
}

fn map_control() -> Option<&'static Control> {
    const READ_WRITE: i32 = 3;
    const SHARED: i32 = 1;
    let path = std::env::var_os("CUBECTL_PROBE_CONTROL")?;
    let file = File::options().read(true).write(true).open(path).ok()?;
    let size = size_of::<Control>();
    // SAFETY: the recorder made the file this large, and the mapping is never removed.
    unsafe {
        let address = system::mmap(0, size, READ_WRITE, SHARED, file.as_raw_fd(), 0);
        (address as isize != -1).then(|| &*address.cast())
    }
}

fn start() -> Option<Mutex<Writer>> {
    extern "C" fn stop() {
        IS_STOPPED.store(true, Relaxed);
    }
    extern "C" fn at_exit() {
        // Stopped under the lock, or the writer's thread could open the window again.
        with_writer(|writer| {
            stop();
            writer.close()
        });
    }
    let mut writer = Writer {
        path: std::env::var_os("CUBECTL_HOOKS_FILE")?.into(),
        control: map_control(),
        nonce: system::now() as u32,
        ..Writer::default()
    };
    HAS_WINDOWS.store(
        writer
            .control
            .is_some_and(|c| c.opens.load(Relaxed) != ALWAYS),
        Relaxed,
    );
    writer.poll().ok()?;
    let follow = || {
        let samples = add_source();
        while !IS_STOPPED.load(Relaxed) {
            std::thread::sleep(POLL);
            with_writer(Writer::poll);
            if is_on() {
                sampler::poll(&samples);
            }
        }
    };
    let named = std::thread::Builder::new().name("cubectl-hooks".into());
    system::without_signals(|| named.spawn(follow)).ok()?;
    system::atexit(at_exit);
    system::__register_atfork(0, 0, stop, 0);
    Some(Mutex::new(writer))
}

/// On a fault, the hooks stop and the program runs on. A forked child must not take the lock.
fn with_writer(work: impl FnOnce(&mut Writer) -> io::Result<()>) {
    if !IS_STOPPED.load(Relaxed)
        && let Some(mut writer) = WRITER.as_ref().map(locked)
        && !IS_STOPPED.load(Relaxed)
        && let Err(error) = work(&mut writer)
    {
        IS_STOPPED.store(true, Relaxed);
        // The recorder takes the file away from a process that outlives the run.
        if let Some(control) = writer
            .control
            .filter(|_| error.kind() != io::ErrorKind::NotFound)
        {
            control.failures.fetch_add(1, Relaxed);
        }
    }
}

#[derive(Default)]
struct Writer {
    path: PathBuf,
    control: Option<&'static Control>,
    nonce: u32,
    /// The `opens` of the window that is being written.
    window: Option<u64>,
    defined: usize,
    flushed: u64,
    spare: Vec<u64>,
    out: Vec<u8>,
}

impl Writer {
    fn poll(&mut self) -> io::Result<()> {
        let times = self
            .control
            .map(|c| (c.opens.load(Relaxed), c.closes.load(Relaxed)));
        let ((opens, closes), now) = (times.unwrap_or((ALWAYS, 0)), system::now());
        let is_open = opens != 0 && opens <= now && (closes == 0 || now < closes + LINGER_NS);
        if self.window != is_open.then_some(opens) {
            self.close()?;
            if is_open {
                self.open(opens, now)?;
            }
        }
        if is_open && now - self.flushed >= FLUSH_NS {
            self.flushed = now;
            self.collect();
            self.write()?;
        }
        Ok(())
    }

    fn open(&mut self, opens: u64, now: u64) -> io::Result<()> {
        self.collect();
        self.out.clear();
        (self.window, self.defined) = (Some(opens), 0);
        let program = std::env::current_exe()?;
        let program = program.as_os_str().as_bytes();
        append_block(
            &mut self.out,
            Kind::Begin as u16,
            self.nonce,
            program.len(),
            program,
        );
        // Held while the window opens, so that no buffer is missed.
        let live = locked(&LIVE.0);
        let mut words = Vec::new();
        for (buffer, known) in live.iter() {
            if let Some(bytes) = known.bytes {
                words.extend([now, *buffer, bytes, pair(0, Change::Allocated as u32)]);
            }
            for tensor in &known.tensors {
                words.extend([now, *buffer, *tensor, pair(0, Change::Viewed as u32)]);
            }
        }
        OPENED.store(now, Relaxed);
        drop(live);
        self.append(Kind::Buffer as u16, 4, &bytes_of(&words));
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        if self.window.take().is_none() {
            return Ok(());
        }
        OPENED.store(0, Relaxed);
        self.collect();
        append_block(&mut self.out, Kind::End as u16, self.nonce, 0, &[]);
        self.write()
    }

    fn append(&mut self, kind: u16, words: usize, items: &[u8]) {
        for chunk in items.chunks(LARGEST_BLOCK / (8 * words) * 8 * words) {
            append_block(&mut self.out, kind, self.nonce, 8 * words, chunk);
        }
    }

    /// Records are taken first and written last, so all that they name is defined before them.
    fn collect(&mut self) {
        let mut kinds: BTreeMap<u64, Vec<u8>> = BTreeMap::new();
        let sources = {
            let mut sources = locked(&SOURCES);
            let all = sources.clone();
            // Only the two lists hold that of a thread which has ended.
            sources.retain(|source| Arc::strong_count(source) > 2);
            all
        };
        for source in sources {
            source.take(&mut self.spare);
            let mut rest = &self.spare[..];
            while let [head, tail @ ..] = rest {
                let (item, following) = tail.split_at((head >> 32) as usize);
                let items = kinds.entry(*head).or_default();
                item.iter()
                    .for_each(|word| items.extend(word.to_le_bytes()));
                rest = following;
            }
            self.spare.clear();
        }
        let tables = locked(&TABLES);
        for (kind, item) in &tables.definitions[self.defined..] {
            append_block(&mut self.out, *kind as u16, self.nonce, item.len(), item);
        }
        self.defined = tables.definitions.len();
        drop(tables);
        for (head, items) in kinds {
            self.append(head as u16, (head >> 32) as usize, &items);
        }
    }

    fn write(&mut self) -> io::Result<()> {
        if !self.out.is_empty() {
            OpenOptions::new()
                .append(true)
                .open(&self.path)?
                .write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }
}
