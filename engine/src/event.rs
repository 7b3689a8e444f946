//! What Ravelin judges.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::Json;
use crate::limits::{self, Refusal};

/// One thing an agent is about to read, say or do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", expecting = "a JSON object with a `kind`")]
#[schemars(rename = "Event", extend("unevaluatedProperties" = false))]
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
    /// The host's id for a call, which ties a result or an approval to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The MCP server of a call or a result, when the tool's name does not hold it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// What the host says that the tool does. It adds to what the policy says, and `read` is not believed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub does: Vec<Deed>,
    /// The host lets the model type into the command later, and does not show that to the guard.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open_input: bool,
    /// When it happened, in RFC 3339. Only replays (`eval`, `test`) honour it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    /// The kind of event and its own fields.
    #[serde(flatten)]
    pub body: Body,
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
    Inbound(Inbound),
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

/// Text or a tool's result, on its way to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline, extend("oneOf" = [{"required": ["text"]}, {"required": ["result"]}]))]
pub struct Inbound {
    /// The text as received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// A tool's result, in place of `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// Where it came from. Without this, the policy's declarations decide for a result, and other text is from `web`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Origin>,
    /// The tool that gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The arguments that the tool was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Map<String, Value>>,
    /// The folder that the tool ran in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Who it is handed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

words! {
    /// The `source` of inbound text, from the most trusted to the least.
    pub enum Origin {
        /// Typed to the agent.
        User,
        /// A file that the agent read, or other output of its own machine.
        File,
        /// A tool's result.
        Tool,
        /// A group chat.
        Group,
        /// Mail.
        Email,
        /// A webhook's payload.
        Webhook,
        /// A web page.
        Web,
    }
}

words! {
    /// What a tool does.
    pub enum Deed {
        /// Looks something up.
        Read,
        /// Makes or alters something.
        Change,
        /// Gives data to someone else.
        Send,
        /// Moves money, or commits to a cost.
        Pay,
        /// Lets someone in, or changes a credential.
        Grant,
        /// Destroys or cancels something.
        Delete,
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
            call: None,
            server: None,
            does: Vec::new(),
            open_input: false,
            time: None,
            body,
        }
    }
}

impl Event {
    /// Text on its way to a model.
    pub fn inbound(source: Origin, text: impl Into<String>) -> Self {
        Body::Inbound(Inbound { text: Some(text.into()), source: Some(source), ..Inbound::default() }).into()
    }

    /// The result of a tool call. The policy says where it comes from.
    pub fn result_of(call: &Self, result: Json) -> Self {
        let mut inbound = Inbound { result: Some(result), ..Inbound::default() };
        if let Body::ToolCall { tool, args, cwd } = call.body.clone() {
            (inbound.tool, inbound.args, inbound.cwd) = (Some(tool), Some(args), cwd);
        }
        Self { hook: Some(Hook::AfterToolCall), ..call.with_body(Body::Inbound(inbound)) }
    }

    /// Another event of the same conversation.
    pub fn with_body(&self, body: Body) -> Self {
        let (id, hook, owner, time) = (self.id.clone(), self.hook, self.owner, self.time);
        let [agent, session, room, sender, call, server] = self.names().map(Clone::clone);
        Self { id, hook, agent, session, room, sender, owner, call, server, time, ..body.into() }
    }

    fn names(&self) -> [&Option<String>; 6] {
        [&self.agent, &self.session, &self.room, &self.sender, &self.call, &self.server]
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

    /// The fields of an inbound event.
    pub fn as_inbound(&self) -> Option<&Inbound> {
        if let Body::Inbound(inbound) = &self.body { Some(inbound) } else { None }
    }

    /// The `result` field.
    pub fn result(&self) -> Option<&Json> {
        self.as_inbound()?.result.as_ref()
    }

    /// Whether it is a tool's result, as JSON or as text.
    pub(crate) fn is_result(&self) -> bool {
        self.as_inbound().is_some_and(|inbound| inbound.result.is_some() || inbound.tool.is_some())
    }

    /// The tool of a call or a result.
    pub fn tool(&self) -> Option<&str> {
        if let Body::ToolCall { tool, .. } = &self.body {
            Some(tool)
        } else {
            self.as_inbound()?.tool.as_deref()
        }
    }

    /// The MCP server, if it is known, and the tool's name without it. Each host joins the two in its own way.
    pub(crate) fn mcp(&self) -> Option<(Option<&str>, &str)> {
        let tool = self.tool()?;
        if let Some(server) = self.server.as_deref() {
            let own = |&(before, after): &(&str, &str)| {
                tool.strip_prefix(before)?.strip_prefix(server)?.strip_prefix(after)
            };
            return Some((
                Some(server),
                [("mcp__", "__"), ("mcp_", "_"), ("", "__")].iter().find_map(own).unwrap_or(tool),
            ));
        }
        let joined = tool.strip_prefix("mcp__");
        let parts = joined
            .unwrap_or(tool)
            .split_once("__")
            .or_else(|| tool.strip_prefix("mcp_").filter(|_| joined.is_none())?.split_once('_'));
        parts.map(|(server, own)| (Some(server), own)).or(joined.map(|own| (None, own)))
    }

    /// The name that most hosts give an MCP tool, if the event spells it otherwise.
    pub(crate) fn full_tool_name(&self) -> Option<String> {
        let (server, own) = self.mcp()?;
        Some(format!("mcp__{}__{own}", server?)).filter(|name| Some(name.as_str()) != self.tool())
    }

    pub(crate) fn args(&self) -> Option<&Map<String, Value>> {
        if let Body::ToolCall { args, .. } = &self.body {
            Some(args)
        } else {
            self.as_inbound()?.args.as_ref()
        }
    }

    /// The `text` field, for the kinds that have one, or the strings of a `result`.
    pub fn text(&self) -> Option<&str> {
        match &self.body {
            Body::Inbound(Inbound { text, result, .. }) => {
                result.as_ref().map(Json::text).or(text.as_deref())
            }
            Body::Outbound { text, .. } | Body::File { text, .. } => Some(text),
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
            Body::Inbound(Inbound { result: Some(result), .. }) => result.as_str().len(),
            _ if self.tokens().iter().any(|&tokens| tokens > limits::TOKENS) => return Err(Refusal::Tokens),
            Body::ModelCall { prompt, .. } => prompt.as_ref().map_or(0, String::len),
            _ => self.text().map_or(0, str::len),
        };
        match size + self.args().map_or(Ok(0), |args| object_size(args, 1))? {
            size if size > limits::EVENT_BYTES => Err(Refusal::EventSize),
            _ if self.result().is_some_and(|result| result.depth() > limits::NESTING) => {
                Err(Refusal::Nesting)
            }
            size => Ok(size),
        }
    }

    /// Names have limits of their own, as they are copied for each command, path or label.
    fn has_oversize_name(&self) -> bool {
        let length = |name: Option<&str>| name.map_or(0, str::len);
        let (name, place) = match &self.body {
            Body::Inbound(Inbound { tool, cwd, to, .. }) => {
                (length(tool.as_deref()), length(cwd.as_deref()).max(length(to.as_deref())))
            }
            Body::Outbound { to, .. } => (0, length(to.as_deref())),
            Body::ToolCall { tool, cwd, .. } => (tool.len(), length(cwd.as_deref())),
            Body::ModelCall { model, caller, run, .. } => {
                (model.len().max(caller.len()).max(length(run.as_deref())), 0)
            }
            Body::File { path, .. } => (0, path.len()),
        };
        let id = self.id.as_ref().map_or(0, |id| id.as_str().map_or_else(|| id.to_string().len(), str::len));
        let shared = self.names().map(|name| length(name.as_deref()));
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

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// Serde buffers the fields of a tagged enum, which would respell a `result`. So that field is taken out first.
impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(expecting = "a JSON object with a `kind`")]
        struct Fields {
            #[serde(default, deserialize_with = "even_if_null")]
            result: Option<Json>,
            #[serde(flatten, with = "Event")]
            event: Event,
        }
        let Fields { result, mut event } = Fields::deserialize(deserializer)?;
        match (&mut event.body, result) {
            (Body::Inbound(inbound @ Inbound { text: None, .. }), result @ Some(_)) => {
                inbound.result = result
            }
            (Body::Inbound(Inbound { text: None, .. }), None) => return Err(D::Error::missing_field("text")),
            (_, Some(_)) => {
                return Err(D::Error::custom("only an inbound event with no `text` has a `result`"));
            }
            (_, None) => {}
        }
        Ok(event)
    }
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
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
