/// The handle's type is not known here, so its runtime says which buffer it has.
pub type BufferOf<H> = Option<fn(&H) -> usize>;

pub fn bind<H>(buffer_of: BufferOf<H>, handle: &H, tensor: u64) {
    if let Some(buffer_of) = buffer_of {
        mark(BIND, [buffer_of(handle) as u64, tensor]);
    }
}
