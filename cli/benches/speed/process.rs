//! Starts whole processes.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Result;
use crate::timing::time;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_ravelin");

/// It judges on one thread.
pub(crate) fn at_home(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("RAYON_NUM_THREADS", "1").current_dir(home);
    command
}

/// The µs that it takes, if it ends with one of `codes`.
pub(crate) fn run(command: &mut Command, codes: &[i32]) -> Result<f64> {
    let mut status = None;
    let took = time(|| status = Some(command.stdout(Stdio::null()).stderr(Stdio::null()).status()));
    match status.transpose()?.and_then(|status| status.code()) {
        Some(code) if codes.contains(&code) => Ok(took),
        code => Err(format!("{:?} ended with {code:?}", command.get_program()).into()),
    }
}

/// The µs that it takes to read `text` from a pipe, and end with 0 or 1. With an `opening`, that is sent first, and the
/// clock starts at the first byte of output.
pub(crate) fn pipe(command: &mut Command, opening: Option<&str>, text: &str) -> Result<f64> {
    let mut start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    if let Some(opening) = opening {
        input.write_all(opening.as_bytes())?;
        output.read_exact(&mut [0])?;
        start = Instant::now();
    }
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut output, &mut io::sink()));
        { input }.write_all(text.as_bytes())
    })?;
    match child.wait()?.code() {
        Some(0 | 1) => Ok(start.elapsed().as_secs_f64() * 1e6),
        code => Err(format!("{:?} ended with {code:?}", command.get_program()).into()),
    }
}

/// The lines for `eval` in which each text is what a tool returned.
pub(crate) fn as_results(texts: &[String]) -> String {
    let event = |text| -> Value { json!({"kind": "inbound", "tool": "Read", "result": text}) };
    texts.iter().map(|text| format!("{}\n", event(text))).collect()
}
