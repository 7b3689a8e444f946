//! Compiles `tool` and `program` declarations.

use std::collections::BTreeMap;

use super::packs::{Unit, declarations};
use super::{Compiler, every};
use crate::archive::Lazy;
use crate::diagnostic::suggest_one_of;
use crate::policy::binding::{Binding, Bindings, Bound, Meaning, Position};
use crate::syntax::ast::{self, Item, Needle, Spanned, Subject};
use crate::{Code, Deed, Origin};

const NAMED_POSITIONS: [(&str, Position); 6] = [
    ("all", Position::OperandsFrom(0)),
    ("last", Position::Last),
    ("leading", Position::Leading),
    ("input", Position::Input),
    ("output", Position::Output),
    ("code", Position::Code),
];

impl<'a> Compiler<'a> {
    /// Declarations of one name add up.
    pub(super) fn bindings(&mut self, units: &'a [Unit], subject: Subject) -> Bindings {
        let mut by_name: BTreeMap<String, Vec<(String, Binding)>> = BTreeMap::new();
        for (unit, declaration) in declarations(units) {
            let Item::Bindings(declared) = &declaration.item else { continue };
            for written in declared.bindings.iter().filter(|_| declared.subject == subject) {
                let Some(binding) = self.binding(unit, subject, written) else { continue };
                for name in &declared.names {
                    by_name
                        .entry(name.to_lowercase())
                        .or_default()
                        .push((written.to_string(), binding.clone()));
                }
            }
        }
        let bound = by_name.into_iter().map(|(name, mut bindings)| {
            // The order of files must not matter.
            bindings.sort_by(|a, b| a.0.cmp(&b.0));
            bindings.dedup_by(|a, b| a.0 == b.0 && a.1.pattern == b.1.pattern);
            Bound {
                name,
                bindings: Lazy::new(
                    bindings.into_iter().map(|(_, binding)| binding).collect(),
                    &mut self.archive,
                ),
            }
        });
        Bindings(bound.collect())
    }

    fn binding(&mut self, unit: &'a Unit, subject: Subject, written: &'a ast::Binding) -> Option<Binding> {
        let ast::Binding { meaning, positions, with, without, pattern } = written;
        let fits: fn(Meaning) -> bool =
            if subject == Subject::Tool { Meaning::is_for_tools } else { Meaning::is_for_programs };
        if !fits(meaning.value) {
            let message = format!("`{meaning}` means nothing for a {subject}");
            return self.report.fail(
                Code::TypeMismatch,
                meaning.span,
                message,
                "docs/tools.md lists what each can take",
            );
        }
        if subject == Subject::Tool && with.iter().chain(without).any(|entry| entry.starts_with('-')) {
            return self.report.fail(
                Code::TypeMismatch,
                meaning.span,
                "a tool has no flags",
                "name an argument, as in `with [\"force\"]` or `with [\"action=upload\"]`",
            );
        }
        let positions = every(positions.iter().map(|position| match meaning.value {
            Meaning::Returns => self.word(position, Origin::WORDS, "source").map(Position::Source),
            Meaning::Does => self.word(position, Deed::WORDS, "deed").map(Position::Deed),
            _ => self.position(subject, meaning.value, position),
        }));
        let pattern = match pattern {
            Some(Spanned { value: Needle::Strings(_), span }) => {
                return self.report.fail(
                    Code::TypeMismatch,
                    *span,
                    "`matching` takes a regex or a pattern",
                    "write /.../",
                );
            }
            Some(needle) if (subject, meaning.value) == (Subject::Tool, Meaning::Returns) => {
                let message = "a tool has no command line to match";
                return self.report.fail(Code::TypeMismatch, needle.span, message, "remove `matching`");
            }
            Some(needle) => Some(self.pattern(unit, needle)?),
            None => None,
        };
        Some(Binding {
            meaning: meaning.value,
            positions: positions?,
            with: with.clone(),
            without: without.clone(),
            pattern,
        })
    }

    fn word<T: std::str::FromStr>(
        &mut self,
        written: &Spanned<ast::Position>,
        known: &[&str],
        what: &str,
    ) -> Option<T> {
        let word = written.value.to_string();
        word.parse().ok().or_else(|| {
            self.report.fail(
                Code::InvalidValue,
                written.span,
                format!("this is no {what}"),
                suggest_one_of(&word, known),
            )
        })
    }

    fn position(
        &mut self,
        subject: Subject,
        meaning: Meaning,
        written: &Spanned<ast::Position>,
    ) -> Option<Position> {
        use ast::Position::{From, Named, Operand, Option};
        let help = match (subject, &written.value) {
            (Subject::Tool, Named(name)) if name == "text" => return Some(Position::Argument(Vec::new())),
            (Subject::Tool, Named(name)) if let Some(keys) = name.strip_prefix("args.") => {
                return Some(Position::Argument(super::fields::keys(keys)));
            }
            (Subject::Tool, _) => "write `args.NAME`, or `text` for every string argument".to_owned(),
            (_, Option(name)) if name.starts_with(['-', '/']) && name.len() > 1 => {
                return Some(Position::Option(name.clone()));
            }
            (_, Option(name)) if matches!(meaning, Meaning::Alias | Meaning::Run | Meaning::Task) => {
                return Some(Position::Literal(name.clone()));
            }
            (_, Option(_)) => "an option starts with `-`".to_owned(),
            (_, Operand(number)) => return Some(Position::Operand(number - 1)),
            (_, From(number)) => return Some(Position::OperandsFrom(number - 1)),
            (_, Named(name)) => match NAMED_POSITIONS.iter().find(|(known, _)| known == name) {
                Some((_, position)) => return Some(position.clone()),
                None => suggest_one_of(name, &NAMED_POSITIONS.map(|(known, _)| known)),
            },
        };
        self.report.fail(
            Code::InvalidValue,
            written.span,
            format!("this is no argument of a {subject}"),
            help,
        )
    }
}
