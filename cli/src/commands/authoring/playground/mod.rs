//! The playground's child: compiles rules and tries them with the pure engine, in bounded time and memory.

mod run;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, process, thread};

use anyhow::Result;
use ravelin_engine::{Compilation, Context, Source, TestOutcome, Timestamp};
#[cfg(unix)]
use ravelin_hosts::serve::playground::MEMORY_BYTES;
use ravelin_hosts::serve::playground::Request;
use ravelin_runtime::Mask;
#[cfg(unix)]
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

use super::{diff, lint, print};
use crate::Status;
use crate::render::Diagnostics;

const FILE_NAME: &str = "playground.rvl";

pub(crate) fn work(timeout: Duration) -> Result<Status> {
    #[cfg(unix)]
    for (resource, most) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        // It fails where a lower limit is already in force.
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
    }
    let mut drafts = Drafts::default();
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let (_working, done) = mpsc::channel::<()>();
        thread::Builder::new().spawn(move || {
            if done.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                process::exit(Status::Failed as i32);
            }
        })?;
        let answer = drafts.answer(request).unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
        print(format!("{answer}\n"))?;
    }
    Ok(Status::Proceed)
}

/// The rules as they stand and as they started, kept so that a change to an event compiles nothing.
#[derive(Default)]
struct Drafts {
    edited: Option<Draft>,
    base: Option<Draft>,
}

struct Draft {
    rules: String,
    compilation: Compilation,
    /// What `lint` and `test` say, once that has been asked.
    faults: Option<Value>,
}

impl Drafts {
    fn answer(&mut self, Request { rules, events, base }: Request) -> Result<Value> {
        let edited = Draft::of(rules, &mut self.edited);
        if let Some(base) = base {
            return changes(&Draft::of(base, &mut self.base).compilation, &edited.compilation);
        }
        let faults = edited.faults.take().map_or_else(|| faults(&edited.compilation), Ok)?;
        let mut answer = edited.faults.insert(faults).clone();
        answer["steps"] = json!(edited.compilation.policy.as_ref().map(|policy| run::steps(policy, &events)));
        Ok(answer)
    }
}

impl Draft {
    fn of(rules: String, kept: &mut Option<Self>) -> &mut Self {
        kept.take_if(|draft| draft.rules != rules);
        kept.get_or_insert_with(|| {
            let own = vec![Source::new(FILE_NAME, rules.clone())];
            let compilation = ravelin_engine::compile(own, &ravelin_rules::sources(), Timestamp::now());
            Self { rules, compilation, faults: None }
        })
    }
}

fn faults(compilation: &Compilation) -> Result<Value> {
    let (describer, mask) = (Diagnostics::new(compilation), Mask::new(compilation.policy.as_ref()));
    let diagnostics =
        Vec::from_iter(lint::faults(compilation, None)?.iter().map(|it| describer.describe(it)));
    let outcomes = compilation.run_tests(&Context::at(Timestamp::now()));
    let failure = |TestOutcome { span, failure, .. }: &TestOutcome| {
        let mut described = json!(describer.locate(*span));
        described["message"] = mask.apply(failure.as_ref()?).into();
        Some(described)
    };
    let failures = Vec::from_iter(outcomes.iter().filter_map(failure));
    Ok(json!({"diagnostics": diagnostics, "passed": outcomes.len() - failures.len(), "failures": failures}))
}

fn changes(base: &Compilation, edited: &Compilation) -> Result<Value> {
    anyhow::ensure!(base.policy.is_some(), "the rules had errors at the start");
    let report = diff::compare(base, edited)?;
    let changes = report.changes.iter().map(|placed| {
        let mut change = json!(placed.change);
        if !placed.change.is_removed && placed.at.file == FILE_NAME {
            change["span"] = json!(placed.at.span);
        }
        change
    });
    Ok(json!({"changes": Vec::from_iter(changes), "notes": report.notes}))
}
