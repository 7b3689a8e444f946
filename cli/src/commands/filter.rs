//! What `sanitize` and `gate` share: text in, safe text out, and the findings on the side.

use std::io::{self, IsTerminal};

use anyhow::Result;
use ravelin_engine::{Action, Verdict};
use serde_json::Value;

use crate::input::Input;
use crate::options::Options;
use crate::render::{escape, verdict};

/// The text that may go on: none if the verdict stops it.
pub(super) fn outgoing<'t>(verdict: &'t Verdict, input: &'t Input) -> &'t str {
    if verdict.action >= Action::Ask { "" } else { verdict.text.as_deref().unwrap_or(&input.text) }
}

/// Prints `text`, or with `--json` the verdict with that text and one more field.
pub(super) fn print(
    options: &Options,
    verdict: &Verdict,
    input: &Input,
    text: &str,
    (name, flag): (&str, bool),
) -> Result<()> {
    if options.json {
        let mut json = serde_json::to_value(verdict)?;
        (json["text"], json[name]) = (Value::from(text), Value::from(flag));
        return super::print(format!("{json}\n")).map(drop);
    }
    if io::stdout().is_terminal() && !text.is_empty() {
        super::print(escape::lines(text.strip_suffix('\n').unwrap_or(text)) + "\n")?;
    } else {
        super::print(text)?;
    }
    if verdict.action > Action::Allow {
        verdict::write_summary(&mut anstream::stderr(), verdict, input)?;
    }
    Ok(())
}
