//! Judges many events on all cores, with the verdicts that judging them in turn would give.

use ravelin_engine::limits::Refusal;
use ravelin_engine::state::Intent;
use ravelin_engine::{Event, Need, Verdict};

use crate::world::World;
use crate::{Guard, workers};

impl Guard {
    /// As [`judge`](Self::judge) on each event in turn. The rules run on all cores, and the counting then in order.
    pub fn judge_all<'e>(&self, events: impl IntoIterator<Item = &'e Event>) -> Vec<Verdict> {
        // A judge is paid for each question, and a span has to enclose all the work for its event.
        if self.has_judge() || self.telemetry().is_on() {
            return events.into_iter().map(|event| self.judge(event)).collect();
        }
        let situated: Vec<_> = events.into_iter().map(|event| self.situate(event)).collect();
        let decisions = workers::map(&situated, |(event, context)| {
            let (mut world, mut waits) = (World::new(self, event, self.clock(context)), false);
            let decision = self.policy().decide(event, context, |needs, facts| {
                // An earlier event may yet set a label, so this one is given up here and judged in its turn.
                waits |= needs.iter().any(|need| matches!(need, Need::Labels(_)));
                if waits { Err(Refusal::MatchingBudget) } else { world.answer(needs, facts) }
            });
            (!waits).then_some(decision)
        });
        let verdicts = situated.iter().zip(decisions).map(|((event, context), decision)| match decision {
            Some(decision) => self
                .count(event, context, (decision, None), Intent::Reserve, None)
                .unwrap_or_else(|failure| failure.verdict),
            None => self.judge(event),
        });
        verdicts.collect()
    }
}
