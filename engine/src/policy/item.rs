//! The parts of a tool call that `any ...` goes through, and their fields. docs/tools.md describes each.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

use super::field::Type;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum ItemKind {
    Command,
    /// A command whose output reaches the present one.
    Source,
    /// A command whose output the present one runs.
    Author,
    Path,
    Url,
    Room,
    Destination,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ItemField {
    Command(CommandField),
    Path(PathField),
    Url(UrlField),
    RoomName,
    DestinationName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum CommandField {
    Program,
    Flags,
    Args,
    Operands,
    Subcommand,
    Options,
    Line,
    Written,
    Folder,
    Env,
    Variables,
    Input,
    Code,
    Sql,
    PipedTo,
    Wrappers,
    Remote,
    Background,
    Wrapping,
    Looped,
    Endless,
    Recursive,
    Captured,
    Alone,
    Interactive,
    Unclear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum PathField {
    Resolved,
    Name,
    Access,
    Place,
    Guarded,
    AboveGuard,
    Guessed,
    Remote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum UrlField {
    Scheme,
    Host,
    Port,
    Authority,
    Address,
    Path,
    Query,
    Via,
    Headers,
    Payload,
}

/// Why a command cannot be judged.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Unclear {
    Syntax,
    Limit,
    Program,
}

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Access {
    Read,
    Show,
    Send,
    Write,
    Delete,
    Run,
    List,
    Use,
}

/// Where a path is, seen from the event's folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Whereabouts {
    Inside,
    Top,
    Above,
    Outside,
    Unknown,
}

/// How a URL came into a call.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Via {
    Fetch,
    Host,
    Command,
    Text,
}

impl ItemKind {
    pub(crate) fn fields(self) -> Vec<(String, ItemField)> {
        fn named<T: VariantArray + ToString + Copy>(wrap: fn(T) -> ItemField) -> Vec<(String, ItemField)> {
            T::VARIANTS.iter().map(|&field| (field.to_string(), wrap(field))).collect()
        }
        match self {
            Self::Command | Self::Source | Self::Author => named(ItemField::Command),
            Self::Path => named(ItemField::Path),
            Self::Url => named(ItemField::Url),
            Self::Room => vec![("name".to_owned(), ItemField::RoomName)],
            Self::Destination => vec![("name".to_owned(), ItemField::DestinationName)],
        }
    }
}

impl ItemField {
    pub(crate) const PROGRAM: Self = Self::Command(CommandField::Program);
    pub(crate) const LINE: Self = Self::Command(CommandField::Line);
    pub(crate) const RESOLVED: Self = Self::Path(PathField::Resolved);
    pub(crate) const ADDRESS: Self = Self::Url(UrlField::Address);

    pub(crate) fn value_type(self) -> Type {
        use {CommandField as C, PathField as P, UrlField as U};
        match self {
            Self::Command(
                C::Remote
                | C::Background
                | C::Wrapping
                | C::Looped
                | C::Endless
                | C::Recursive
                | C::Captured
                | C::Alone
                | C::Interactive,
            )
            | Self::Path(P::Guarded | P::AboveGuard | P::Guessed | P::Remote) => Type::Boolean,
            Self::Command(C::Unclear) => Type::Word(Unclear::VARIANTS),
            Self::Path(P::Access) => Type::Word(Access::VARIANTS),
            Self::Path(P::Place) => Type::Word(Whereabouts::VARIANTS),
            Self::Url(U::Via) => Type::Word(Via::VARIANTS),
            Self::Url(U::Port) => Type::Number,
            _ => Type::Text,
        }
    }

    /// Some disks ignore the case of names, and DNS always does.
    pub(crate) fn ignores_case(self) -> bool {
        use {CommandField as C, PathField as P, UrlField as U};
        matches!(
            self,
            Self::Command(C::Program | C::PipedTo | C::Wrappers)
                | Self::DestinationName
                | Self::Path(P::Resolved | P::Name)
                | Self::Url(U::Scheme | U::Host | U::Authority)
        )
    }
}
