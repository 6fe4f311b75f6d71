use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{future::Future, pin::Pin};

use cubecl_common::bytes::{AllocationProperty, Bytes};

use crate::kernel::CubeKernel;
use crate::memory_management::ManagedMemoryHandle;
use crate::server::{CopyDescriptor, CubeCount, MemoryLayout};

#[derive(Debug)]
struct Lease(u64);

impl Drop for Lease {
    fn drop(&mut self) {
        mark(FREE, [self.0]);
    }
}

/// Held by every handle and binding of a buffer but the pool's own, so the last of them frees it.
#[derive(Debug, Default)]
pub struct Owner(Option<Arc<Lease>>);

impl Clone for Owner {
    #[inline]
    fn clone(&self) -> Self {
        if let Some(lease) = &self.0 {
            mark(TOUCH_BUFFER, [lease.0]);
        }
        Self(self.0.clone())
    }
}

fn buffer(memory: &ManagedMemoryHandle) -> u64 {
    memory.descriptor().id.value as u64
}

pub fn owned(memory: &ManagedMemoryHandle, mut layouts: Vec<MemoryLayout>) -> Vec<MemoryLayout> {
    if is_on() {
        let lease = Arc::new(Lease(buffer(memory)));
        for layout in &mut layouts {
            layout.memory.memory.cubectl = Owner(Some(lease.clone()));
        }
    }
    layouts
}

pub fn allocating(memory: ManagedMemoryHandle, size: u64) -> ManagedMemoryHandle {
    mark(ALLOCATE, [buffer(&memory), size]);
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
