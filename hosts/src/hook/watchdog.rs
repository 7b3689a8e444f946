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
