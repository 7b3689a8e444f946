//! Judges an event by an organisation's policy and by a local one, so that the second can only add to the first.
//!
//! Each judges the event as it came, with its own lists, declarations and exceptions. The stricter action wins.

use std::collections::BTreeMap;

use super::{Decision, Explanation, World};
use crate::{Action, Body, Context, Event, Facts, Inbound, Need, Policy, PolicyLayer, Verdict};

/// Starts the names of the local layer's labels. A label can vouch for an address, so the organisation reads none of them.
const LOCAL: &str = "Local/";

impl Policy {
    pub(super) fn decide_under<'p>(
        &'p self,
        organisation: &'p Self,
        event: &Event,
        context: &Context,
        world: &mut dyn World,
    ) -> Decision<'p> {
        let above = self.context_above(context);
        let mut by_organisation = |event: &Event| {
            organisation.decide_alone(
                event,
                &above,
                &[],
                &mut seen_by(PolicyLayer::Organisation, false, world),
            )
        };
        let mut decision = by_organisation(event).of_layer(PolicyLayer::Organisation);
        if !self.has_local_layer(context) {
            return decision;
        }
        let is_blocked = decision.verdict.action == Action::Block;
        let mut local = self
            .decide_alone(event, context, &decision.cuts, &mut seen_by(PolicyLayer::Local, is_blocked, world))
            .of_layer(PolicyLayer::Local);
        local.marks.iter_mut().for_each(|mark| mark.label.name.insert_str(0, LOCAL));
        decision.questions.extend(local.questions.drain(..).filter(|_| !is_blocked));

        let (verdict, mut content) =
            (&mut decision.verdict, (local.verdict.text.take(), local.verdict.result.take()));
        // The local text has the cuts of both layers, and still lacks the organisation's cleaning.
        if content != (None, None) {
            if is_changed(verdict) && (&content.0, &content.1) != (&verdict.text, &verdict.result) {
                let mut world = seen_by(PolicyLayer::Organisation, true, world);
                let again =
                    organisation.decide_alone(&handed_on(event, &content), &above, &[], &mut world).verdict;
                content = if is_changed(&again) { (again.text, again.result) } else { content };
            }
            (verdict.text, verdict.result) = content;
        }
        verdict.stats.append(&mut local.verdict.stats);
        verdict.local_policy = self.above().map(|_| self.digest().to_owned());
        // What both layers find is the organisation's finding.
        let known =
            BTreeMap::from_iter(verdict.findings.iter().map(|it| ((&it.rule, &it.field, it.span), it)));
        local.verdict.findings.retain(|new| {
            let same = known.get(&(&new.rule, &new.field, new.span));
            same.is_none_or(|old| (!old.shadow, old.action) < (!new.shadow, new.action))
        });
        decision.wrapping(local)
    }

    pub(super) fn explain_under(
        &self,
        organisation: &Self,
        (event, context, asked): (&Event, &Context, &[String]),
        world: &mut dyn World,
    ) -> Explanation {
        let above = self.context_above(context);
        let first = organisation.explain_alone(
            event,
            &above,
            asked,
            &mut seen_by(PolicyLayer::Organisation, false, world),
        );
        if !self.has_local_layer(context) {
            return first;
        }
        let mut all =
            self.explain_alone(event, context, asked, &mut seen_by(PolicyLayer::Local, false, world));
        all.rules.splice(..0, first.rules);
        all.rules.sort_by(|a, b| (&a.rule, a.silent.is_some()).cmp(&(&b.rule, b.silent.is_some())));
        all.rules.dedup_by(|next, kept| next.rule == kept.rule);
        all
    }
}

/// The world as one layer may know it. If the event `is_settled`, no judge or name server hears of it.
fn seen_by(layer: PolicyLayer, is_settled: bool, world: &mut dyn World) -> impl World {
    move |mut needs: Vec<Need>, facts: &mut Facts| {
        needs.retain(|need| !is_settled || !matches!(need, Need::Judge(_) | Need::Host(_)));
        let has_labels = needs.iter().any(|need| matches!(need, Need::Labels(_)));
        world(needs, facts)?;
        if has_labels {
            facts.labels.retain(|label| layer == PolicyLayer::Local || !label.name.starts_with(LOCAL));
            facts
                .labels
                .iter_mut()
                .for_each(|label| label.name = label.name.trim_start_matches(LOCAL).to_owned());
            facts.labels.sort_by(|a, b| a.name.cmp(&b.name));
            facts.labels.dedup_by(|next, kept| next.name == kept.name);
        }
        Ok(())
    }
}

fn is_changed(verdict: &Verdict) -> bool {
    verdict.text.is_some() || verdict.result.is_some()
}

fn handed_on(event: &Event, (new_text, new_result): &(Option<String>, Option<crate::Json>)) -> Event {
    let mut event = event.clone();
    match &mut event.body {
        Body::Inbound(Inbound { text, result, .. }) => {
            (*text, *result) = (new_text.clone(), new_result.clone())
        }
        Body::Outbound { text, .. } | Body::File { text, .. } => *text = new_text.clone().unwrap_or_default(),
        _ => {}
    }
    event
}
