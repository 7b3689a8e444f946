//! The server's process, from its start to its exit status.

use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

const BETWEEN_LOOKS: Duration = Duration::from_millis(25);
/// The official clients kill the proxy two seconds after they signal it, and the server must be gone by then.
const BEFORE_KILL: Duration = Duration::from_secs(1);
/// How long the output of a server that has ended may stay open and silent, as when a child of its own holds it.
const LAST_SILENCE: Duration = Duration::from_millis(500);

pub(super) struct Server {
    child: Child,
    is_signalled: Arc<AtomicBool>,
}

impl Server {
    /// Its standard error is the proxy's own.
    pub(super) fn start(command: &[OsString]) -> Result<(Self, ChildStdin, ChildStdout)> {
        let is_signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, is_signalled.clone())?;
        }
        let (program, arguments) = command.split_first().context("no command was given")?;
        let mut child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("the server has no pipes")?;
        Ok((Self { child, is_signalled }, input, output))
    }

    /// Gives its exit status. Once the conversation `is_over` it has `grace` to end, and then gets SIGTERM and SIGKILL.
    pub(super) fn wait(&mut self, grace: Duration, is_over: impl Fn() -> bool) -> io::Result<i32> {
        let is_signalled = self.is_signalled.clone();
        let is_signalled = || is_signalled.load(Ordering::Relaxed);
        self.run_until(|_| is_over() || is_signalled())?;
        if !self.run_until(|waited| waited >= grace || is_signalled())? {
            self.terminate()?;
            if !self.run_until(|waited| waited >= BEFORE_KILL)? {
                self.child.kill()?;
            }
        }
        self.child.wait().map(exit_code)
    }

    /// Waits for its last words to be handed on, however slow the client is to take them.
    pub(super) fn drain(&self, is_done: impl Fn() -> bool, is_silent: impl Fn() -> bool) {
        let mut silence = Duration::ZERO;
        while !is_done() && silence < LAST_SILENCE {
            thread::sleep(BETWEEN_LOOKS);
            if is_silent() || self.is_signalled.load(Ordering::Relaxed) {
                silence += BETWEEN_LOOKS;
            }
        }
    }

    /// Whether it ended before it was time to stop waiting.
    fn run_until(&mut self, is_time: impl Fn(Duration) -> bool) -> io::Result<bool> {
        let start = Instant::now();
        while self.child.try_wait()?.is_none() {
            if is_time(start.elapsed()) {
                return Ok(false);
            }
            thread::sleep(BETWEEN_LOOKS);
        }
        Ok(true)
    }

    #[cfg(unix)]
    fn terminate(&mut self) -> io::Result<()> {
        use rustix::process::{Pid, Signal, kill_process};
        Ok(kill_process(Pid::from_child(&self.child), Signal::TERM)?)
    }

    #[cfg(not(unix))]
    fn terminate(&mut self) -> io::Result<()> {
        self.child.kill()
    }
}

/// As a shell gives it.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

/// The server's output, which shows when its reader is waiting for more.
pub(super) struct Watched {
    pub output: ChildStdout,
    pub is_waiting: Arc<AtomicBool>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_waiting.store(true, Ordering::Relaxed);
        let read = self.output.read(buffer);
        self.is_waiting.store(false, Ordering::Relaxed);
        read
    }
}
