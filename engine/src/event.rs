//! What Ravelin judges.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::limits::{self, Refusal};

/// One thing an agent is about to read, say or do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a JSON object with a `kind`")]
#[schemars(extend("unevaluatedProperties" = false))]
#[non_exhaustive]
pub struct Event {
    /// Echoed in the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    /// The point in the host's turn that raised the event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<Hook>,
    /// The agent's name, which may select a profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The conversation that the event belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The group chat, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<String>,
    /// Who sent the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<String>,
    /// Whether the sender is the agent's owner. Absent means unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<bool>,
    /// When it happened, in RFC 3339. Only replays (`eval`, `test`) honour it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    /// The kind of event and its own fields.
    #[serde(flatten)]
    pub body: Body,
    /// The labels that an example gives its session. No JSON can set them.
    #[serde(skip)]
    pub(crate) labels: Vec<String>,
    /// Whether, in an example, a judge says yes to everything.
    #[serde(skip)]
    pub(crate) is_upheld: bool,
}

/// The fields that depend on an event's `kind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumDiscriminants)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[strum_discriminants(
    name(Kind),
    doc = "The `kind` of an event.",
    derive(PartialOrd, Ord, Serialize, Deserialize, JsonSchema),
    derive(Display, EnumString, IntoStaticStr, VariantNames),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case"),
    non_exhaustive
)]
#[non_exhaustive]
pub enum Body {
    /// Text on its way to a model.
    Inbound {
        /// The text as received.
        text: String,
        /// Where it came from.
        #[serde(default, deserialize_with = "null_as_default")]
        #[schemars(with = "Option<Origin>")]
        source: Origin,
    },
    /// A reply on its way out.
    Outbound {
        /// The reply.
        text: String,
        /// Its recipient.
        #[serde(skip_serializing_if = "Option::is_none")]
        to: Option<String>,
    },
    /// A tool that the agent wants to run.
    ToolCall {
        /// The tool's name.
        tool: String,
        /// Its arguments.
        args: Map<String, Value>,
        /// The folder it would run in.
        #[serde(skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
    },
    /// A request to a model.
    ModelCall {
        /// The model's id.
        model: String,
        /// The part of the agent that makes the call.
        caller: String,
        /// Tokens sent, apart from cached ones.
        input_tokens: u64,
        /// Tokens received.
        #[serde(skip_serializing_if = "Option::is_none")]
        output_tokens: Option<u64>,
        /// Tokens read from the provider's cache.
        #[serde(skip_serializing_if = "Option::is_none")]
        cached_tokens: Option<u64>,
        /// The prompt.
        #[serde(skip_serializing_if = "Option::is_none")]
        prompt: Option<String>,
        /// The run that the call is part of.
        #[serde(skip_serializing_if = "Option::is_none")]
        run: Option<String>,
    },
    /// One of the agent's own files.
    File {
        /// Where it is.
        path: String,
        /// Its content.
        text: String,
        /// What it is part of.
        role: Role,
    },
}

words! {
    /// The `source` of inbound text.
    #[derive(Default)]
    pub enum Origin {
        /// Typed to the agent.
        User,
        /// A group chat.
        Group,
        /// Mail.
        Email,
        /// A web page.
        #[default]
        Web,
        /// A webhook's payload.
        Webhook,
        /// A file that the agent read.
        File,
        /// A tool's result.
        Tool,
    }
}

words! {
    /// What a file is part of.
    pub enum Role {
        /// The agent's workspace.
        Workspace,
        /// An installed skill.
        Skill,
    }
}

words! {
    /// A point in a host's turn.
    pub enum Hook {
        /// Before a prompt is put together.
        BeforePromptBuild,
        /// Before a tool runs.
        BeforeToolCall,
        /// After a tool has run.
        AfterToolCall,
        /// When a model has answered.
        LlmOutput,
        /// Before a message goes to a channel.
        MessageSending,
        /// When a message has come in.
        MessageReceived,
    }
}

impl Hook {
    /// Every hook.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::WORDS.iter().flat_map(|word| word.parse())
    }
}

impl From<Body> for Event {
    fn from(body: Body) -> Self {
        Self {
            id: None,
            hook: None,
            agent: None,
            session: None,
            room: None,
            sender: None,
            owner: None,
            time: None,
            body,
            labels: Vec::new(),
            is_upheld: false,
        }
    }
}

impl Event {
    /// Text on its way to a model.
    pub fn inbound(source: Origin, text: impl Into<String>) -> Self {
        Body::Inbound { text: text.into(), source }.into()
    }

    /// A reply on its way out.
    pub fn outbound(text: impl Into<String>) -> Self {
        Body::Outbound { text: text.into(), to: None }.into()
    }

    /// A shell command, as a call of the tool `exec`.
    pub fn command(line: impl Into<String>) -> Self {
        let args = Map::from_iter([("command".to_owned(), Value::String(line.into()))]);
        Body::ToolCall { tool: "exec".to_owned(), args, cwd: None }.into()
    }

    /// The event's `kind`.
    pub fn kind(&self) -> Kind {
        Kind::from(&self.body)
    }

    /// The `text` field, for the kinds that have one.
    pub fn text(&self) -> Option<&str> {
        match &self.body {
            Body::Inbound { text, .. } | Body::Outbound { text, .. } | Body::File { text, .. } => Some(text),
            Body::ToolCall { .. } | Body::ModelCall { .. } => None,
        }
    }

    /// A model call's tokens of input, of output and from the cache.
    pub(crate) fn tokens(&self) -> [u64; 3] {
        let Body::ModelCall { input_tokens, output_tokens, cached_tokens, .. } = self.body else {
            return [0; 3];
        };
        [input_tokens, output_tokens.unwrap_or(0), cached_tokens.unwrap_or(0)]
    }

    /// The bytes of text to be judged, unless the event is past a limit.
    pub(crate) fn measure(&self) -> Result<usize, Refusal> {
        if self.has_oversize_name() {
            return Err(Refusal::NameSize);
        }
        let size = match &self.body {
            Body::ToolCall { args, .. } => object_size(args, 1)?,
            _ if self.tokens().iter().any(|&tokens| tokens > limits::TOKENS) => return Err(Refusal::Tokens),
            Body::ModelCall { prompt, .. } => prompt.as_ref().map_or(0, String::len),
            _ => self.text().map_or(0, str::len),
        };
        if size > limits::EVENT_BYTES { Err(Refusal::EventSize) } else { Ok(size) }
    }

    /// Names have limits of their own, as they are copied for each command, path or label.
    fn has_oversize_name(&self) -> bool {
        let length = |name: Option<&str>| name.map_or(0, str::len);
        let (name, place) = match &self.body {
            Body::Inbound { .. } => (0, 0),
            Body::Outbound { to, .. } => (0, length(to.as_deref())),
            Body::ToolCall { tool, cwd, .. } => (tool.len(), length(cwd.as_deref())),
            Body::ModelCall { model, caller, run, .. } => {
                (model.len().max(caller.len()).max(length(run.as_deref())), 0)
            }
            Body::File { path, .. } => (0, path.len()),
        };
        let id = self.id.as_ref().map_or(0, |id| id.as_str().map_or_else(|| id.to_string().len(), str::len));
        let shared =
            [&self.agent, &self.session, &self.room, &self.sender].map(|name| length(name.as_deref()));
        place > limits::PLACE_BYTES
            || shared.into_iter().chain([name, id]).any(|size| size > limits::NAME_BYTES)
    }
}

impl Kind {
    /// Only text for a model has reason to use leetspeak and its kin.
    pub(crate) fn can_be_disguised(self) -> bool {
        matches!(self, Self::Inbound | Self::File)
    }
}

fn null_as_default<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Origin, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn object_size(object: &Map<String, Value>, depth: usize) -> Result<usize, Refusal> {
    object.iter().map(|(key, value)| Ok(key.len() + value_size(value, depth + 1)?)).sum()
}

fn value_size(value: &Value, depth: usize) -> Result<usize, Refusal> {
    match value {
        Value::Array(_) | Value::Object(_) if depth > limits::NESTING => Err(Refusal::Nesting),
        Value::Array(items) => items.iter().map(|item| value_size(item, depth + 1)).sum(),
        Value::Object(object) => object_size(object, depth),
        Value::String(text) => Ok(text.len()),
        _ => Ok(1),
    }
}
