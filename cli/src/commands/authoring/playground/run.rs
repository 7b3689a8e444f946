//! Judges the playground's events in order, as one session on the made-up machine of the examples.

use ravelin_engine::state::{Intent, Ledger, Transaction, session_key};
use ravelin_engine::{Context, Event, Policy, Timestamp};
use ravelin_runtime::Line;
use serde_json::{Value, json};

const SESSION: &str = "playground";

/// An account of each event: its verdict, how it was read, and the state that it left.
pub(super) fn steps(policy: &Policy, events: &[String]) -> Vec<Value> {
    let mut run = Run { policy, context: Context::at(Timestamp::now()), ledger: Ledger::default() };
    let step = |json: &String| match Line::parse(json.as_bytes()) {
        Line::Event(event) => run.step(*event),
        Line::Refused { refusal, .. } => json!({"error": refusal.to_string()}),
        Line::Invalid { problem, .. } => json!({"error": problem}),
    };
    events.iter().map(step).collect()
}

struct Run<'p> {
    policy: &'p Policy,
    context: Context,
    ledger: Ledger,
}

impl Run<'_> {
    fn step(&mut self, mut event: Event) -> Value {
        let session = session_key(event.session.get_or_insert_with(|| SESSION.to_owned()));
        self.context.now = event.time.unwrap_or(self.context.now);
        let (Self { policy, context, .. }, now) = (&*self, self.context.now.as_millisecond());
        let explanation = policy.explain(&event, context, &[], self.ledger.world(now));
        let decision = policy.decide(&event, context, self.ledger.world(now));
        let mut in_force = policy.rules_under(explanation.profiles.first().map(String::as_str));
        let is_judged = in_force.any(|(rule, effect)| effect.is_some() && rule.judges(&event));
        let unasked = decision.questions.iter().map(|it| json!({"rule": it.rule, "policy": it.policy}));
        let unasked = Vec::from_iter(unasked);

        let transaction = decision.transaction(Intent::Reserve);
        let verdict = decision.conclude(&self.ledger.apply(&transaction, now).unwrap_or_default());
        json!({
            "kind": event.kind(),
            "verdict": verdict,
            "is_judged": is_judged,
            "parts": explanation.parts,
            "unasked": unasked,
            "labels": self.ledger.labels(&session, now),
            "limits": self.limits(&transaction, now),
        })
    }

    /// Where each limit that the event counts towards now stands.
    fn limits(&self, transaction: &Transaction, now: i64) -> Vec<Value> {
        let totals = self.ledger.totals(now);
        let limits = self.policy.rules().iter().filter_map(|rule| Some((&rule.id, rule.limit()?)));
        let standing = limits.filter_map(|(id, limit)| {
            let charge = transaction.charges.iter().find(|it| it.counter.starts_with(&limit.counters))?;
            let total = totals.get(&charge.counter).copied().unwrap_or(0);
            Some(json!({"rule": id, "total": limit.show(total), "highest": limit.show(limit.highest())}))
        });
        standing.collect()
    }
}
