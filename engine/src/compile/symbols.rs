//! What each name in a policy stands for, for editors. It only parses, so it is quick and survives errors.

use std::collections::BTreeSet;

use strum::{VariantArray, VariantNames};

use super::mentions::{self, Mention};
use super::names::{Names, picks};
use super::packs::{self, Unit, declarations};
use super::{Report, Source};
use crate::policy::binding::Meaning;
use crate::policy::field::{EventField, Field, MatchField, Type};
use crate::policy::item::ItemKind;
use crate::syntax::ast::{Declaration, Item};
use crate::{Kind, Mode, Origin, Severity, Span};

const GRAMMAR: &str = include_str!("../syntax/grammar.pest");
const ARGUMENT: &str = "args.NAME";

/// The names of a policy: those that it declares, and those of the language.
pub struct Symbols {
    /// The files that each [`Span`] points into: those given, then any standard ones.
    pub sources: Vec<Source>,
    units: Vec<Unit>,
}

/// Something with a name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// What it is.
    pub kind: SymbolKind,
    /// Its full name, as in `pack.name`.
    pub id: String,
    /// Its `##` comment, or for a field its type and where it can be read.
    pub doc: Option<String>,
    /// Where its name is declared, and the whole declaration. Fields and keywords have none.
    pub declared: Option<[Span; 2]>,
}

words! {
    /// What a [`Symbol`] is.
    #[allow(missing_docs, reason = "each is the language's own word")]
    pub enum SymbolKind { List, Pattern, Rule, Profile, Field, Keyword }
}

impl Symbols {
    /// Reads `sources`, and the packs of `standard` that they import.
    pub fn new(mut sources: Vec<Source>, standard: &[Source]) -> Self {
        let units = packs::load(&mut sources, &[], standard, &mut Report::default());
        Self { sources, units }
    }

    /// Every symbol. A field that several parts of a tool call have is there once for each.
    pub fn all(&self) -> Vec<Symbol> {
        let items: Vec<_> = ItemKind::VARIANTS.iter().filter_map(|kind| kind.parse().ok()).collect();
        [self.declared(|_, _| true), self.fields(&items), keywords()].concat()
    }

    /// The name at a byte of a file, and what it stands for. A selector may stand for many rules.
    pub fn at(&self, file: usize, offset: usize) -> Option<(Span, Vec<Symbol>)> {
        let covers = |span: Span| span.file == file && (span.start..=span.end).contains(&offset);
        let (unit, declaration) =
            declarations(&self.units).find(|(_, declaration)| covers(declaration.span))?;
        let (span, mention) = mentions::of(&declaration.item).into_iter().find(|&(span, _)| covers(span))?;
        let symbols = match mention {
            Mention::Itself => self.symbol(unit, declaration).into_iter().collect(),
            Mention::Value(name) => self.value(unit, name),
            Mention::Field(name, items) => self.field(name, &items),
            Mention::ValueOrField(name, items) => {
                let value = self.value(unit, name);
                if value.is_empty() { self.field(name, &items) } else { value }
            }
            Mention::Rules(selector) => self.declared(|owner, item| {
                matches!(item, Item::Rule(rule) if picks(selector, unit, owner, &owner.id(&rule.name), rule))
            }),
            Mention::Profile(name) => {
                self.declared(|_, item| matches!(item, Item::Profile(profile) if profile.name.value == name))
            }
        };
        (!symbols.is_empty()).then_some((span, symbols))
    }

    fn value(&self, unit: &Unit, name: &str) -> Vec<Symbol> {
        let id = if name.contains('.') { name.to_owned() } else { format!("{}.{name}", unit.pack()) };
        self.declared(|owner, item| match item {
            Item::List(list) => owner.id(&list.name) == id,
            Item::Pattern(pattern) => owner.id(&pattern.name) == id,
            Item::Scorer(scorer) => owner.id(&scorer.name) == id,
            _ => false,
        })
    }

    fn declared(&self, is_wanted: impl Fn(&Unit, &Item) -> bool) -> Vec<Symbol> {
        declarations(&self.units)
            .filter(|(unit, declaration)| is_wanted(unit, &declaration.item))
            .filter_map(|(unit, declaration)| self.symbol(unit, declaration))
            .collect()
    }

    fn symbol(&self, unit: &Unit, declaration: &Declaration) -> Option<Symbol> {
        let (kind, name) = match &declaration.item {
            Item::List(list) if !list.extends => (SymbolKind::List, &list.name),
            Item::Pattern(pattern) => (SymbolKind::Pattern, &pattern.name),
            Item::Scorer(scorer) => (SymbolKind::Pattern, &scorer.name),
            Item::Rule(rule) => (SymbolKind::Rule, &rule.name),
            Item::Profile(profile) => (SymbolKind::Profile, &profile.name),
            _ => return None,
        };
        Some(Symbol {
            kind,
            id: if kind == SymbolKind::Profile { name.value.clone() } else { unit.id(name) },
            doc: unit.tree.doc(&self.sources[declaration.span.file].text, declaration.span),
            declared: Some([name.span, declaration.span]),
        })
    }

    fn field(&self, name: &str, items: &[ItemKind]) -> Vec<Symbol> {
        let name = if name.starts_with("args.") { ARGUMENT } else { name };
        self.fields(items).into_iter().find(|field| field.id == name).into_iter().collect()
    }

    /// In the order in which one hides another of its name.
    fn fields(&self, items: &[ItemKind]) -> Vec<Symbol> {
        let of_match = MatchField::VARIANTS
            .iter()
            .map(|&each| field(each.to_string(), &Field::Match(each), "inside `any match`"));
        let of_items = items.iter().flat_map(|kind| {
            let place = format!("inside `any {kind}`");
            kind.fields().into_iter().map(move |(name, each)| field(name, &Field::Item(each), &place))
        });
        let stats = Names::new(&self.units, &mut Report::default()).stats.into_iter();
        let of_event = (EventField::VARIANTS.iter().map(|&each| (each.to_string(), Field::Event(each))))
            .chain(stats.map(|stat| (format!("stats.{stat}"), Field::Stat(stat.to_owned()))))
            .chain([(ARGUMENT.to_owned(), Field::Argument(Vec::new()))])
            .map(|(name, each)| {
                let kinds = <Kind as VariantNames>::VARIANTS.iter().copied();
                let kinds: Vec<_> =
                    kinds.filter(|kind| kind.parse().is_ok_and(|kind| each.is_in(kind))).collect();
                field(name, &each, &format!("on `{}`", kinds.join("`, `")))
            });
        of_match.chain(of_items).chain(of_event).collect()
    }
}

fn field(id: String, field: &Field, place: &str) -> Symbol {
    let holds = match field.value_type() {
        Type::Unknown => "Any JSON value".to_owned(),
        Type::Text if field.is_prose() => "Text, searched normalised and decoded".to_owned(),
        Type::Text => "Text".to_owned(),
        Type::Word(words) => format!("One of `{}`", words.join("`, `")),
        Type::Number => "A number".to_owned(),
        Type::Boolean => "True or false".to_owned(),
    };
    Symbol { kind: SymbolKind::Field, id, doc: Some(format!("{holds}. Available {place}.")), declared: None }
}

/// The grammar's keywords, and the closed sets that it reads as plain words.
fn keywords() -> Vec<Symbol> {
    let tokens = GRAMMAR.lines().filter_map(|line| line.strip_prefix("kw_")?.split(' ').next());
    let kinds = <Kind as VariantNames>::VARIANTS;
    let meanings = <Meaning as VariantNames>::VARIANTS;
    let sets = [kinds, meanings, ItemKind::VARIANTS, Severity::WORDS, Mode::WORDS, Origin::WORDS];
    let words: BTreeSet<_> = tokens.chain(sets.concat()).collect();
    let keyword =
        |word: &str| Symbol { kind: SymbolKind::Keyword, id: word.to_owned(), doc: None, declared: None };
    words.into_iter().map(keyword).collect()
}
