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
    worker.spawn(move || sender.send(work()).ok()).map_err(|_| "no thread could be started")?;
    receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).map_err(|error| match error {
        RecvTimeoutError::Timeout => "the deadline passed",
        RecvTimeoutError::Disconnected => "it hit an internal error",
    })
}
