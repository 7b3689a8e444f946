//! The closed schema of fields that conditions may read.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::binding::Meaning;
use super::item::ItemField;
use crate::{Deed, Hook, Kind, Origin, Role};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Field {
    Event(EventField),
    /// `args.NAME`, by the keys that lead to it.
    Argument(Vec<String>),
    /// A part of the element that `any args.NAME` is testing, by its keys.
    Element(Vec<String>),
    /// `count(FIELD)`
    Count(Box<Field>),
    /// `sum(FIELD)`
    Sum(Box<Field>),
    /// `stats.NAME`.
    Stat(String),
    Match(MatchField),
    Item(ItemField),
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EventField {
    Kind,
    Id,
    Hook,
    Agent,
    Session,
    Room,
    Sender,
    Owner,
    Profile,
    Flagged,
    Text,
    Raw,
    Source,
    Result,
    To,
    Tool,
    #[strum(serialize = "mcp.server")]
    McpServer,
    #[strum(serialize = "mcp.tool")]
    McpTool,
    Cwd,
    Repository,
    Branch,
    KubeContext,
    Words,
    Uses,
    Does,
    OpenInput,
    Model,
    Caller,
    InputTokens,
    OutputTokens,
    CachedTokens,
    Tokens,
    Cost,
    Priced,
    Prompt,
    Run,
    Path,
    Role,
}

/// What `any match` knows about one match.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum MatchField {
    Value,
    Before,
    After,
    Sentence,
    LeadIn,
    Distance,
    Decoded,
    Length,
    Entropy,
    Luhn,
    Iban,
    Crc32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Type {
    Text,
    /// Text from a closed set.
    Word(&'static [&'static str]),
    Number,
    Boolean,
    /// A tool's argument, whose type is known only when the event arrives.
    Unknown,
}

impl EventField {
    pub(crate) fn is_in(self, kind: Kind) -> bool {
        match self {
            Self::Kind
            | Self::Id
            | Self::Hook
            | Self::Agent
            | Self::Session
            | Self::Room
            | Self::Sender
            | Self::Owner
            | Self::Profile
            | Self::Flagged => true,
            Self::Text | Self::Raw => kind != Kind::ModelCall,
            Self::Source | Self::Result => kind == Kind::Inbound,
            Self::To => matches!(kind, Kind::Inbound | Kind::Outbound),
            Self::Tool | Self::McpServer | Self::McpTool | Self::Words | Self::Cwd => {
                matches!(kind, Kind::Inbound | Kind::ToolCall)
            }
            Self::Uses
            | Self::Does
            | Self::OpenInput
            | Self::Repository
            | Self::Branch
            | Self::KubeContext => kind == Kind::ToolCall,
            Self::Model | Self::Caller | Self::Prompt | Self::Run => kind == Kind::ModelCall,
            Self::InputTokens | Self::OutputTokens | Self::CachedTokens => kind == Kind::ModelCall,
            Self::Tokens | Self::Cost | Self::Priced => kind == Kind::ModelCall,
            Self::Path | Self::Role => kind == Kind::File,
        }
    }
}

impl Field {
    pub(crate) const RAW: Self = Self::Event(EventField::Raw);
    pub(crate) const TEXT: Self = Self::Event(EventField::Text);

    pub(crate) fn is_in(&self, kind: Kind) -> bool {
        match self {
            Self::Event(field) => field.is_in(kind),
            Self::Argument(_) | Self::Element(_) | Self::Count(_) | Self::Sum(_) => {
                matches!(kind, Kind::Inbound | Kind::ToolCall)
            }
            Self::Item(ItemField::DestinationName) => matches!(kind, Kind::Outbound | Kind::ToolCall),
            Self::Item(_) => kind == Kind::ToolCall,
            Self::Stat(_) => matches!(kind, Kind::Inbound | Kind::Outbound | Kind::File),
            Self::Match(_) => true,
        }
    }

    /// Whether patterns see the field normalised and decoded, and not just as given.
    pub(crate) fn is_prose(&self) -> bool {
        matches!(
            self,
            Self::Event(EventField::Text | EventField::Prompt) | Self::Argument(_) | Self::Element(_)
        )
    }

    /// Other fields are short, and need no literal pass.
    pub(crate) fn is_sifted(&self) -> bool {
        self.is_prose() || *self == Self::Event(EventField::Raw)
    }

    pub(crate) fn value_type(&self) -> Type {
        use {EventField as E, MatchField as M};
        match self {
            Self::Event(E::Kind) => Type::Word(Kind::VARIANTS),
            Self::Event(E::Hook) => Type::Word(Hook::WORDS),
            Self::Event(E::Source) => Type::Word(Origin::WORDS),
            Self::Event(E::Role) => Type::Word(Role::WORDS),
            Self::Event(E::Owner | E::OpenInput | E::Priced | E::Result)
            | Self::Match(M::Luhn | M::Iban | M::Crc32) => Type::Boolean,
            Self::Event(E::InputTokens | E::OutputTokens | E::CachedTokens | E::Tokens | E::Cost) => {
                Type::Number
            }
            Self::Stat(_)
            | Self::Count(_)
            | Self::Sum(_)
            | Self::Match(M::Length | M::Entropy | M::Distance) => Type::Number,
            Self::Event(E::Does) => Type::Word(Deed::WORDS),
            Self::Event(E::Uses) => Type::Word(Meaning::VARIANTS),
            Self::Item(field) => field.value_type(),
            Self::Argument(_) | Self::Element(_) => Type::Unknown,
            Self::Event(_) | Self::Match(_) => Type::Text,
        }
    }
}

/// The names under `stats.` that every policy has. A `clean ... as NAME` rule adds its own.
pub(crate) mod stat {
    pub(crate) const CHARACTERS: &str = "characters";
    pub(crate) const INVISIBLE: &str = "invisible";
    pub(crate) const INVISIBLE_SHARE: &str = "invisible_share";
    pub(crate) const ENTITIES: &str = "entities";
    pub(crate) const LOOKALIKES: &str = "lookalikes";
    pub(crate) const MARKS: &str = "marks";
    pub(crate) const BUILT_IN: [&str; 6] =
        [CHARACTERS, INVISIBLE, INVISIBLE_SHARE, ENTITIES, LOOKALIKES, MARKS];
}
