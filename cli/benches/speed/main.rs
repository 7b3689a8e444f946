//! Speed and memory on the standard packs, beside other engines, as ratios from one run.
//!
//! `cargo bench --bench speed` makes its messages from the project's own prose; `-- FILE` cuts them from a text
//! file. Hyperscan and gitleaks take part if they are installed.

mod hyperscan;
mod matchers;
mod processes;
mod scorers;
mod texts;
mod timing;

use std::{env, fs};

use ravelin_engine::Kind;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Half warm the engines, and the 99th percentile needs a hundred.
const FEWEST_MESSAGES: usize = 400;

fn main() -> Result<()> {
    let text = match env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(path) => fs::read_to_string(path)?,
        None => texts::prose(),
    };
    let (messages, stuffed) = (texts::cut(&text), texts::stuffed());
    if messages.len() < FEWEST_MESSAGES {
        return Err("the text is too short to give enough distinct messages".into());
    }
    scorers::compare(&messages)?;
    matchers::compare("messages", Kind::Inbound, &messages)?;
    matchers::compare("messages", Kind::Outbound, &messages)?;
    matchers::compare("keyword-stuffed messages", Kind::Inbound, &texts::cut(&stuffed))?;
    matchers::compare_commands()?;
    processes::compare_gate(&messages)?;
    processes::compare_starts()?;
    processes::report_memory(&messages)
}
