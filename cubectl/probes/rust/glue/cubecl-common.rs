pub fn queue<T>(runner: &T) -> u64 {
    runner as *const T as u64
}

/// The task, together with who sent it and when.
pub fn carry<T: FnOnce() + Send + 'static>(queue: u64, task: T) -> impl FnOnce() + Send + 'static {
    let [first, second, ..] = mark(SEND, [queue]).kept;
    move || {
        mark(TASK, [first, second]);
        task()
    }
}
