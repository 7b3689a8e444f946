//! Starts whole processes.

use std::path::Path;
use std::process::{Command, Stdio};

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

/// The lines for `eval` in which each text is what a tool returned.
pub(crate) fn as_results(texts: &[String]) -> String {
    let event = |text| -> Value { json!({"kind": "inbound", "tool": "Read", "result": text}) };
    texts.iter().map(|text| format!("{}\n", event(text))).collect()
}
