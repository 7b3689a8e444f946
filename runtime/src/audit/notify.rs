//! Tells the owner, through a command of their choice.
//!
//! A verdict waits a moment for the command, so that it can report a failure. A slower command goes on in the
//! background, and its failure is reported with a later verdict.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Record;

/// How long verdicts wait for commands in each [`PERIOD`], all together. Queued requests would add up separate waits.
const WAIT: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_secs(60);
const LONGEST_RUN_SECONDS: u64 = 60;
const MOST_RUNNING: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Notifier {
    /// When this period began, and how long verdicts have waited in it.
    waited: Mutex<Option<(Instant, Duration)>>,
    /// The last failure that no verdict waited for. Each running command's thread holds a reference.
    late_failure: Arc<Mutex<Option<io::Error>>>,
}

impl Notifier {
    pub(super) fn run(&self, command: &[String], record: &Record) -> io::Result<()> {
        if Arc::strong_count(&self.late_failure) > MOST_RUNNING {
            return Err(io::Error::other(format!("{MOST_RUNNING} earlier ones are still running")));
        }
        let (child, late_failure) = (start(command, record)?, self.late_failure.clone());
        // With no buffer, a send succeeds only if the verdict receives it.
        let (sender, outcome) = mpsc::sync_channel(0);
        thread::Builder::new().spawn(move || {
            if let Err(mpsc::SendError(Err(failure))) = sender.send(finish(child)) {
                *late_failure.lock() = Some(failure);
            }
        })?;
        let began = Instant::now();
        let outcome = outcome.recv_timeout(self.wait_left(Duration::ZERO));
        self.wait_left(began.elapsed());
        outcome.unwrap_or(Ok(()))
    }

    /// Reports, once, that a command failed in the background.
    pub(super) fn take_late_failure(&self) -> io::Result<()> {
        self.late_failure.lock().take().map_or(Ok(()), Err)
    }

    /// Counts `spent` as waited, and returns what is left of this period's wait.
    fn wait_left(&self, spent: Duration) -> Duration {
        let mut waited = self.waited.lock();
        waited.take_if(|(since, _)| since.elapsed() >= PERIOD);
        let (_, total) = waited.get_or_insert_with(|| (Instant::now(), Duration::ZERO));
        *total += spent;
        WAIT.saturating_sub(*total)
    }
}

/// Starts the command and gives it the record, so that it needs nothing more from this process.
fn start(command: &[String], record: &Record) -> io::Result<Child> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let line = serde_json::to_string(record)? + "\n";
    let ((reader, mut writer), (sender, written)) = (io::pipe()?, mpsc::channel());
    // A record nearly always fits in the pipe. A larger one blocks its writer until the command reads it.
    thread::Builder::new().spawn(move || sender.send(writer.write_all(line.as_bytes())))?;
    // Its output must not get into the verdict's.
    let child = Command::new(program)
        .args(arguments)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    written.recv_timeout(WAIT).ok();
    Ok(child)
}

fn finish(mut child: Child) -> io::Result<()> {
    let began = Instant::now();
    while began.elapsed().as_secs() < LONGEST_RUN_SECONDS {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => thread::sleep(Duration::from_millis(2) + began.elapsed() / 16),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other(format!("it took more than {LONGEST_RUN_SECONDS} seconds, and was ended")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_share_one_wait() {
        let notifier = Notifier::default();
        assert_eq!(
            [WAIT / 4, WAIT / 4, WAIT].map(|spent| notifier.wait_left(spent)),
            [WAIT * 3 / 4, WAIT / 2, Duration::ZERO]
        );
    }
}
