//! `ravelin session`

use anyhow::Result;
use clap::Subcommand;
use ravelin_engine::Timestamp;
use ravelin_engine::state::{Label, duration, session_key};
use serde_json::json;

use crate::Status;
use crate::options::Options;
use crate::render::escape;

#[derive(Subcommand)]
pub(crate) enum Session {
    /// Show a session's labels, and what set each
    Show {
        /// The events' `session`
        session: String,
    },
    /// Take the labels off a session
    Clear {
        /// The events' `session`
        #[arg(required_unless_present = "all")]
        session: Option<String>,
        /// Of every session
        #[arg(long, conflicts_with = "session")]
        all: bool,
    },
}

impl Session {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let state = options.state()?;
        let (json, text) = match self {
            Self::Show { session } => {
                let labels =
                    state.store().labels(&session_key(&session), Timestamp::now().as_millisecond())?;
                let describe = |label: &Label| json!({"seconds_left": seconds(label), "name": label.name, "cause": label.cause});
                let line = |label: &Label| {
                    escape::line(&format!(
                        "{} left  {}: set by {}",
                        duration(1000 * seconds(label)),
                        label.name,
                        label.cause
                    )) + "\n"
                };
                // A value is kept only as its hash, so its label says nothing by itself.
                let lines = |same: &[Label]| match (same, stem(&same[0])) {
                    (_, Some(stem)) => escape::line(&format!("{stem}: for {} values", same.len())) + "\n",
                    (labels, None) => labels.iter().map(line).collect(),
                };
                let mut text = String::from_iter(labels.chunk_by(|a, b| stem(a) == stem(b)).map(lines));
                text += if labels.is_empty() { "no labels\n" } else { "" };
                (json!({"labels": Vec::from_iter(labels.iter().map(describe))}), text)
            }
            Self::Clear { session, .. } => {
                state.store().clear(session.as_deref().map(session_key).as_deref())?;
                (json!({"cleared": true}), "cleared\n".to_owned())
            }
        };
        super::print(if options.json { format!("{json}\n") } else { text })
    }
}

fn seconds(label: &Label) -> u64 {
    label.lifetime.div_ceil(1000)
}

/// The name of a label that is set for one value.
fn stem(label: &Label) -> Option<&str> {
    label.name.split_once(':').map(|(stem, _)| stem)
}
