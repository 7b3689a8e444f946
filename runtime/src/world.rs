//! Answers the engine's needs: links, folders, scripts, repositories, labels, addresses and the judge.

use std::collections::HashMap;

use ravelin_engine::limits::{self, Refusal};
use ravelin_engine::{Event, Facts, Need, Question};

use crate::judge::NoVerdict;
use crate::links::{self, Links};
use crate::surroundings::{self, local};
use crate::{Guard, StateError, git};

/// The outside world as one event meets it. It keeps what went wrong, for the verdict to report.
pub(crate) struct World<'g> {
    guard: &'g Guard,
    event: &'g Event,
    /// On the store's clock.
    now: i64,
    /// Why the session's labels could not be read.
    pub store_error: Option<StateError>,
    pub unanswered: Vec<(Question, NoVerdict)>,
}

impl<'g> World<'g> {
    pub(crate) fn new(guard: &'g Guard, event: &'g Event, now: i64) -> Self {
        Self { guard, event, now, store_error: None, unanswered: Vec::new() }
    }

    pub(crate) fn answer(&mut self, needs: Vec<Need>, facts: &mut Facts) -> Result<(), Refusal> {
        let (mut links, mut entries_left) = (Links::default(), limits::FOLDER_ENTRIES);
        let (mut hosts, mut questions, mut repositories) = (Vec::new(), Vec::new(), HashMap::new());
        for need in needs {
            match need {
                Need::Path(path) => {
                    let real = links::text(&links.follow(path.as_ref()));
                    facts.paths.extend((real != path).then_some((path, real)));
                }
                Need::Folder(folder) => {
                    let entries = links.entries(folder.as_ref(), &mut entries_left)?;
                    facts.folders.insert(folder, entries);
                }
                Need::Script(path) => {
                    // A link is followed, so that a new one cannot stand for a script that is committed.
                    let real = links.follow(local(&path));
                    facts.scripts.extend(surroundings::script(&real).map(|script| (path, script)));
                }
                Need::Repository(path) => {
                    let Some(root) = git::root(local(&path)) else { continue };
                    let known = repositories.entry(root.to_owned()).or_insert_with(|| git::repository(root));
                    facts.repositories.insert(path, known.clone());
                }
                Need::KubeContext(files) => {
                    facts.kube_contexts.extend(surroundings::kube_context(&files).map(|name| (files, name)));
                }
                Need::Labels(session) => match self.guard.state().store().labels(&session, self.now) {
                    Ok(labels) => facts.labels = labels,
                    Err(error) => self.store_error = Some(error),
                },
                Need::Host(host) => hosts.push(host),
                Need::Judge(question) => questions.push(question),
                _ => {}
            }
        }
        self.ask_judge(questions, facts);
        self.look_up(hosts, facts)
    }

    fn look_up(&self, hosts: Vec<String>, facts: &mut Facts) -> Result<(), Refusal> {
        let Some(resolver) = self.guard.resolver() else { return Ok(()) };
        if hosts.len() > limits::HOST_NAMES {
            return Err(Refusal::HostNames);
        }
        // A lookup tells the name to its owner, so a name that holds a secret is never looked up.
        let plain = hosts.into_iter().filter(|host| self.guard.mask().spans(host).is_empty());
        facts.hosts.extend(plain.map(|host| (host.clone(), resolver.addresses(&host))));
        Ok(())
    }

    fn ask_judge(&mut self, questions: Vec<Question>, facts: &mut Facts) {
        let Some(judge) = self.guard.configured_judge().filter(|_| !questions.is_empty()) else { return };
        let timeout = self.guard.policy().services(self.event).timeout;
        let answers = judge.answer(self.guard, self.event, &questions, timeout);
        for (question, answer) in questions.into_iter().zip(answers) {
            match answer {
                Ok(is_upheld) => facts.upheld.extend(is_upheld.then_some(question)),
                Err(why) => {
                    facts.upheld.extend(why.is_caused_by_text().then(|| question.clone()));
                    self.unanswered.push((question, why));
                }
            }
        }
    }
}
