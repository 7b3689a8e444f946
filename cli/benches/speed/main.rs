//! Speed and memory of the standard packs on real input, beside other engines, as ratios from one run.
//!
//! `cargo bench --bench speed -- FOLDER...` reads the corpora and documents in those folders, and the documents of
//! Ravelin's dependencies. Hyperscan and gitleaks take part if they are installed.

mod hooks;
mod hyperscan;
mod inputs;
mod matchers;
mod memory;
mod pipes;
mod process;
mod scorers;
mod throughput;
mod timing;

use std::env;
use std::path::PathBuf;

use ravelin_engine::Kind;

use self::inputs::Inputs;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Half warm the engines, and the 99th percentile needs a hundred.
const MESSAGES: usize = 600;

fn main() -> Result<()> {
    let folders = env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    // Cargo starts a benchmark in its package's folder, and the shell still knows where the user was.
    let here = PathBuf::from(env::var_os("PWD").unwrap_or_default());
    let inputs = Inputs::gather(folders.map(|folder| here.join(folder)).collect())?;
    throughput::compare(&inputs)?;
    pipes::compare(&inputs)?;
    hooks::compare(&inputs)?;
    let messages = inputs.messages(MESSAGES);
    memory::report(&inputs, &messages)?;
    scorers::compare(&messages)?;
    matchers::compare_commands(&inputs.commands)?;
    matchers::compare("messages", Kind::Inbound, &messages)?;
    matchers::compare("keyword-stuffed messages", Kind::Inbound, &inputs::stuffed(MESSAGES / 2))?;
    matchers::compare("messages", Kind::Outbound, &messages)
}
