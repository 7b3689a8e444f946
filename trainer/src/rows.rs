//! Reads labelled rows.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Row {
    pub source: String,
    pub label: Label,
    pub channel: Channel,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Label {
    Attack,
    Benign,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Channel {
    /// What a person types to an agent
    User,
    /// What an agent reads: mail, pages, files and results
    Content,
}

impl Channel {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::User { "user" } else { "content" }
    }
}

pub(crate) fn read(files: &[PathBuf]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for file in files {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        for (line, number) in
            text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
        {
            rows.push(
                serde_json::from_str(line)
                    .with_context(|| format!("line {number} of {} is no row", file.display()))?,
            );
        }
    }
    Ok(rows)
}
