//! A regex in the form it is stored in: already parsed, spliced and case-folded.

use regex_syntax::hir::{self, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Stored {
    Literal(Vec<u8>),
    Class(Vec<(u32, u32)>),
    Look(u32),
    Repeat { min: u32, max: Option<u32>, greedy: bool, body: Box<Stored> },
    Secret(Box<Stored>),
    Sequence(Vec<Stored>),
    Choice(Vec<Stored>),
}

impl From<&Hir> for Stored {
    fn from(hir: &Hir) -> Self {
        match hir.kind() {
            HirKind::Empty => Self::Literal(Vec::new()),
            HirKind::Literal(literal) => Self::Literal(literal.0.to_vec()),
            HirKind::Class(class) => Self::Class(
                ranges(class).into_iter().map(|(first, last)| (first.into(), last.into())).collect(),
            ),
            HirKind::Look(look) => Self::Look(look.as_repr()),
            HirKind::Repetition(hir::Repetition { min, max, greedy, sub }) => {
                Self::Repeat { min: *min, max: *max, greedy: *greedy, body: Box::new((&**sub).into()) }
            }
            HirKind::Capture(capture) => Self::Secret(Box::new((&*capture.sub).into())),
            HirKind::Concat(parts) => Self::Sequence(parts.iter().map(Self::from).collect()),
            HirKind::Alternation(parts) => Self::Choice(parts.iter().map(Self::from).collect()),
        }
    }
}

impl Stored {
    pub(super) fn can_be_empty(&self) -> bool {
        match self {
            Self::Literal(bytes) => bytes.is_empty(),
            Self::Class(_) => false,
            Self::Look(_) | Self::Repeat { min: 0, .. } => true,
            Self::Repeat { body, .. } | Self::Secret(body) => body.can_be_empty(),
            Self::Sequence(parts) => parts.iter().all(Self::can_be_empty),
            Self::Choice(parts) => parts.iter().any(Self::can_be_empty),
        }
    }

    pub(super) fn restore(self) -> Hir {
        self.numbered(&mut 0)
    }

    fn numbered(self, groups: &mut u32) -> Hir {
        let mut each = |parts: Vec<Self>| parts.into_iter().map(|part| part.numbered(groups)).collect();
        match self {
            Self::Literal(bytes) => Hir::literal(bytes),
            Self::Class(ranges) => {
                let range = |(first, last)| {
                    Some(ClassUnicodeRange::new(char::from_u32(first)?, char::from_u32(last)?))
                };
                Hir::class(Class::Unicode(ClassUnicode::new(ranges.into_iter().filter_map(range))))
            }
            Self::Look(bits) => Look::from_repr(bits).map_or_else(Hir::empty, Hir::look),
            Self::Sequence(parts) => Hir::concat(each(parts)),
            Self::Choice(parts) => Hir::alternation(each(parts)),
            Self::Repeat { min, max, greedy, body } => {
                Hir::repetition(hir::Repetition { min, max, greedy, sub: Box::new(body.numbered(groups)) })
            }
            Self::Secret(body) => {
                *groups += 1;
                let index = *groups;
                Hir::capture(hir::Capture { index, name: None, sub: Box::new(body.numbered(groups)) })
            }
        }
    }
}

/// The characters of a class. A byte class is ASCII, since patterns must match valid UTF-8.
pub(crate) fn ranges(class: &Class) -> Vec<(char, char)> {
    match class {
        Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
        Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
    }
}

/// A regex as the bytes of its stored form, which take far less memory than its syntax tree.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Packed(pub(super) Vec<u8>);

impl Packed {
    pub(crate) fn new(hir: &Hir) -> Self {
        Self(crate::archive::encode(&Stored::from(hir)))
    }

    /// Its groups are numbered afresh.
    pub(crate) fn unpack(&self) -> Hir {
        self.stored().restore()
    }

    pub(super) fn stored(&self) -> Stored {
        postcard::from_bytes(&self.0).unwrap_or(Stored::Class(Vec::new()))
    }
}
