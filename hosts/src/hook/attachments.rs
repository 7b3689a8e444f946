//! Files that a host gives the model outside a tool call. Each is judged as a read and its result would be.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_engine::{Action, Body, Event, Hook, Json, limits};
use ravelin_runtime::Guard;
use serde_json::{Map, Value};

use crate::agents::expand_home;
use crate::fit::{self, Abilities, Outcome};

const NO_ABILITIES: Abilities = Abilities { ask: false, rewrite: false };
const MOST_FILES: usize = 256;
/// Hosts hand these on as media, which no rule reads.
const MEDIA: [&str; 6] = ["gif", "jpeg", "jpg", "pdf", "png", "webp"];
/// How many marks of punctuation after a name may belong to the sentence.
const TRAILING_MARKS: usize = 8;

/// Judges each file that `prompt` names with `@`. Gives the first denial, else the first warning.
pub(super) fn in_prompt(guard: &Guard, prompt: &Event, cwd: Option<String>) -> Result<Outcome> {
    let folder = Path::new(cwd.as_deref().unwrap_or_default());
    let paths = mentions(prompt.text().unwrap_or_default()).into_iter();
    let files = paths.map(|path| folder.join(expand_home(Path::new(&path)))).filter(|path| path.is_file());
    let files: BTreeSet<PathBuf> = files.take(MOST_FILES + 1).collect();
    ensure!(files.len() <= MOST_FILES, "the prompt attaches more than {MOST_FILES} files");
    let mut outcome = Outcome::Pass;
    for path in files {
        let args = Map::from_iter([("file_path".to_owned(), path.to_string_lossy().into())]);
        let mut call = prompt.with_body(Body::ToolCall { tool: "Read".to_owned(), args, cwd: cwd.clone() });
        call.hook = Some(Hook::BeforeToolCall);
        let judged = match read(guard, &call) {
            Outcome::Pass => content(guard, &call, Json::from(&text_of(&path)?)),
            stopped => stopped,
        };
        match judged {
            Outcome::Deny(reason) => {
                return Ok(Outcome::Deny(format!("The prompt attaches a file with `@`. {reason}")));
            }
            warning if outcome == Outcome::Pass => outcome = warning,
            _ => {}
        }
    }
    Ok(outcome)
}

pub(super) fn read(guard: &Guard, call: &Event) -> Outcome {
    fit::fit(guard, call, guard.judge(call), NO_ABILITIES)
}

/// Nothing can be cut from such a file, so one that needs it is refused whole.
pub(super) fn content(guard: &Guard, call: &Event, content: Json) -> Outcome {
    let event = Event::result_of(call, content);
    let verdict = guard.judge(&event);
    match verdict.decisive().filter(|_| verdict.action == Action::Redact) {
        Some(finding) => Outcome::Deny(format!(
            "Ravelin withheld this file, as part of it cannot be hidden here: {} Read only the other lines.",
            fit::name(finding)
        )),
        None => fit::fit(guard, &event, verdict, NO_ABILITIES),
    }
}

/// A file over the limit is read just far enough for the engine to refuse it.
fn text_of(path: &Path) -> Result<Value> {
    if path.extension().is_some_and(|extension| MEDIA.iter().any(|it| extension.eq_ignore_ascii_case(it))) {
        return Ok(Value::Null);
    }
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(limits::EVENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.context("cannot read a file that the prompt attaches")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Every path that a host might take each `@` to name. Hosts differ on where a name ends.
fn mentions(prompt: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (at, _) in prompt.match_indices('@').filter(|&(at, _)| !prompt[..at].ends_with(char::is_alphanumeric))
    {
        let rest = &prompt[at + 1..];
        let rest = &rest[..rest.floor_char_boundary(limits::NAME_BYTES)];
        let name = match rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((quoted, _)) => quoted.to_owned(),
            None => rest
                .replace("\\ ", "\0")
                .split(char::is_whitespace)
                .next()
                .unwrap_or_default()
                .replace('\0', " "),
        };
        for name in [name.split('#').next(), name.split([',', ';', '(', ')']).next(), Some(&name)]
            .into_iter()
            .flatten()
        {
            let names = std::iter::successors(Some(name), |name| {
                name.strip_suffix(|c: char| !c.is_ascii_alphanumeric())
            });
            paths.extend(names.take(TRAILING_MARKS).map(String::from));
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_may_be_quoted_escaped_or_followed_by_lines_or_punctuation() {
        let found = super::mentions("See @a.txt#L1-2, (@b/c.md). @\"d e\" @f\\ g。 and lee@h.org");
        for path in ["a.txt", "b/c.md", "d e", "f g"] {
            assert!(found.contains(path), "{path} is not in {found:?}");
        }
        assert!(!found.contains("h.org"));
    }
}
