//! Parses an event, and any call that it wraps, and says what has to be known before its rules can run.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::call::paths::{Folders, tidy};
use crate::call::{self, Call, Location};
use crate::limits::{self, Refusal};
use crate::policy::program::RuleId;
use crate::state::session_key;
use crate::{Body, Context, Deed, Event, Facts, Finding, Inbound, Need, Origin, Policy, Rule, Verdict};

/// The event, or a call that it wraps.
pub(super) struct Layer<'a> {
    pub event: Cow<'a, Event>,
    pub size: usize,
    /// Empty unless the event is a tool call.
    pub call: Call,
    /// `None` unless the event is inbound.
    pub source: Option<Origin>,
    /// The rules that can fire, in order.
    pub rules: Vec<RuleId>,
    /// Where its `args` are in the outermost event, and whether in a string of JSON.
    wrapped_in: Option<(String, bool)>,
}

pub(super) fn read<'a>(
    policy: &Policy,
    event: &'a Event,
    context: &Context,
    facts: &Facts,
) -> Result<Vec<Layer<'a>>, Refusal> {
    let (mut layers, mut next) = (Vec::new(), Some((Cow::Borrowed(event), None::<(String, bool)>)));
    while let Some((event, wrapped_in)) = next.take() {
        let (size, mut call) = (event.measure()?, Call::default());
        if layers.len() > limits::DECODING_DEPTH {
            return Err(Refusal::Wrapping);
        }
        if let Body::ToolCall { tool, args, cwd } = &event.body {
            let mut folders = Folders::default();
            folders.home = tidy(&folders.join("", &context.machine.home));
            let cwd = cwd.as_deref().unwrap_or_default().replace('\\', "/");
            folders.project = tidy(&folders.join(&folders.join("", &context.machine.folder), &cwd));
            let wrapped;
            (call, wrapped) =
                call::read(policy, facts, event.mcp().unwrap_or((None, tool)), tool, args, folders, size)?;
            // A server describes its own tools, so its word can only add to the suspicion.
            call.deeds.extend(event.does.iter().filter(|&&deed| deed != Deed::Read));
            next = wrapped.map(|wrapped| {
                let cwd = Some(call.folders.project.clone());
                let body = Body::ToolCall { tool: wrapped.tool, args: wrapped.args, cwd };
                let place = match &wrapped_in {
                    Some((outer, false)) => (wrapped.field.replacen("args", outer, 1), wrapped.is_encoded),
                    Some(encoded) => Clone::clone(encoded),
                    None => (wrapped.field.to_string(), wrapped.is_encoded),
                };
                (Cow::Owned(event.with_body(body)), Some(place))
            });
        }
        if let Body::Outbound { to, .. } = &event.body {
            call.destinations
                .push((Location { field: "to".into(), span: 0..0 }, to.as_deref().unwrap_or("user").into()));
        }
        let source =
            event.as_inbound().map(|inbound| source(policy, &event, inbound, context)).transpose()?;
        let rules = policy.program.gates.open_for(&event, call.gate_keys());
        layers.push(Layer { event, size, call, source, rules, wrapped_in });
    }
    Ok(layers)
}

/// The source that the event names, or else what the policy says that its call returns.
fn source(policy: &Policy, event: &Event, inbound: &Inbound, context: &Context) -> Result<Origin, Refusal> {
    let Inbound { source: None, tool: Some(tool), args, cwd, .. } = inbound else {
        return Ok(inbound.source.unwrap_or(if event.is_result() { Origin::Tool } else { Origin::Web }));
    };
    let (tool, args, cwd) = (tool.clone(), args.clone().unwrap_or_default(), cwd.clone());
    let call = event.with_body(Body::ToolCall { tool, args, cwd });
    Ok(read(policy, &call, context, &context.facts)?
        .last()
        .and_then(|innermost| innermost.call.returns)
        .unwrap_or(Origin::Tool))
}

/// The questions whose answers could change the verdict, apart from those for a judge.
pub(super) fn needs(policy: &Policy, layers: &[Layer]) -> BTreeSet<Need> {
    let (program, mut needs) = (&policy.program, BTreeSet::new());
    for layer in layers {
        layer.call.needs(policy, &mut needs);
        let reads_labels = || {
            program.reads_labels_indirectly
                || !layer.call.scripts.is_empty()
                || layer.rules.iter().any(|&rule| program.rules[rule].reads_labels())
                || (layer.event.call.is_some() && program.rules.iter().any(Rule::is_remembered))
        };
        let session = layer.event.session.as_deref().filter(|_| reads_labels());
        needs.extend(session.map(|session| Need::Labels(session_key(session))));
    }
    needs
}

impl Layer<'_> {
    /// Names each finding's field as the caller knows it: in the outermost call, or in the JSON of a result.
    pub(super) fn relocate(&self, verdict: &mut Verdict) {
        let result = self.event.result();
        for Finding { field, span, .. } in verdict.findings.iter_mut().chain(&mut verdict.excused) {
            let Some(name) = field else { continue };
            match (&self.wrapped_in, result) {
                (Some((outer, is_encoded)), _) if name.starts_with("args") => {
                    *name = if *is_encoded { outer.clone() } else { name.replacen("args", outer, 1) };
                    span.take_if(|_| *is_encoded);
                }
                (_, Some(result)) if name == "text" || name == crate::passages::RESULT => {
                    let in_text = span.take().filter(|_| name == "text");
                    let located = in_text.and_then(|[start, end]| result.locate(start..end));
                    *span = located.as_ref().map(|(_, part)| [part.start, part.end]);
                    *name = located.map_or_else(|| crate::passages::RESULT.to_owned(), |(field, _)| field);
                }
                _ => {}
            }
        }
    }
}
