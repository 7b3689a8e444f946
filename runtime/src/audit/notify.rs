//! Tells the owner, through a command of their choice.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::Record;

/// The verdict waits for the command, and a host gives a hook only so long.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub(super) fn run(command: &[String], record: &Record) -> io::Result<()> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // Its output must not get into the verdict's.
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let line = serde_json::to_string(record)? + "\n";
    // A command may exit without reading, or never read at all.
    let feeder = child.stdin.take().map(|mut input| thread::spawn(move || input.write_all(line.as_bytes())));
    drop(feeder);
    let start = Instant::now();
    while start.elapsed() < LONGEST_WAIT {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => thread::sleep(Duration::from_millis(5)),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other("it took more than 3 seconds, and was ended"))
}
