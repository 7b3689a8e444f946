//! What a change to a policy does, for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ravelin_engine::{Action, Change, Shift, Witness};
use serde::Serialize;
use serde_json::Value;

use super::diagnostics::Location;
use super::traffic::Traffic;
use super::{counted, escape};

/// Of changes that differ only in their rule, as when a profile turns a pack off, this many are shown in full.
const ALIKE_SHOWN: usize = 3;
/// `--json` has more.
pub(super) const FLIPS_SHOWN: usize = 50;

#[derive(Serialize)]
pub(crate) struct Report {
    pub changes: Vec<Placed>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub may_loosen: bool,
    pub flipped: Vec<Flip>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corpus: Option<Traffic>,
}

#[derive(Serialize)]
pub(crate) struct Placed {
    #[serde(flatten)]
    pub change: Change,
    #[serde(flatten)]
    pub at: Location,
}

#[derive(Serialize)]
pub(crate) struct Flip {
    pub id: Value,
    pub before: Action,
    pub after: Action,
}

impl Flip {
    pub(super) fn name(&self) -> String {
        self.id.as_str().map_or_else(|| self.id.to_string(), String::from)
    }
}

impl Report {
    /// Each run of like changes: those to show, and the rules of the rest.
    pub(super) fn runs(&self) -> impl Iterator<Item = (&[Placed], Vec<&str>)> {
        let runs = self.changes.chunk_by(|Placed { change: a, .. }, Placed { change: b, .. }| {
            (a.effect, &a.summary, &a.profile) == (b.effect, &b.summary, &b.profile)
        });
        runs.map(|run| run.split_at(if run.len() > 2 * ALIKE_SHOWN { ALIKE_SHOWN } else { run.len() }))
            .map(|(shown, rest)| (shown, rest.iter().map(|placed| placed.change.rule.as_str()).collect()))
    }

    /// "2 changes: 1 loosens, 1 neutral".
    pub(super) fn tally(&self) -> String {
        let runs = self.changes.chunk_by(|a, b| a.change.effect == b.change.effect);
        let parts: Vec<_> = runs.map(|run| format!("{} {}", run.len(), run[0].change.effect)).collect();
        if parts.is_empty() {
            "no changes".to_owned()
        } else {
            format!("{}: {}", counted(self.changes.len(), "change"), parts.join(", "))
        }
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (shown, rest) in self.runs() {
            for Placed { change, at } in shown {
                let style = style(change.effect);
                let profile =
                    change.profile.as_ref().map(|name| format!(" (profile {name})")).unwrap_or_default();
                let what = escape::line(&format!("{}{profile}: {}", change.rule, change.summary));
                writeln!(out, "{style}{:8}{style:#}  {what}", change.effect.to_string())?;
                for (label, witness) in witnesses(change) {
                    writeln!(out, "          {label} {}  ({})", quoted(witness), outcome(witness))?;
                }
                writeln!(out, "          at {}:{}", escape::line(&at.file), at.line)?;
            }
            if !rest.is_empty() {
                writeln!(out, "          likewise {}", escape::line(&rest.join(", ")))?;
            }
        }
        for flip in self.flipped.iter().take(FLIPS_SHOWN) {
            writeln!(out, "flipped   {}: {} → {}", escape::line(&flip.name()), flip.before, flip.after)?;
        }
        let sentences = self.corpus.iter().flat_map(|corpus| corpus.sentences(str::to_owned));
        sentences.into_iter().try_for_each(|sentence| writeln!(out, "corpus    {sentence}"))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "note      {}", escape::line(note)))?;
        writeln!(out, "{}", self.tally())
    }
}

pub(super) fn witnesses(change: &Change) -> impl Iterator<Item = (&'static str, &Witness)> {
    [("stops catching", &change.lost), ("starts catching", &change.gained)]
        .into_iter()
        .filter_map(|(label, witness)| Some((label, witness.as_ref()?)))
}

/// In quotes, so that its spaces and line breaks show.
pub(super) fn quoted(witness: &Witness) -> String {
    if serde_json::to_string(&witness.event).is_ok_and(|event| event == witness.text) {
        return escape::line(&witness.text);
    }
    escape::line(&Value::from(witness.text.as_str()).to_string())
}

pub(super) fn outcome(Witness { before, after, event, .. }: &Witness) -> String {
    let verdict =
        if before == after { format!("the verdict stays {after}") } else { format!("{before} → {after}") };
    // An agent's name comes from a file, and this text also stands in Markdown.
    let is_plain =
        |name: &&String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    let agent = event
        .agent
        .as_ref()
        .filter(is_plain)
        .map(|name| format!(" of the agent \"{name}\""))
        .unwrap_or_default();
    format!("{}{agent}, {verdict}", event.kind())
}

fn style(effect: Shift) -> Style {
    match effect {
        Shift::Loosens | Shift::Both => AnsiColor::Red.on_default().bold(),
        Shift::Unknown => AnsiColor::Yellow.on_default().bold(),
        Shift::Tightens => AnsiColor::Green.on_default(),
        _ => Style::new().dimmed(),
    }
}
