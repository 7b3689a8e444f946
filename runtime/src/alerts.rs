//! Keeps alerts for the agent and its owner in the store until they are delivered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use ravelin_engine::{Event, Severity, Timestamp, Verdict};
use serde::{Deserialize, Serialize};

use crate::audit::{is_serious, is_store_down};
use crate::records::{Namespace, key_of};
use crate::{Guard, Mask, State, StateError, links};

/// One answer holds at most this many persistent alerts, and as many transient ones.
const MOST_ALERTS: usize = 100;
const LONGEST_MESSAGE: usize = 1024;
const MOST_RULES_NAMED: usize = 3;
/// All transient alerts are one record, so that the bound and a drain are each one atomic step.
const QUEUE: &str = "transient";

/// Something that went wrong, in words that a model may read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// What raised it.
    pub source: AlertSource,
    /// The path concerned. An attacker may have chosen it, so it is not for a model.
    pub subject: String,
    /// Made only of Ravelin's and the policy's words.
    pub message: String,
    /// Whether it stays after it has been delivered.
    pub persistent: bool,
    /// The highest among its rules.
    pub severity: Severity,
    /// What the message calls the subject.
    pub id: String,
    /// When it was first raised.
    pub time: Timestamp,
}

/// What raises alerts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum AlertSource {
    /// The scanner of identity files.
    Files,
    /// The scanner of skills.
    Skills,
    /// A serious verdict.
    Incident,
    /// The program that embeds Ravelin.
    Host,
}

impl Alert {
    pub(crate) fn new(
        source: AlertSource,
        path: &Path,
        severity: Severity,
        message: String,
        mask: Mask,
    ) -> Self {
        Self {
            source,
            subject: mask.apply(&links::text(path)),
            message,
            persistent: source == AlertSource::Skills,
            severity,
            id: Self::id_of(path),
            time: Timestamp::now(),
        }
    }

    pub(crate) fn id_of(path: &Path) -> String {
        key_of(path).chars().take(12).collect()
    }

    fn repeats(&self, other: &Self) -> bool {
        (&self.id, &self.message) == (&other.id, &other.message)
    }

    fn is_about_file(&self, id: &str) -> bool {
        self.source == AlertSource::Files && self.id == id
    }

    /// A subject that was masked, or is not text, cannot be looked up.
    fn is_gone(&self) -> bool {
        let path = Path::new(&self.subject).components().collect::<std::path::PathBuf>();
        Self::id_of(&path) == self.id
            && path.metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }
}

/// Lists the first few distinct causes, and says how many more there are.
pub(crate) fn enumerate(causes: impl Iterator<Item = String>) -> String {
    let mut seen = BTreeSet::new();
    let mut causes: Vec<_> = causes.filter(|cause| seen.insert(cause.clone())).collect();
    let more = causes.drain(MOST_RULES_NAMED.min(causes.len())..).count();
    causes.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// The alerts of this machine.
#[derive(Clone, Copy, Debug)]
pub struct Alerts<'s> {
    state: &'s State,
    guard: Option<&'s Guard>,
}

impl State {
    /// The alerts in this state, for a caller that has no guard.
    pub fn alerts(&self) -> Alerts<'_> {
        Alerts { state: self, guard: None }
    }
}

impl<'s> Alerts<'s> {
    /// The alerts in a guard's state. Its policy masks the new ones, and its telemetry counts the drained ones.
    pub fn new(guard: &'s Guard) -> Self {
        Self { state: guard.state(), guard: Some(guard) }
    }

    /// Queues a transient alert, unless the same is waiting. A model will read `message` as Ravelin's own words, so it
    /// must hold nothing that an attacker wrote. It is masked, and cut at 1 KiB.
    pub fn raise(self, subject: &Path, severity: Severity, message: &str) -> Result<(), StateError> {
        let mask = self.guard.map(Guard::mask).unwrap_or_default();
        self.queue(&Alert::new(
            AlertSource::Host,
            subject,
            severity,
            mask.shortened(message, LONGEST_MESSAGE),
            mask,
        ))
    }

    /// Whether a caller may [raise](Self::raise) an alert about a verdict. It may not if the audit raises one for such
    /// a verdict, or if the store has just failed.
    pub fn is_left_to_caller(self, event: &Event, verdict: &Verdict) -> bool {
        !self.guard.is_some_and(|guard| is_serious(guard, event, verdict)) && !is_store_down(verdict)
    }

    /// Every alert: the persistent ones, the most severe first, and then the transient ones, the oldest first.
    pub fn pending(self) -> Result<Vec<Alert>, StateError> {
        let mut alerts = self.persistent()?;
        alerts.extend(self.change_queue(|queue| queue.clone())?);
        Ok(alerts)
    }

    /// As [`pending`](Self::pending), and no other caller will get the transient ones.
    pub fn drain(self) -> Result<Vec<Alert>, StateError> {
        let mut alerts = self.persistent()?;
        alerts.extend(self.change_queue(std::mem::take)?);
        self.guard.inspect(|guard| guard.telemetry().injected(&alerts));
        Ok(alerts)
    }

    /// Queues an alert, unless the same is waiting. In a full queue, the oldest of the least severe gives way.
    pub(crate) fn queue(self, alert: &Alert) -> Result<(), StateError> {
        self.change_queue(|queue| {
            if queue.iter().any(|waiting| waiting.repeats(alert)) {
                return;
            }
            // A file has one state, and an older alert about it is out of date.
            queue.retain(|waiting| alert.source != AlertSource::Files || !waiting.is_about_file(&alert.id));
            queue.push(alert.clone());
            if queue.len() > MOST_ALERTS
                && let Some((least, _)) = queue.iter().enumerate().min_by_key(|(_, alert)| alert.severity)
            {
                queue.remove(least);
            }
        })
    }

    /// Takes back the alert about an identity file.
    pub(crate) fn withdraw(self, path: &Path) -> Result<(), StateError> {
        let id = Alert::id_of(path);
        self.change_queue(|queue| queue.retain(|alert| !alert.is_about_file(&id)))
    }

    /// Sets or clears the persistent alert of each scanned skill, by id, and clears the alerts of removed skills.
    pub(crate) fn flag(
        self,
        scanned: &BTreeMap<String, Option<Alert>>,
        is_removed: impl Fn(&Path) -> bool,
    ) -> Result<(), StateError> {
        let namespace = self.flags();
        let standing = namespace.all::<Alert>()?;
        let is_over = |alert: &&Alert| match scanned.get(&alert.id) {
            Some(now) => now.is_none(),
            None => is_removed(alert.subject.as_ref()) || alert.is_gone(),
        };
        let is_new = |alert: &&Alert| standing.get(&alert.id).is_none_or(|old| !old.repeats(alert));
        let cleared = standing.values().filter(is_over).map(|alert| namespace.delete(&alert.id));
        let raised = scanned.values().flatten().filter(is_new).map(|alert| namespace.put(&alert.id, alert));
        namespace.commit(&Vec::from_iter(cleared.chain(raised)))
    }

    /// There is one persistent alert for each flagged skill. If there are too many, the last one counts the rest.
    fn persistent(self) -> Result<Vec<Alert>, StateError> {
        let mut alerts =
            Vec::from_iter(self.flags().all::<Alert>()?.into_values().filter(|alert| !alert.is_gone()));
        alerts.sort_by_cached_key(|alert| (Reverse(alert.severity), alert.subject.clone()));
        let more = alerts.len().saturating_sub(MOST_ALERTS);
        alerts.truncate(MOST_ALERTS);
        if let Some(last) = alerts.last_mut().filter(|_| more > 0) {
            last.message += &format!(" Further flagged skills: {more}. `ravelin scan skills` lists them.");
        }
        Ok(alerts)
    }

    fn flags(self) -> Namespace<'s> {
        Namespace::new(self.state, "flagged")
    }

    fn change_queue<R>(self, mut change: impl FnMut(&mut Vec<Alert>) -> R) -> Result<R, StateError> {
        Namespace::new(self.state, "alerts").update(QUEUE, |stored: &mut Option<Vec<Alert>>| {
            let mut queue = stored.take().unwrap_or_default();
            let outcome = change(&mut queue);
            *stored = Some(queue).filter(|queue| !queue.is_empty());
            outcome
        })
    }
}
