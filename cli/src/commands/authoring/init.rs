//! `ravelin init`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use ravelin_engine::{Context, Timestamp};
use ravelin_runtime::{Error, Lock, Mask};
use serde_json::json;

use crate::corpus::{self, Replay};
use crate::options::{Options, sound};
use crate::render::escape;
use crate::snapshot::{self, Snapshot};
use crate::{Status, files};

const POLICY: &str = "policy";
const CORPUS: &str = "tests/corpus.jsonl";
const SNAPSHOT: &str = "tests/verdicts.snap";
const TEMPLATES: [(&str, &str); 3] = [
    ("policy/team.rvl", include_str!("../../../templates/policy/team.rvl")),
    (CORPUS, include_str!("../../../templates/tests/corpus.jsonl")),
    (".github/workflows/ravelin.yml", include_str!("../../../templates/workflow.yml")),
];
const NEXT_STEPS: &str = include_str!("../../../templates/next-steps.txt");

#[derive(Args)]
pub(crate) struct Init {
    /// The root of the repository; it is made if it does not exist
    dir: PathBuf,
}

impl Init {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let snapshot = starter_snapshot()?;
        let starter: Vec<_> = TEMPLATES
            .into_iter()
            .chain([(SNAPSHOT, snapshot.as_str())])
            .map(|(name, text)| (self.dir.join(name), text))
            .collect();
        let mut obstacles: Vec<_> = starter.iter().filter_map(|(path, _)| obstacle(path)).collect();
        obstacles.extend(existing_policy(&self.dir.join(POLICY))?);
        obstacles.sort();
        obstacles.dedup();
        ensure!(obstacles.is_empty(), "nothing was written; in the way: {}", obstacles.join(", "));
        create_all(&starter)?;

        let created: Vec<_> = starter.iter().map(|(path, _)| path.display().to_string()).collect();
        let next: Vec<_> = NEXT_STEPS.lines().collect();
        if options.json {
            return super::print(format!("{}\n", json!({"created": created, "next": next})));
        }
        let created = created.iter().map(|path| format!("created {}\n", escape::line(path)));
        let heading = format!("\nNext, in {}:\n", escape::line(&self.dir.display().to_string()));
        let next = (1..).zip(next).map(|(number, step)| format!("{number}. {step}\n"));
        super::print(created.chain([heading]).chain(next).collect::<String>())
    }
}

/// What `ravelin test` writes for the templates with this binary's standard packs.
fn starter_snapshot() -> Result<String> {
    let staging = tempfile::tempdir()?;
    let path = |name| staging.path().join(name);
    TEMPLATES.into_iter().try_for_each(|(name, text)| files::replace(&path(name), text))?;
    let compilation = sound(ravelin_runtime::compile(Some(&path(POLICY)))?)?;
    let policy = compilation.policy.as_ref().context("the starter policy has errors")?;
    let (mut replay, mask) = (Replay::new(policy, Context::at(Timestamp::now())), Mask::new(Some(policy)));
    let mut lines = Vec::new();
    corpus::each(&[path(CORPUS)], None, |row| {
        lines.push(snapshot::line(&row, &replay.judge(&row), mask));
        Ok(())
    })?;
    Snapshot::check(&path(SNAPSHOT), lines, mask, false)?;
    Ok(fs::read_to_string(path(SNAPSHOT))?)
}

/// Anything at `path`, even a dangling link, or a file where one of its folders should be.
fn obstacle(path: &Path) -> Option<String> {
    let nearest = path.ancestors().find(|place| place.symlink_metadata().is_ok())?;
    (nearest == path || !nearest.is_dir()).then(|| nearest.display().to_string())
}

/// The starter rules would join these, and so change a policy that may be in force.
fn existing_policy(folder: &Path) -> Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let sources = match ravelin_runtime::rule_files(folder) {
        Err(Error::NoRuleFiles(_)) => Vec::new(),
        other => other?,
    };
    let lock = Some(Lock::of(folder)).filter(Lock::exists).map(|lock| lock.folder().display().to_string());
    Ok(sources.iter().map(|source| source.name.to_string()).chain(lock).collect())
}

/// Leaves all of the files or none, so that a second try finds nothing of the first in its way.
fn create_all(files: &[(PathBuf, &str)]) -> Result<()> {
    let mut created = Vec::new();
    let outcome = files.iter().try_for_each(|(path, text)| {
        let mut create = || -> io::Result<()> {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::create_new(path)?;
            created.push(path);
            file.write_all(text.as_bytes())
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    });
    if outcome.is_err() {
        for path in created {
            fs::remove_file(path).ok();
        }
    }
    outcome
}
