//! Writes inputs from a condition, for the branches that no example takes.

use super::candidates::instance;
use crate::policy::field::Field;
use crate::policy::item::{CommandField, ItemField, ItemKind, PathField, UrlField};
use crate::policy::program::Operator;
use crate::quote::single_quoted;
use crate::review::prover::Prover;
use crate::review::terms::{Term, TermId, Value};

const MOST_REPEATS: usize = 1000;

/// Makes a text, or a shell line, on which a condition may well hold.
pub(super) struct Sketcher<'a> {
    pub prover: &'a mut Prover,
    /// The tests that changed. The branch that holds one is taken, and it is given `fragment`.
    pub changed: &'a [TermId],
    pub fragment: Option<&'a str>,
    /// Without it, the first and plainest choice is made each time.
    pub random: Option<&'a mut fastrand::Rng>,
}

#[derive(Default)]
pub(super) struct Sketch {
    /// Text that belongs to no command.
    prose: Vec<String>,
    /// Whole commands that come before this one.
    earlier: Vec<String>,
    sources: Vec<String>,
    prefix: Vec<String>,
    pub program: Option<String>,
    operands: Vec<String>,
    /// As the shell is to read them.
    pub rest: Vec<String>,
}

impl Sketcher<'_> {
    pub(super) fn text(&mut self, term: TermId) -> String {
        let mut sketch = Sketch::default();
        self.add(term, &mut sketch);
        sketch.finish()
    }

    fn pick(&mut self, count: usize) -> usize {
        self.random.as_mut().map_or(0, |random| random.usize(..count.max(1)))
    }

    fn has_change(&self, term: TermId) -> bool {
        !self.changed.is_empty()
            && self.prover.terms.within(term, true).iter().any(|inner| self.changed.contains(inner))
    }

    fn add(&mut self, id: TermId, sketch: &mut Sketch) {
        let given = self.fragment.filter(|_| self.changed.contains(&id)).map(String::from);
        match &*self.prover.terms.get(id) {
            Term::AtLeast(needed, parts) => self.add_some(*needed, parts, sketch),
            Term::Finds(_, rules) => self.add_some(1, rules, sketch),
            Term::Not(inner) if self.has_change(*inner) => self.add(*inner, sketch),
            Term::AnyItem(ItemKind::Command, test) => sketch.earlier.push(self.text(*test)),
            Term::AnyItem(ItemKind::Source | ItemKind::Author, test) => sketch.sources.push(self.text(*test)),
            Term::AnyItem(_, test) => self.add(*test, sketch),
            Term::Compare(
                Value::Count(counted),
                Operator::AtLeast | Operator::Equal,
                Value::Number(bits),
            ) => {
                (0..MOST_REPEATS.min(f64::from_bits(*bits) as usize)).for_each(|_| self.add(*counted, sketch))
            }
            Term::Compare(Value::Field(field), Operator::Equal, Value::Text(text))
            | Term::Compare(Value::Text(text), Operator::Equal, Value::Field(field)) => {
                self.place(field, text.clone(), sketch)
            }
            Term::In(Value::Field(field), entries) | Term::Under(Value::Field(field), entries) => {
                let entry = entries.iter().nth(self.pick(entries.len())).map(|entry| instance(entry));
                given.or(entry).into_iter().for_each(|entry| self.place(field, entry, sketch));
            }
            Term::Matches(field, pattern) | Term::AnyMatch(field, pattern, _) => {
                let sample = self.prover.sample(*pattern, field);
                let sample = sample.map(|sample| {
                    self.random.as_mut().map_or_else(|| sample.plain(), |random| sample.varied(random))
                });
                given.or(sample).into_iter().for_each(|text| self.place(field, text, sketch));
            }
            _ => {}
        }
    }

    fn add_some(&mut self, needed: usize, parts: &[TermId], sketch: &mut Sketch) {
        let mut parts = parts.to_vec();
        if needed < parts.len() {
            let first = self.pick(parts.len());
            parts.rotate_left(first);
            parts.sort_by_cached_key(|&part| !self.has_change(part));
        }
        parts.into_iter().take(needed).for_each(|part| self.add(part, sketch));
    }

    fn place(&mut self, field: &Field, text: String, sketch: &mut Sketch) {
        use CommandField as C;
        let Field::Item(field) = field else {
            return sketch.prose.extend((field.is_prose() || *field == Field::RAW).then_some(text));
        };
        match field {
            ItemField::Command(C::Program) => {
                sketch.program = sketch.program.take().filter(|_| self.pick(2) == 0).or(Some(text))
            }
            ItemField::Command(C::Subcommand) => sketch.operands.insert(0, quoted(&text)),
            ItemField::Command(C::Operands | C::Args) => sketch.operands.push(quoted(&text)),
            ItemField::Command(C::Flags) => sketch.rest.push(quoted(&text)),
            ItemField::Command(C::Options) => {
                let words = text
                    .split_once('=')
                    .map_or(quoted(&text), |(name, value)| format!("{name} {}", quoted(value)));
                if self.pick(2) == 0 { sketch.rest.push(words) } else { sketch.operands.insert(0, words) }
            }
            ItemField::Command(C::Line | C::Written) => {
                let (first, rest) = text.split_once(' ').unwrap_or((&text, ""));
                let is_whole = sketch
                    .program
                    .as_deref()
                    .is_none_or(|program| program == first || (!first.is_empty() && self.pick(3) == 1));
                sketch.program = if is_whole { Some(first.to_owned()) } else { sketch.program.take() };
                let words = if is_whole { rest } else { &text };
                sketch.operands.push(if self.pick(2) == 0 {
                    words.to_owned()
                } else {
                    words.split(' ').map(quoted).collect::<Vec<_>>().join(" ")
                });
            }
            ItemField::Command(C::Env) => sketch
                .prefix
                .extend(text.split_once('=').map(|(name, value)| format!("{name}={}", quoted(value)))),
            ItemField::Command(C::Wrappers) => sketch.prefix.push(text),
            ItemField::Command(C::Variables) => sketch.rest.push(format!("${text}")),
            ItemField::Command(C::Input) => sketch.rest.push(format!("<<< {}", quoted(&text))),
            ItemField::Command(C::Code) => sketch.rest.push(as_code(&text, self.pick(CODE_MARKS.len()))),
            ItemField::Command(C::PipedTo) => sketch.rest.push(format!("| {text}")),
            ItemField::Path(PathField::Resolved | PathField::Name) => {
                sketch.rest.push(format!("{}{}", ["", "> ", "< "][self.pick(3)], quoted(&text)))
            }
            ItemField::Url(UrlField::Host | UrlField::Address) => {
                sketch.rest.push(quoted(&format!("{}{text}", ["https://", "http://", ""][self.pick(3)])))
            }
            ItemField::Url(UrlField::Path) => {
                sketch.rest.last_mut().into_iter().for_each(|url| url.push_str(&quoted(&text)))
            }
            _ => {}
        }
    }
}

/// What may come before a program's code.
pub(super) const CODE_MARKS: [&str; 5] = ["-c ", "-e ", "", "<<< ", "--eval "];

pub(super) fn as_code(text: &str, mark: usize) -> String {
    format!("{}{}", CODE_MARKS[mark], quoted(text))
}

impl Sketch {
    pub(super) fn finish(mut self) -> String {
        let has_words = !(self.operands.is_empty() && self.rest.is_empty() && self.sources.is_empty());
        let program = self.program.or(has_words.then(|| "program".to_owned()));
        self.sources.push(
            [self.prefix, Vec::from_iter(program), self.operands, self.rest, self.prose].concat().join(" "),
        );
        self.earlier.push(self.sources.join(" | "));
        self.earlier.retain(|command| !command.is_empty());
        self.earlier.join("; ")
    }
}

pub(super) fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./=:~+,@".contains(c));
    if is_plain { word.to_owned() } else { single_quoted(word) }
}
