//! Runs work that may panic or never end.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use ravelin_runtime::STACK_BYTES;

/// Work that is late is left running, so the process should end soon after.
pub(super) fn run<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, &'static str> {
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    let work = move || {
        grow_heap();
        sender.send(work()).ok()
    };
    worker.spawn(work).map_err(|_| "no thread could be started")?;
    receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).map_err(|error| match error {
        RecvTimeoutError::Timeout => "the deadline passed",
        RecvTimeoutError::Disconnected => "it hit an internal error",
    })
}

/// glibc grows a thread's heap with one system call for each page, which costs a tenth of a hook's time. The first of these
/// blocks makes it take large ones from that heap, and the second then grows it in one step. Neither is ever touched.
fn grow_heap() {
    const BYTES: usize = 4 << 20;
    for _ in 0..2 {
        std::hint::black_box(Vec::<u8>::with_capacity(BYTES));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn work_that_panics_or_is_late_gives_a_cause_to_deny_with() {
        let deadline = Instant::now() + Duration::from_secs(600);
        assert_eq!(run(deadline, || 7), Ok(7));
        assert_eq!(run::<()>(deadline, || panic!("on purpose")), Err("it hit an internal error"));
        let (_open, never) = mpsc::channel::<()>();
        assert_eq!(run(Instant::now(), move || never.recv()), Err("the deadline passed"));
    }
}
