//! Takes one event through the engine: answers its needs, applies its transaction, and reports the verdict.

use ravelin_engine::limits::{self, Refusal};
use ravelin_engine::state::{Decision, Intent};
use ravelin_engine::{
    Action, Case, Context, Effect, Event, Facts, Finding, Need, OnError, Services, Timestamp, Verdict,
};

use crate::links::{self, Links};
use crate::{Guard, StateError};

/// The finding for a question that the judge did not answer.
pub(crate) const JUDGE_UNAVAILABLE: &str = "judge.unavailable";
/// The finding for a store that could not be used.
pub(crate) const STATE_UNAVAILABLE: &str = "state.unavailable";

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
        self.telemetry().hook(event, || self.decide_and_count(event, intent, reservation))
    }

    fn decide_and_count(
        &self,
        event: &Event,
        intent: Intent,
        reservation: Option<&str>,
    ) -> Result<Verdict, Box<Failure>> {
        self.ask(event, |policy, event, context| {
            let case = policy.open(event, context);
            let (decision, _, unread) = self.investigate(&case, event, context);
            self.count(event, context, (decision, unread), intent, reservation)
        })
    }

    /// Applies a decision to the state, and reports its verdict. With it comes why any labels were not read.
    pub(crate) fn count(
        &self,
        event: &Event,
        context: &Context,
        (decision, unread): (Decision, Option<StateError>),
        intent: Intent,
        reservation: Option<&str>,
    ) -> Result<Verdict, Box<Failure>> {
        let mut transaction = decision.transaction(intent);
        if intent == Intent::Record || (intent == Intent::Reserve && decision.verdict.action < Action::Block)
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
        verdict.add(readings.as_ref().err().map(|error| unavailable(error, self.policy().services(event))));
        self.report(event, &mut verdict);
        match readings {
            Ok(_) => Ok(verdict),
            Err(error) => Err(Box::new(Failure { verdict, error })),
        }
    }

    /// The verdict of the rules alone. No limit is read or counted, no label set, and nothing logged.
    pub(crate) fn inspect(&self, event: &Event) -> Verdict {
        self.ask(event, |policy, event, context| {
            self.investigate(&policy.open(event, context), event, context).0.conclude(&[])
        })
    }

    /// The verdict of the patterns alone: no judge is asked, and no state is read or written. It is for cleaning the
    /// parts of a text that has been [judged](Self::judge) whole.
    pub fn preview(&self, event: &Event) -> Verdict {
        let mut facts = Facts::default();
        facts.has_judge = self.has_judge();
        self.ask(event, |policy, event, context| policy.open(event, context).decide(&facts).conclude(&[]))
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
        facts.has_judge = self.has_judge();
        let mut entries_left = limits::FOLDER_ENTRIES;
        for need in case.needs() {
            match need {
                Need::Path(path)
                    if let real = links::text(&links.follow(path.as_ref()))
                        && real != path =>
                {
                    facts.paths.insert(path, real);
                }
                Need::Folder(folder) => match links.entries(folder.as_ref(), &mut entries_left) {
                    Ok(entries) => drop(facts.folders.insert(folder, entries)),
                    Err(refusal) => {
                        return (self.policy().refuse(event.id.clone(), refusal).into(), facts, unread);
                    }
                },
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
        (self.consult(case, event, decision, &mut facts), facts, unread)
    }

    /// Asks the judge what `decision` leaves open, and decides again if it says yes to anything.
    fn consult<'a>(
        &self,
        case: &Case<'a>,
        event: &Event,
        mut decision: Decision<'a>,
        facts: &mut Facts,
    ) -> Decision<'a> {
        let is_open = !decision.questions.is_empty() && decision.verdict.action < Action::Block;
        let Some(judge) = self.configured_judge().filter(|_| is_open) else { return decision };
        let (services, mut failures) = (self.policy().services(event), Vec::new());
        let answers = judge.answer(self, event, &decision.questions, services.timeout);
        for (question, answer) in decision.questions.iter().cloned().zip(answers) {
            match answer {
                Ok(is_upheld) => facts.upheld.extend(is_upheld.then_some(question)),
                Err(why) => failures.push((question, why)),
            }
        }
        if !facts.upheld.is_empty() {
            decision = case.decide(facts);
        }
        // A question that the other answers have settled is not missed.
        failures.retain(|(question, _)| decision.questions.contains(question));
        decision.verdict.add(failures.into_iter().map(|(question, why)| {
            let message = format!("The judge did not decide {}: {why}", question.rule);
            let mut finding = Finding::new(JUDGE_UNAVAILABLE, on_outage(services), message);
            finding.shadow = self.policy().rule_named(&question.rule).is_some_and(|rule| rule.shadow);
            finding
        }));
        decision
    }
}

/// A service that is down must not stop a whole fleet, unless the policy asks for that.
fn on_outage(services: Services) -> Effect {
    if services.on_error == OnError::Closed && !services.is_report_only {
        Effect::Block
    } else {
        Effect::Warn
    }
}

/// Any fault but an outage blocks.
fn unavailable(error: &StateError, services: Services) -> Finding {
    let action = if error.is_outage { on_outage(services) } else { Effect::Block };
    Finding::new(STATE_UNAVAILABLE, action, format!("Limits and session labels were not checked: {error}"))
}
