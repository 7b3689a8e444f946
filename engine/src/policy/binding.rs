//! What the arguments of tools and programs mean: the compiled `tool` and `program` declarations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::archive::Lazy;
use crate::matcher::PatternId;
use crate::{Deed, Origin};

/// docs/tools.md describes each.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Meaning {
    Read,
    Copy,
    Send,
    Write,
    Delete,
    Run,
    List,
    Use,
    Url,
    Link,
    Host,
    Header,
    Command,
    Powershell,
    Cmd,
    Sql,
    Code,
    Folder,
    Remote,
    Text,
    Typed,
    Message,
    Room,
    Tool,
    Arguments,
    Wraps,
    Parameters,
    Flags,
    Prints,
    Within,
    Named,
    Feeds,
    Placeholder,
    Separator,
    Into,
    Switch,
    Alias,
    Task,
    Branch,
    KubeContext,
    Returns,
    Does,
}

impl Meaning {
    pub(crate) fn is_for_tools(self) -> bool {
        use Meaning::*;
        !matches!(
            self,
            Wraps
                | Parameters
                | Flags
                | Prints
                | Within
                | Named
                | Feeds
                | Placeholder
                | Separator
                | Into
                | Switch
                | Alias
                | Task
                | Branch
                | KubeContext
        )
    }

    pub(crate) fn is_for_programs(self) -> bool {
        !matches!(self, Self::Typed | Self::Message | Self::Room | Self::Tool | Self::Arguments)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Position {
    /// `args.NAME`, by the keys that lead to it. No keys stand for every string argument.
    Argument(Vec<String>),
    /// The value of this option.
    Option(String),
    /// This very text, whatever the arguments.
    Literal(String),
    /// Counted from 0.
    Operand(usize),
    OperandsFrom(usize),
    Last,
    /// Every operand but the last.
    Leading,
    Input,
    Output,
    Code,
    /// No argument: it stands after `returns`.
    Source(Origin),
    /// Likewise after `does`.
    Deed(Deed),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub meaning: Meaning,
    pub positions: Vec<Position>,
    /// Unless this is empty, one of these flags, or for a tool these arguments, must be given.
    pub with: Vec<String>,
    pub without: Vec<String>,
    /// Its matches stand in for the whole value.
    pub pattern: Option<PatternId>,
}

impl Binding {
    /// The sources that it names, if it is a `returns`.
    pub(crate) fn sources(&self) -> impl Iterator<Item = Origin> {
        self.positions
            .iter()
            .filter_map(|position| if let Position::Source(it) = position { Some(*it) } else { None })
    }

    pub(crate) fn aliases(&self) -> impl Iterator<Item = &String> {
        let positions = self.positions.iter().filter(|_| self.meaning == Meaning::Alias);
        positions
            .filter_map(|position| if let Position::Literal(name) = position { Some(name) } else { None })
    }

    /// What it says that the tool does.
    pub(crate) fn deeds(&self) -> impl Iterator<Item = Deed> {
        self.positions
            .iter()
            .filter_map(|position| if let Position::Deed(it) = position { Some(*it) } else { None })
    }

    pub(crate) fn applies(&self, flags: &[String]) -> bool {
        let is_given = |flag| flags.contains(flag);
        (self.with.is_empty() || self.with.iter().any(is_given)) && !self.without.iter().any(is_given)
    }
}

/// The bindings of each tool or program, by lower-case name, in order. Each is decoded when first needed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bindings(pub Vec<Bound>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bound {
    pub name: String,
    pub bindings: Lazy<Vec<Binding>>,
}

impl Bindings {
    /// The program that each alias stands for.
    pub(crate) fn aliases(&self) -> BTreeMap<String, String> {
        let aliases = |bound: &Bound| {
            let aliases = bound.bindings.built().into_iter().flatten().flat_map(Binding::aliases);
            Vec::from_iter(aliases.map(|alias| (alias.to_lowercase(), bound.name.clone())))
        };
        self.0.iter().flat_map(aliases).collect()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Bound> {
        self.0.binary_search_by(|bound| bound.name.as_str().cmp(name)).ok().map(|at| &self.0[at])
    }
}
