//! What happens after a verdict other than allow: the log, the agent's own notes, an alert, and word to the owner.

mod incidents;
mod log;
mod notify;
mod record;

use std::path::PathBuf;

use ravelin_engine::state::{Charge, Transaction};
use ravelin_engine::{Action, Effect, Event, Finding, Kind, Severity, Timestamp, Verdict};

pub use self::log::AuditLog;
use self::notify::Notifier;
pub use self::record::Record;
use crate::alerts::{Alert, AlertSource, enumerate};
use crate::judging::STATE_UNAVAILABLE;
use crate::{Guard, Settings};

/// How long a repeat of an incident is kept quiet, unless the settings say otherwise.
const QUIET_SECONDS: u32 = 600;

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
    pub(crate) fn report(&self, guard: &Guard, event: &Event, verdict: &mut Verdict) {
        if verdict.action == Action::Allow {
            return;
        }
        let (Settings { audit, incidents, notify, .. }, record) =
            (&self.settings, Record::new(event, verdict, guard.mask()));
        let log = AuditLog::new(&self.folder);
        let (rotated, logged) =
            if audit.enabled { (log.rotate(audit), log.append(&record)) } else { (Ok(()), Ok(())) };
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
            guard.state().alerts().queue(&self.alert(guard, &record)).map_err(std::io::Error::other)
        } else {
            Ok(())
        };
        let outcomes = [
            ("alert", "The alert was not raised", raised),
            ("log", "The audit log was not written", logged),
            ("log", "The audit log was not rotated", rotated),
            ("incidents", "The incident was not noted", noted),
            ("notify", "The notify command failed", sent),
            ("notify", "An earlier notify command failed", self.notifier.take_late_failure()),
        ];
        let failures = outcomes.into_iter().filter_map(|(name, what, outcome)| {
            Some(Finding::new(&format!("audit.{name}"), Effect::Note, format!("{what}: {}", outcome.err()?)))
        });
        verdict.add(failures);
    }

    /// A model reads the message, so it holds only the policy's words and none of the event's.
    fn alert(&self, guard: &Guard, Record { action, kind, severity, rules, .. }: &Record) -> Alert {
        let rules = enumerate(rules.iter().cloned());
        let message =
            format!("Ravelin: {action} on {kind}, by {rules} ({severity}). `ravelin log` has the details.");
        let log = AuditLog::new(&self.folder).path(0);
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
