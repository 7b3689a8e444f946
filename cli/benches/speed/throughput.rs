//! `gate` and `eval` beside gitleaks, as whole processes on one thread.

use std::fs;
use std::process::Command;

use base64::Engine;

use crate::Result;
use crate::inputs::Inputs;
use crate::process::{BINARY, as_results, at_home, run};
use crate::scorers::SCORER;
use crate::timing::Times;

const ROUNDS: usize = 5;
/// A result of the corpora is too short to time anything but the opening of its file.
const RESULTS_A_FILE: usize = 64;
const BINARY_BYTES: usize = 3_000_000;
/// With so few rules, what is left is the cost of reading, normalising and decoding, which any rule on `text` has.
const FEWEST_RULES: &str = r#"
rule word on outbound { when text contains "quixotic"  warn low "Found" }
rule scored on inbound { when score(content_scorer) > 99  warn low "Found" }
"#;

pub(crate) fn compare(inputs: &Inputs) -> Result<()> {
    println!("one thread, median of {ROUNDS}: MB/s, and times gitleaks");
    let judged = ["gate", "eval", "gate, one word", "eval, a scorer"].map(|title| format!("{title:>16}"));
    println!("  {:24}{:>6}{:>7}{:>10}{}", "", "MB", "texts", "gitleaks", judged.concat());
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
    let mut gitleaks = Command::new("gitleaks");
    gitleaks.env("GOMAXPROCS", "1").args(["detect", "--no-git", "--source"]).arg(folder.path());
    fs::write(home.path().join("events"), as_results(results))?;
    fs::write(home.path().join("fewest.rvl"), [SCORER, FEWEST_RULES].concat())?;
    let paths = Vec::from_iter((0..files.len()).map(|number| folder.path().join(format!("{number}.txt"))));
    paths.iter().zip(files).try_for_each(|(path, text)| fs::write(path, text))?;
    let mut commands = Vec::new();
    for policy in [None, Some(("RAVELIN_POLICY", "fewest.rvl"))] {
        let [mut gate, mut eval] = [(); 2].map(|()| at_home(BINARY, home.path()));
        gate.envs(policy).arg("gate").args(&paths);
        eval.envs(policy).args(["eval", "events"]);
        commands.extend([gate, eval].map(|command| (command, Vec::new())));
    }
    let mut peer = Vec::new();
    for _ in 0..ROUNDS {
        peer.push(run(&mut gitleaks, &[0, 1]).unwrap_or(f64::NAN));
        for (command, times) in &mut commands {
            times.push(run(command, &[0, 1])?);
        }
    }
    let bytes = files.iter().map(String::len).sum::<usize>() as f64;
    let speed = |times| bytes / Times::of(times).median;
    let (peer, own) = (speed(peer), commands.into_iter().map(|(_, times)| speed(times)));
    let own = String::from_iter(own.map(|own| format!("{own:9.1}{:7.1}", own / peer)));
    println!("  {title:24}{:6.1}{:7}{peer:10.1}{own}", bytes / 1e6, results.len());
    Ok(())
}
