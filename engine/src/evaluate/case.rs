//! One event on its way to a verdict: first what the engine needs to know, then the judgement.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::conditions::Evaluation;
use super::judgement::Judgement;
use super::{Context, Explanation};
use crate::call::paths::{Folders, tidy};
use crate::call::resolved::Resolved;
use crate::call::{self, Call};
use crate::limits::{self, Refusal};
use crate::matcher::Budget;
use crate::policy::hooks::NO_RULES;
use crate::state::{Decision, session_key};
use crate::{Body, Event, Facts, Finding, Need, Policy, Verdict};

/// An event that has been read, and waits for [`Facts`].
pub struct Case<'a> {
    policy: &'a Policy,
    event: &'a Event,
    context: &'a Context,
    /// None at a hook that is off or skipped.
    layers: Result<Vec<Layer<'a>>, Refusal>,
}

/// The event, or a call that it wraps.
struct Layer<'a> {
    event: Cow<'a, Event>,
    size: usize,
    call: Call,
    /// Where its `args` are in the event, and whether in a string of JSON.
    wrapped_in: Option<(String, bool)>,
}

impl Policy {
    /// Reads an event, so that a caller with access to the outside world can answer its [needs](Case::needs).
    pub fn open<'a>(&'a self, event: &'a Event, context: &'a Context) -> Case<'a> {
        let is_skipped = self.has_hooks()
            && matches!(self.profile(event, context), Ok(Some(profile)) if profile.name() == NO_RULES);
        let layers = if is_skipped { Ok(Vec::new()) } else { self.layers(event, context) };
        Case { policy: self, event, context, layers }
    }

    fn layers<'a>(&self, event: &'a Event, context: &Context) -> Result<Vec<Layer<'a>>, Refusal> {
        let (mut layers, mut next) = (Vec::new(), Some((Cow::Borrowed(event), None::<(String, bool)>)));
        while let Some((event, wrapped_in)) = next.take() {
            let (size, mut call) = (event.measure()?, Call::default());
            if layers.len() > limits::DECODING_DEPTH {
                return Err(Refusal::Wrapping);
            }
            if let Body::ToolCall { tool, args, cwd } = &event.body {
                let mut folders = Folders { home: tidy(&context.machine.home), project: String::new() };
                let cwd = cwd.as_deref().unwrap_or_default().replace('\\', "/");
                folders.project = tidy(&folders.join(&context.machine.folder, &cwd));
                let wrapped;
                (call, wrapped) = call::read(self, tool, args, folders, size)?;
                next = wrapped.map(|wrapped| {
                    let body = Body::ToolCall {
                        tool: wrapped.tool,
                        args: wrapped.args,
                        cwd: Some(call.folders.project.clone()),
                    };
                    let place = match &wrapped_in {
                        Some((outer, false)) => {
                            (wrapped.field.replacen("args", outer, 1), wrapped.is_encoded)
                        }
                        Some(encoded) => Clone::clone(encoded),
                        None => (wrapped.field.to_string(), wrapped.is_encoded),
                    };
                    (Cow::Owned(Event { body, ..Event::clone(&event) }), Some(place))
                });
            }
            layers.push(Layer { event, size, call, wrapped_in });
        }
        Ok(layers)
    }
}

impl<'a> Case<'a> {
    /// The questions whose answers could change the verdict.
    pub fn needs(&self) -> BTreeSet<Need> {
        let mut needs = BTreeSet::new();
        self.layers.iter().flatten().for_each(|layer| layer.call.needs(self.policy, &mut needs));
        let program = &self.policy.program;
        let reads_labels = |layer: &Layer| {
            let open = program.gates.open_for(layer.event.kind(), &layer.call);
            program.reads_labels_indirectly
                || open.into_iter().any(|rule| !program.rules[rule].labels.is_empty())
        };
        let session =
            self.event.session.as_deref().filter(|_| self.layers.iter().flatten().any(reads_labels));
        needs.extend(session.map(|session| Need::Labels(session_key(session))));
        needs
    }

    /// As [`judge`](Self::judge), with the limits that apply to the event and the labels that it sets.
    pub fn decide(&self, facts: &Facts) -> Decision<'a> {
        let decide = |judgement: &Judgement, layer: &Layer| {
            judgement
                .decide(self.policy)
                .map(|decision| Decision { verdict: layer.relocate(decision.verdict), ..decision })
        };
        match self.each(facts, decide).map(|layers| layers.into_iter().reduce(Decision::wrapping)) {
            Ok(Some(decision)) => decision,
            other => Decision::from(Verdict::new(
                self.event.id.clone(),
                Vec::from_iter(other.err().map(|stop| *stop)),
                self.policy.digest(),
            )),
        }
    }

    /// Whatever cannot be judged in full is blocked, with a finding that says why. No limit is applied.
    pub fn judge(&self, facts: &Facts) -> Verdict {
        self.decide(facts).verdict
    }

    /// Explains what [`judge`](Self::judge) gives for the same facts. It has no rules for an event that was
    /// refused, as that verdict's one finding says why.
    pub fn explain(&self, facts: &Facts) -> Explanation {
        let all = self.each_judgement(facts, |judgement| judgement.explain()).unwrap_or_default();
        let joined = |mut all: Explanation, inner: Explanation| {
            all.rules.extend(inner.rules);
            all
        };
        all.into_iter().reduce(joined).unwrap_or_else(|| {
            let profile = self.policy.profile(self.event, self.context).ok().flatten();
            let profiles = profile.map(|profile| profile.chain.clone()).unwrap_or_default();
            Explanation { profiles, chain: self.policy.chain(self.event, self.context), ..<_>::default() }
        })
    }

    pub(super) fn each_judgement<T>(
        &self,
        facts: &Facts,
        ask: impl Fn(&Judgement) -> Result<T, Refusal>,
    ) -> Result<Vec<T>, Box<Finding>> {
        self.each(facts, |judgement, _| ask(judgement))
    }

    fn each<T>(
        &self,
        facts: &Facts,
        ask: impl Fn(&Judgement, &Layer) -> Result<T, Refusal>,
    ) -> Result<Vec<T>, Box<Finding>> {
        let profile = self.policy.profile(self.event, self.context)?;
        let answer = |layer: &Layer| {
            let budget = Budget::for_input(layer.size);
            let call =
                Resolved::new(&layer.call, self.policy, facts, &self.context.machine.guarded, &budget)?;
            let evaluation = Evaluation::new(self.policy, &layer.event, profile, &call, budget);
            ask(&Judgement::new(evaluation, self.context)?, layer)
        };
        Ok(self
            .layers
            .as_ref()
            .map_err(|&refusal| refusal)?
            .iter()
            .map(answer)
            .collect::<Result<_, Refusal>>()?)
    }

    /// Asks about each layer, with no exception in the way, and no profile but the one that the context names.
    pub(super) fn bare<T>(&self, ask: impl Fn(&Evaluation) -> Result<T, Refusal>) -> Result<Vec<T>, Refusal> {
        let (facts, policy) = (Facts::default(), self.policy);
        let profile = self.context.profile.as_deref().and_then(|name| policy.profile_named(name));
        let answer = |layer: &Layer| {
            let budget = Budget::for_input(layer.size);
            let call = Resolved::new(&layer.call, policy, &facts, &self.context.machine.guarded, &budget)?;
            ask(&Evaluation::new(policy, &layer.event, profile, &call, budget))
        };
        self.layers.as_ref().map_err(|&refusal| refusal)?.iter().map(answer).collect()
    }
}

impl Layer<'_> {
    /// Names each finding's field as the outermost event does.
    fn relocate(&self, mut verdict: Verdict) -> Verdict {
        let Some((outer, is_encoded)) = &self.wrapped_in else { return verdict };
        for Finding { field, span, .. } in &mut verdict.findings {
            if let Some(name) = field.as_mut().filter(|name| name.starts_with("args")) {
                *name = if *is_encoded { outer.clone() } else { name.replacen("args", outer, 1) };
                span.take_if(|_| *is_encoded);
            }
        }
        verdict
    }
}
