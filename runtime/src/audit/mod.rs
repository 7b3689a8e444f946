//! What happens after a verdict: the log, the agent's own notes, an alert, and word to the owner.

mod asks;
mod attributes;
mod cursor;
mod incidents;
mod journal;
mod log;
mod notify;
mod place;
mod record;
mod recording;
mod shipping;

use std::cell::LazyCell;
use std::io;
use std::path::PathBuf;

use ravelin_engine::state::{Charge, Intent, Transaction};
use ravelin_engine::{Action, Effect, Event, Finding, Kind, Severity, Timestamp, Verdict};

pub use self::log::AuditLog;
use self::notify::Notifier;
use self::place::Place;
pub use self::record::{FindingStatus, Noted, Record};
pub use self::recording::{Recorded, Recording};
pub use self::shipping::Shipped;
use crate::alerts::{Alert, AlertSource, enumerate};
use crate::judging::STATE_UNAVAILABLE;
use crate::{Guard, Settings};

/// How long a repeat of an incident is kept quiet, unless the settings say otherwise.
const QUIET_SECONDS: u32 = 600;
/// The recordings share their size among this many files.
const RECORDING_FILES: u8 = 10;

/// The name of the note that a failure gives, its words, and how the step went.
type Outcome = (&'static str, &'static str, io::Result<()>);

#[derive(Debug)]
pub(crate) struct Audit {
    pub settings: Settings,
    pub folder: PathBuf,
    notifier: Notifier,
}

impl Audit {
    pub(crate) fn new(settings: Settings, folder: PathBuf) -> Self {
        Self { settings, folder, notifier: Notifier::default() }
    }

    /// What cannot be done becomes a note in the verdict, whose action stands.
    pub(crate) fn report(&self, guard: &Guard, event: &Event, verdict: &mut Verdict, intent: Intent) {
        let (audit, log, place) =
            (&self.settings.audit, AuditLog::new(&self.folder), LazyCell::new(|| Place::of(event)));
        let mut outcomes = Vec::new();
        if audit.enabled && audit.record && intent != Intent::Check {
            let rotated =
                log.recordings.rotate(audit.record_bytes / u64::from(RECORDING_FILES), RECORDING_FILES);
            let recording = Recording::new(event, verdict, &place, guard.mask());
            let recorded = recording.map_or(Ok(()), |recording| log.recordings.append(&recording));
            outcomes.push(("record", "The event was not recorded", recorded.and(rotated)));
        }
        let has_store = audit.enabled && !is_store_down(verdict);
        let approval = has_store.then(|| asks::approved_by(guard, event, verdict)).flatten();
        // A call that comes again with its approval is no new question.
        let is_repeat = approval.is_some() && event.kind() == Kind::ToolCall;
        let is_notable = !is_repeat && !record::notable(verdict).is_empty();
        let record = is_notable.then(|| Record::new(event, verdict, &place, guard.mask()));
        for record in approval.iter().chain(&record).filter(|_| audit.enabled) {
            let rotated = log.records.rotate(audit.max_bytes, audit.files);
            outcomes.push(("log", "The audit log was not written", log.records.append(record)));
            outcomes.push(("log", "The audit log was not rotated", rotated));
        }
        if let Some(mut record) = record.filter(|_| verdict.action > Action::Allow) {
            if has_store && record.approved.is_some() {
                asks::remember(guard, event, verdict, &record);
            }
            record.rules =
                verdict.findings.iter().filter(|it| it.flags()).map(|it| it.rule.clone()).collect();
            outcomes.extend(self.tell(guard, event, verdict, record));
        }
        verdict.add(outcomes.into_iter().filter_map(|(name, what, outcome)| {
            Some(Finding::new(&format!("audit.{name}"), Effect::Note, format!("{what}: {}", outcome.err()?)))
        }));
    }

    /// Tells the agent and its owner of a verdict other than allow.
    fn tell(&self, guard: &Guard, event: &Event, verdict: &Verdict, record: Record) -> [Outcome; 4] {
        let Settings { incidents, notify, .. } = &self.settings;
        let is_news = |channel, quiet| is_store_down(verdict) || is_news(guard, channel, &record, quiet);
        let (mut noted, mut sent) = (Ok(()), Ok(()));
        if let Some(incidents) = incidents.as_ref().filter(|_| record.severity >= Severity::High) {
            noted = if is_news("incident", QUIET_SECONDS) {
                incidents::append(&incidents.workspace, &record)
            } else {
                Ok(())
            };
        }
        if let Some(notify) = notify.as_ref().filter(|_| is_serious(guard, event, verdict)) {
            let quiet = notify.quiet_seconds.unwrap_or(QUIET_SECONDS);
            sent =
                if is_news("notice", quiet) { self.notifier.run(&notify.command, &record) } else { Ok(()) };
        }
        let raised = if is_serious(guard, event, verdict) && !is_store_down(verdict) {
            guard.state().alerts().queue(&self.alert(guard, &record)).map_err(io::Error::other)
        } else {
            Ok(())
        };
        [
            ("alert", "The alert was not raised", raised),
            ("incidents", "The incident was not noted", noted),
            ("notify", "The notify command failed", sent),
            ("notify", "An earlier notify command failed", self.notifier.take_late_failure()),
        ]
    }

    /// A model reads the message, so it holds only the policy's words and none of the event's.
    fn alert(&self, guard: &Guard, Record { action, kind, severity, rules, .. }: &Record) -> Alert {
        let rules = enumerate(rules.iter().cloned());
        let message =
            format!("Ravelin: {action} on {kind}, by {rules} ({severity}). `ravelin log` has the details.");
        let log = AuditLog::new(&self.folder).records.path(0);
        Alert::new(AlertSource::Incident, &log, *severity, message, guard.mask())
    }
}

/// Whether the store failed for this verdict. Using it again would only make the verdict wait again.
pub(crate) fn is_store_down(verdict: &Verdict) -> bool {
    verdict.findings.iter().any(|finding| finding.rule == STATE_UNAVAILABLE)
}

/// Whether the event was stopped with a severity of high or above, or crossed a limit on money.
pub(crate) fn is_serious(guard: &Guard, event: &Event, verdict: &Verdict) -> bool {
    let is_spend = |finding: &Finding| {
        event.kind() == Kind::ModelCall
            && guard
                .policy()
                .rule_named(&finding.rule)
                .and_then(|rule| rule.limit())
                .is_some_and(|limit| limit.is_money())
    };
    let mut findings = verdict.findings.iter().filter(|finding| !finding.shadow);
    findings.any(|finding| {
        (finding.action >= Effect::Ask && finding.severity >= Severity::High) || is_spend(finding)
    })
}

/// Whether no process has reported the like lately. If the state cannot say, the owner had better hear twice.
fn is_news(guard: &Guard, channel: &str, record: &Record, quiet_seconds: u32) -> bool {
    let likeness =
        ravelin_engine::state::session_key(&format!("{:?}", (&record.agent, record.action, &record.rules)));
    let mut transaction = Transaction::default();
    let window = Some(1000 * u64::from(quiet_seconds));
    transaction.charges.push(Charge {
        counter: format!("{channel}/{likeness}"),
        amount: 1,
        window,
        ceiling: Some(1),
    });
    let readings = || guard.state().store().apply(&transaction, Timestamp::now().as_millisecond());
    quiet_seconds == 0 || readings().ok().flatten().is_none_or(|readings| transaction.is_admitted(&readings))
}
