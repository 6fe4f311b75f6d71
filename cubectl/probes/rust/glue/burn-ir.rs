/// The handle's type is not known here, but a clone of it touches its buffer.
pub fn bind<H: Clone>(tensor: u64, handle: &H) {
    let scope = scope(BIND, [tensor]);
    if scope.call.kept[3] != 0 {
        drop(handle.clone());
    }
}
