use alloc::{boxed::Box, sync::Arc};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::{future::Future, pin::Pin};

use cubecl_common::bytes::{AllocationProperty, Bytes};

use crate::kernel::CubeKernel;
use crate::memory_management::{ManagedMemoryDescriptor, ManagedMemoryHandle};
use crate::server::{CopyDescriptor, CubeCount};

static IGNORES_TOUCHES: Apart<AtomicBool> = Apart(AtomicBool::new(false));

#[inline]
pub fn touch(buffer: &ManagedMemoryDescriptor) {
    if !IGNORES_TOUCHES.0.load(Relaxed) && mark(TOUCH_BUFFER, [buffer.id.value as u64]).kept[0] != 0
    {
        IGNORES_TOUCHES.0.store(true, Relaxed);
    }
}

/// The pools make handles too, which are not followed.
pub fn follow(buffer: &ManagedMemoryDescriptor) {
    buffer.cubectl.store(true, Relaxed);
}

/// The last handle is the pool's. Two threads that drop at once may both miss that they leave no
/// other, and then the buffer is freed when the pool finds it unused.
#[inline]
pub fn dropping(buffer: &Arc<ManagedMemoryDescriptor>) {
    if Arc::strong_count(buffer) <= 2 {
        unused(buffer);
    }
}

#[inline]
pub fn unused(buffer: &ManagedMemoryDescriptor) {
    if buffer.cubectl.load(Relaxed) && buffer.cubectl.swap(false, Relaxed) {
        mark(FREE, [buffer.id.value as u64]);
    }
}

pub fn allocating(memory: ManagedMemoryHandle, size: u64) -> ManagedMemoryHandle {
    mark(ALLOCATE, [memory.descriptor().id.value as u64, size]);
    memory
}

pub fn launching(kernel: &dyn CubeKernel, count: &CubeCount, stream: u64) -> Scope {
    let name = kernel.name();
    let [x, y, z] = match count {
        CubeCount::Static(x, y, z) => [*x, *y, *z].map(u64::from),
        _ => [0; 3],
    };
    let (address, length) = (name.as_ptr() as u64, name.len() as u64);
    scope(LAUNCH, [address, length, x | y << 32, z | stream << 32])
}

pub fn show(data: &[u8]) {
    mark(CONTENT, [data.as_ptr() as u64, data.len() as u64]);
}

/// Looking at other kinds would fetch them, from a file or a device.
pub fn show_bytes(data: &Bytes) {
    use AllocationProperty::{Native, Pinned};
    if is_on() && matches!(data.property(), Native | Pinned) {
        show(data);
    }
}

pub fn reading(copies: &[CopyDescriptor]) -> Scope {
    let bytes = |copy: &CopyDescriptor| copy.shape.iter().product::<usize>() * copy.elem_size;
    scope(READ, [copies.iter().map(bytes).sum::<usize>() as u64])
}

type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub fn awaited<T: 'static>(event: u32, future: Pending<T>) -> Pending<T> {
    if !is_on() {
        return future;
    }
    Box::pin(async move {
        let _scope = scope(AWAIT, [event.into()]);
        future.await
    })
}
