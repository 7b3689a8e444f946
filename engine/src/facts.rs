//! What the engine needs to know about the outside world, which it never looks at itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::policy::field::EventField;
use crate::state::Label;

/// The machine on which tool calls would run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Machine {
    /// What `~` stands for.
    pub home: String,
    /// The working folder of an event that has no `cwd`.
    pub folder: String,
    /// The guard's own files and folders.
    pub guarded: Vec<String>,
}

/// The machine of a policy's examples, which must give the same result everywhere.
impl Default for Machine {
    fn default() -> Self {
        Self { home: "/home/user".to_owned(), folder: "/home/user/project".to_owned(), guarded: Vec::new() }
    }
}

/// A question whose answer could change a verdict.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Need {
    /// Where this absolute path leads once links are followed. It need not exist.
    Path(String),
    /// What is in this folder.
    Folder(String),
    /// The addresses of this host name.
    Host(String),
    /// What is in the script at this absolute path.
    Script(String),
    /// The git repository that this absolute path is in.
    Repository(String),
    /// The current context in these Kubernetes settings, or else in the usual ones.
    KubeContext(Vec<String>),
    /// The labels of the session with this [key](crate::state::session_key).
    Labels(String),
    /// Whether a judge says yes to this.
    Judge(Question),
}

/// What a `judge` condition asks about an event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Question {
    /// The id of the rule that asks.
    pub rule: String,
    /// What to look for, in plain words.
    pub policy: String,
    /// Whether that rule is in shadow here.
    pub shadow: bool,
}

/// A local file that a command would run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    /// `None` if it is over [`SCRIPT_BYTES`](crate::limits::SCRIPT_BYTES).
    pub text: Option<String>,
    /// What it held before this run, if that is known.
    pub baseline: Option<String>,
}

/// A git repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// Its top folder.
    pub root: String,
    /// Its remote `origin` as a host and a path, such as `github.com/acme/shop`.
    pub origin: Option<String>,
    /// The branch that is checked out.
    pub branch: Option<String>,
}

/// Answers to [`Need`]s. Without one, the text is judged as it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    /// Where each path leads, if that is elsewhere.
    pub paths: BTreeMap<String, String>,
    /// The names in each folder and, for the links among them, where they lead.
    pub folders: BTreeMap<String, Vec<(String, Option<String>)>>,
    /// The addresses of each host name.
    pub hosts: BTreeMap<String, Vec<IpAddr>>,
    /// The scripts that are there, by path.
    pub scripts: BTreeMap<String, Script>,
    /// The repository of each path that is in one.
    pub repositories: BTreeMap<String, Repository>,
    /// The current context in each list of files.
    pub kube_contexts: BTreeMap<Vec<String>, String>,
    /// What an example says of those.
    pub(crate) supposed: BTreeMap<EventField, String>,
    /// The labels of the event's session, in order of name.
    pub labels: Vec<Label>,
    /// Whether there is a judge to ask.
    pub has_judge: bool,
    /// The questions to which it said yes.
    pub upheld: BTreeSet<Question>,
    /// Whether it says yes to every question, as an example may suppose.
    pub(crate) upholds_all: bool,
}

impl Facts {
    /// Nothing is known, and a judge says no to everything.
    pub(crate) fn alone() -> Self {
        Self { has_judge: true, ..Self::default() }
    }

    pub(crate) fn real_path(&self, path: &str) -> Option<&str> {
        self.paths.get(path).map(String::as_str)
    }

    pub(crate) fn entries(&self, folder: &str) -> &[(String, Option<String>)] {
        self.folders.get(folder).map_or(&[], Vec::as_slice)
    }
}
