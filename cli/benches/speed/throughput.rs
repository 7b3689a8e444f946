//! `gate` and `eval` beside gitleaks, as whole processes on one thread.

use std::fs;
use std::process::Command;

use base64::Engine;

use crate::Result;
use crate::inputs::Inputs;
use crate::process::{BINARY, as_results, at_home, run};
use crate::timing::Times;

const ROUNDS: usize = 5;
/// A result of the corpora is too short to time anything but the opening of its file.
const RESULTS_A_FILE: usize = 64;
const BINARY_BYTES: usize = 3_000_000;

pub(crate) fn compare(inputs: &Inputs) -> Result<()> {
    println!("one thread, median of {ROUNDS}: MB/s, and times gitleaks");
    println!("  {:24}{:>6}{:>7}{:>10}{:>16}{:>16}", "", "MB", "texts", "gitleaks", "gate", "eval");
    for (kind, documents) in &inputs.documents {
        row(kind, documents, documents)?;
    }
    let whole = Vec::from_iter(inputs.documents.get("Markdown").map(|documents| documents.concat()));
    row("Markdown, as one text", &whole, &whole)?;
    let files = Vec::from_iter(inputs.results.chunks(RESULTS_A_FILE).map(|results| results.join("\n")));
    row("recorded results", &files, &inputs.results)?;
    let program = fs::read(BINARY)?;
    let middle = &program[program.len() / 2..][..BINARY_BYTES];
    let encoded = [base64::prelude::BASE64_STANDARD.encode(middle)];
    row("base64 of a program", &encoded, &encoded)
}

/// gitleaks and `gate` read `files`, and `eval` reads the same text as `results`.
fn row(title: &str, files: &[String], results: &[String]) -> Result<()> {
    let (home, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let [mut gate, mut eval] = [(); 2].map(|()| at_home(BINARY, home.path()));
    let mut gitleaks = Command::new("gitleaks");
    gitleaks.env("GOMAXPROCS", "1").args(["detect", "--no-git", "--source"]).arg(folder.path());
    fs::write(home.path().join("events"), as_results(results))?;
    eval.args(["eval", "events"]);
    gate.arg("gate");
    for (number, text) in files.iter().enumerate() {
        let path = folder.path().join(format!("{number}.txt"));
        fs::write(&path, text)?;
        gate.arg(path);
    }
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        times[0].push(run(&mut gitleaks, &[0, 1]).unwrap_or(f64::NAN));
        times[1].push(run(&mut gate, &[0, 1])?);
        times[2].push(run(&mut eval, &[0, 1])?);
    }
    let bytes = files.iter().map(String::len).sum::<usize>() as f64;
    let [peer, gate, eval] = times.map(|times| bytes / Times::of(times).median);
    println!(
        "  {title:24}{:6.1}{:7}{peer:10.1}{gate:9.1}{:7.1}{eval:9.1}{:7.1}",
        bytes / 1e6,
        results.len(),
        gate / peer,
        eval / peer
    );
    Ok(())
}
