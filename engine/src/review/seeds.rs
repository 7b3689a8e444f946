//! Events whose text can be swapped for another.

use serde_json::Value;

use crate::compile::Example;
use crate::{Body, Event, Facts, Inbound, Json, Kind, Origin, Role};

#[derive(Clone, PartialEq)]
pub(super) struct Seed {
    event: Event,
    /// For a tool call: the argument that holds the text, and a JSON pointer into it.
    argument: (String, String),
    pub text: String,
    /// What its example supposes.
    pub facts: Facts,
}

impl Seed {
    /// One for each string of a tool call.
    pub(super) fn all_of(&Example { event, facts, .. }: &Example) -> Vec<Self> {
        let seed = |argument, text: &str| Self {
            event: event.clone(),
            argument,
            text: text.to_owned(),
            facts: facts.clone(),
        };
        match &event.body {
            Body::ToolCall { args, .. } => {
                let mut found = Vec::new();
                args.iter().for_each(|(key, value)| strings(value, (key.clone(), String::new()), &mut found));
                found.extend(found.is_empty().then_some((Default::default(), "")));
                found.into_iter().map(|(argument, text)| seed(argument, text)).collect()
            }
            Body::ModelCall { prompt, .. } => {
                vec![seed(Default::default(), prompt.as_deref().unwrap_or_default())]
            }
            _ => vec![seed(Default::default(), event.text().unwrap_or_default())],
        }
    }

    /// The plainest event of a kind.
    pub(super) fn plain(kind: Kind, text: &str) -> Self {
        let event = match kind {
            Kind::Inbound => Event::inbound(Origin::Web, ""),
            Kind::Outbound => Event::outbound(""),
            Kind::ToolCall => Event::command(""),
            Kind::File => {
                Body::File { path: String::new(), text: String::new(), role: Role::Workspace }.into()
            }
            Kind::ModelCall => {
                let (model, caller, input_tokens, output_tokens, cached_tokens, prompt, run) =
                    Default::default();
                Body::ModelCall { model, caller, input_tokens, output_tokens, cached_tokens, prompt, run }
                    .into()
            }
        };
        Self {
            event,
            argument: ("command".to_owned(), String::new()),
            text: text.to_owned(),
            facts: Facts::alone(),
        }
    }

    pub(super) fn is_command(&self) -> bool {
        self.event.kind() == Kind::ToolCall && self.argument == ("command".to_owned(), String::new())
    }

    pub(super) fn with_text(&self, text: String) -> Self {
        Self { event: self.event.clone(), argument: self.argument.clone(), text, facts: self.facts.clone() }
    }

    /// `None` if the event can have no such field.
    pub(super) fn with_field(&self, name: &str, value: Value) -> Option<Self> {
        let mut fields = serde_json::to_value(&self.event).ok()?;
        fields.as_object_mut()?.insert(name.to_owned(), value);
        Some(Self { event: serde_json::from_value(fields).ok()?, ..self.clone() })
    }

    pub(super) fn event(&self) -> Event {
        let (mut event, new) = (self.event.clone(), self.text.clone());
        match &mut event.body {
            Body::Inbound(Inbound { result: Some(result), .. }) => *result = Json::from(&new.into()),
            Body::Inbound(Inbound { text, .. }) => *text = Some(new),
            Body::Outbound { text, .. } | Body::File { text, .. } => *text = new,
            Body::ModelCall { prompt, .. } => *prompt = Some(new),
            Body::ToolCall { args, .. } => {
                if let Some(value) =
                    args.get_mut(&self.argument.0).and_then(|value| value.pointer_mut(&self.argument.1))
                {
                    *value = new.into();
                }
            }
        }
        event
    }
}

fn strings<'v>(
    value: &'v Value,
    (key, pointer): (String, String),
    found: &mut Vec<((String, String), &'v str)>,
) {
    let below =
        |step: &str| (key.clone(), format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1")));
    match value {
        Value::String(text) => found.push(((key, pointer), text)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| strings(item, below(&at.to_string()), found))
        }
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| strings(member, below(name), found))
        }
        _ => {}
    }
}
