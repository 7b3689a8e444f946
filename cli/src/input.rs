//! The text that a command is asked to judge.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use ravelin_engine::limits;

#[derive(Args)]
pub(crate) struct Inputs {
    /// The text to judge
    #[arg(long, allow_hyphen_values = true, conflicts_with = "files")]
    text: Option<String>,
    /// Files to judge [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(crate) struct Input {
    /// The file that it came from, if any.
    pub path: Option<String>,
    pub text: String,
}

impl Inputs {
    pub(crate) fn is_standard_input(&self) -> bool {
        self.text.is_none() && self.files.iter().all(|path| path == Path::new("-"))
    }

    /// Each input, read only when its turn comes.
    pub(crate) fn read(self) -> impl Iterator<Item = Result<Input>> {
        let stdin = (self.text.is_none() && self.files.is_empty()).then(|| PathBuf::from("-"));
        let files = self.files.into_iter().chain(stdin).map(|path| {
            let text = read_text(open(&path)?).with_context(|| format!("cannot read {}", describe(&path)))?;
            Ok(Input { path: (path != Path::new("-")).then(|| path.display().to_string()), text })
        });
        self.text.into_iter().map(|text| Ok(Input { path: None, text })).chain(files)
    }
}

/// The file at `path`, or standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", describe(path)))?))
}

pub(crate) fn describe(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

pub(crate) fn read_text(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(limits::EVENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::EVENT_BYTES {
        // The engine refuses it for its size, which it would not see if the cut split a character.
        return Ok(" ".repeat(bytes.len()));
    }
    String::from_utf8(bytes).ok().context("it is not UTF-8 text")
}
