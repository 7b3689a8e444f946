//! The playground's child: compiles rules and judges an event with the pure engine, in bounded time and memory.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, process, thread};

use anyhow::Result;
use ravelin_engine::{Compilation, Context, Source, Timestamp};
#[cfg(unix)]
use ravelin_hosts::serve::playground::MEMORY_BYTES;
use ravelin_hosts::serve::playground::Trial;
#[cfg(unix)]
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

use crate::Status;
use crate::commands::print;
use crate::render::Diagnostics;

const FILE_NAME: &str = "playground.rvl";

/// The last rules, kept so that a change to the text alone compiles nothing.
struct Draft {
    rules: String,
    compilation: Compilation,
    diagnostics: Vec<Value>,
}

pub(crate) fn work(timeout: Duration) -> Result<Status> {
    #[cfg(unix)]
    for (resource, most) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        // It fails where a lower limit is already in force.
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
    }
    let mut last: Option<Draft> = None;
    for line in io::stdin().lines() {
        let Trial { rules, event } = serde_json::from_str(&line?)?;
        let (_working, done) = mpsc::channel::<()>();
        thread::Builder::new().spawn(move || {
            if done.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                process::exit(Status::Failed as i32);
            }
        })?;
        let draft = last.take().filter(|draft| draft.rules == rules).unwrap_or_else(|| Draft::new(rules));
        let context = Context::at(Timestamp::now());
        let verdict = draft.compilation.policy.as_ref().map(|policy| policy.judge(&event, &context));
        print(format!("{}\n", json!({"diagnostics": draft.diagnostics, "verdict": verdict})))?;
        last = Some(draft);
    }
    Ok(Status::Proceed)
}

impl Draft {
    fn new(rules: String) -> Self {
        let own = vec![Source::new(FILE_NAME, rules.clone())];
        let compilation = ravelin_engine::compile(own, &ravelin_rules::sources(), Timestamp::now());
        let describer = Diagnostics::new(&compilation);
        let diagnostics =
            compilation.diagnostics.iter().map(|fault| json!(describer.describe(fault))).collect();
        Self { rules, compilation, diagnostics }
    }
}
