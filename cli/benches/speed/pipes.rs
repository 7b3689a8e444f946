//! `gate` beside gitleaks when both read one long text from a pipe.

use std::fs;
use std::process::Command;

use crate::Result;
use crate::inputs::Inputs;
use crate::process::{BINARY, at_home, pipe};
use crate::timing::Times;

const ROUNDS: usize = 5;
/// `gate` streams if its input pauses, so this is sent alone.
const OPENING: &str = "The text begins on the next line.\n";
const ONE_WORD: &str = r#"pack one "1.0.0" language 1
rule word on outbound { when text contains "quixotic"  redact low "Found" }
"#;

pub(crate) fn compare(inputs: &Inputs) -> Result<()> {
    println!("one text from a pipe, median of {ROUNDS}: MB/s, and times gitleaks");
    let judged = ["at once", "streamed", "at once, 1 word", "streamed, 1 word"];
    println!(
        "  {:24}{:>6}{:>10}{}",
        "",
        "MB",
        "gitleaks",
        judged.map(|title| format!("{title:>18}")).concat()
    );
    inputs.documents.iter().try_for_each(|(kind, documents)| row(kind, &documents.concat()))?;
    row("recorded results", &inputs.results.join("\n"))
}

fn row(title: &str, text: &str) -> Result<()> {
    let home = tempfile::tempdir()?;
    fs::write(home.path().join("one.rvl"), ONE_WORD)?;
    let mut gitleaks = Command::new("gitleaks");
    gitleaks.env("GOMAXPROCS", "1").arg("stdin");
    let policies = [None, Some(("RAVELIN_POLICY", "one.rvl"))];
    let ways = policies.into_iter().flat_map(|policy| [(policy, None), (policy, Some(OPENING))]);
    let (mut peer, mut own) = (Vec::new(), Vec::from_iter(ways.map(|way| (way, Vec::new()))));
    for _ in 0..ROUNDS {
        peer.push(pipe(&mut gitleaks, None, text).unwrap_or(f64::NAN));
        for ((policy, opening), times) in &mut own {
            times.push(pipe(at_home(BINARY, home.path()).envs(*policy).arg("gate"), *opening, text)?);
        }
    }
    let speed = |times| text.len() as f64 / Times::of(times).median;
    let (peer, own) = (speed(peer), own.into_iter().map(|(_, times)| speed(times)));
    let own = String::from_iter(own.map(|own| format!("{own:11.1}{:7.1}", own / peer)));
    println!("  {title:24}{:6.1}{peer:10.1}{own}", text.len() as f64 / 1e6);
    Ok(())
}
