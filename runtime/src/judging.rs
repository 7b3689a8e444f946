//! Takes one event through the engine: answers its needs, applies its transaction, and reports the verdict.

use ravelin_engine::limits::{self, Refusal};
use ravelin_engine::state::{Decision, Intent};
use ravelin_engine::{Action, Case, Context, Effect, Event, Facts, Finding, Need, Timestamp, Verdict};

use crate::links::{self, Links};
use crate::{Guard, StateError};

/// The state could not be used. The verdict says so.
pub(crate) struct Failure {
    pub verdict: Verdict,
    pub error: StateError,
}

impl Guard {
    /// With a `reservation`, a model call is kept under that id.
    pub(crate) fn govern(
        &self,
        event: &Event,
        intent: Intent,
        reservation: Option<&str>,
    ) -> Result<Verdict, Box<Failure>> {
        self.ask(event, |policy, event, context| {
            let case = policy.open(event, context);
            let (decision, _, unread) = self.investigate(&case, event, context);
            let mut transaction = decision.transaction(intent);
            if intent == Intent::Record
                || (intent == Intent::Reserve && decision.verdict.action < Action::Block)
            {
                self.add_use(event, &mut transaction, reservation);
            }
            let readings = match unread {
                Some(error) => Err(error),
                None if transaction.is_empty() => Ok(None),
                None => self.state().store().apply(&transaction, self.clock(context)),
            };
            let mut verdict =
                decision.conclude(readings.as_ref().ok().and_then(Option::as_deref).unwrap_or_default());
            verdict.add(readings.as_ref().err().map(unavailable));
            self.report(event, &mut verdict);
            match readings {
                Ok(_) => Ok(verdict),
                Err(error) => Err(Box::new(Failure { verdict, error })),
            }
        })
    }

    /// Only state in memory follows an event's own time.
    fn clock(&self, context: &Context) -> i64 {
        if self.state().is_in_memory() { context.now } else { Timestamp::now() }.as_millisecond()
    }

    /// Answers the engine's needs. It gives the decision, the facts that it rests on, and why any labels were not read.
    pub(crate) fn investigate<'a>(
        &self,
        case: &Case<'a>,
        event: &Event,
        context: &Context,
    ) -> (Decision<'a>, Facts, Option<StateError>) {
        let (mut facts, mut hosts, mut links, mut unread) =
            (Facts::default(), Vec::new(), Links::default(), None);
        for need in case.needs() {
            match need {
                Need::Path(path)
                    if let real = links::text(&links.follow(path.as_ref()))
                        && real != path =>
                {
                    facts.paths.insert(path, real);
                }
                Need::Folder(folder) => {
                    drop(facts.folders.insert(folder.clone(), links.entries(folder.as_ref())))
                }
                Need::Host(host) => hosts.push(host),
                Need::Labels(session) => match self.state().store().labels(&session, self.clock(context)) {
                    Ok(labels) => facts.labels = labels,
                    Err(error) => unread = Some(error),
                },
                _ => {}
            }
        }
        let mut decision = case.decide(&facts);
        // A lookup tells the name to its owner, so a name that holds a secret must be stopped before one.
        match self.resolver().filter(|_| !hosts.is_empty() && decision.verdict.action < Action::Block) {
            Some(_) if hosts.len() > limits::HOST_NAMES => {
                decision.verdict = self.policy().refuse(event.id.clone(), Refusal::HostNames)
            }
            Some(resolver) => {
                hosts.retain(|host| self.mask().spans(host).is_empty());
                facts.hosts =
                    hosts.into_iter().map(|host| (host.clone(), resolver.addresses(&host))).collect();
                decision = case.decide(&facts);
            }
            None => {}
        }
        (decision, facts, unread)
    }
}

/// A server that is down must not stop a whole fleet, so that warns. Any other fault blocks.
fn unavailable(error: &StateError) -> Finding {
    let action = if error.is_outage { Effect::Warn } else { Effect::Block };
    Finding::new("state.unavailable", action, format!("Limits and session labels were not checked: {error}"))
}
