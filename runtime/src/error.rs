//! Why a policy could not be put in force, or its state not used.

use std::error::Error as _;
use std::io;
use std::path::PathBuf;

use ravelin_engine::Compilation;
use ravelin_engine::limits::Refusal;

/// Why a policy could not be put in force, or its state not used. Nothing is judged after one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder of the policy could not be read.
    #[error("cannot read {}", path.display())]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The policy's folder holds no rule file, which would allow everything.
    #[error("there is no .rvl file in {}", .0.display())]
    NoRuleFiles(PathBuf),
    /// The rule files have errors, which the compilation lists.
    #[error("the policy has errors")]
    Invalid(Box<Compilation>),
    /// The policy declares no profile of this name.
    #[error("the policy has no profile `{name}`; it has: {}", if known.is_empty() { "none".to_owned() } else { known.join(", ") })]
    UnknownProfile {
        /// The name asked for.
        name: String,
        /// The names declared.
        known: Vec<String>,
    },
    /// The locked copy of the standard packs is not what its manifest says.
    #[error("the lock {} cannot be used: {problem}; restore it, or run `ravelin lock --update`", path.display())]
    Lock {
        /// Its folder.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// A folder of Ravelin's own could not be written.
    #[error("cannot write to {}", path.display())]
    Write {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The organisation's policy is installed, and cannot be used.
    #[error("the organisation's policy in {} is damaged: {problem}; an administrator must run `ravelin bundle install`", path.display())]
    Organisation {
        /// Its folder.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// A bundle could not be built or installed, for this reason.
    #[error("the bundle was refused: {0}")]
    Bundle(String),
    /// Some of the audit log did not reach the collector.
    #[error("the log was not shipped in full")]
    Shipping(#[source] io::Error),
    /// The `[judge]` table of the settings is incomplete or wrong.
    #[error("the judge cannot be used: {0}")]
    Judge(&'static str),
    /// The `[telemetry]` table of the settings, or a variable that overrides it, is wrong.
    #[error("telemetry cannot be started: {0}")]
    Telemetry(String),
    /// The rule with this id is in force, and cannot fire without a judge.
    #[error(
        "the rule {0} needs a judge, and none is configured; add a [judge] table to the settings (--config), or turn the rule off"
    )]
    NoJudge(String),
    /// The store of counters and labels could not be used.
    #[error(transparent)]
    State(#[from] crate::StateError),
    /// The policy lacks a list that tells a scanner what to read.
    #[error("the policy has no list `{0}`, so nothing can be scanned; add `import std.{pack}`", pack = .0.split('.').next().unwrap_or_default())]
    NoList(&'static str),
    /// The policy cannot say what a scanner should do.
    #[error("nothing was scanned: {0}")]
    Unjudged(String),
    /// A file cannot become a baseline.
    #[error("cannot accept {}: {problem}", path.display())]
    Accept {
        /// The file.
        path: PathBuf,
        /// Why not.
        problem: String,
    },
    /// The reservation is unknown.
    #[error("there is no such reservation: it was settled or reset, or is more than a day old")]
    NoReservation,
    /// The usage to settle a reservation with is absurd.
    #[error(transparent)]
    Usage(Refusal),
    /// The built-in packs could not be opened.
    #[error(transparent)]
    BuiltIn(#[from] Refusal),
}

impl Error {
    /// The message, followed by that of each cause.
    pub fn with_causes(&self) -> String {
        let causes = std::iter::successors(self.source(), |&cause| cause.source());
        causes.fold(self.to_string(), |text, cause| format!("{text}: {cause}"))
    }
}
