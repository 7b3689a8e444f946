//! Works out the words that a PowerShell expression may stand for, and reads the commands inside it.

use super::Source;
use super::tree::{Access, Expression};
use crate::call::shell::variables::Value;
use crate::call::shell::word::Word;
use crate::call::shell::{FOLDER, Frame, SCRIPT, Shell, Step};

/// A string of more forms than this is unknown.
const MOST_FORMS: usize = 32;
/// A string that is added to in one branch after another would double each time.
const MOST_FORMS_ADDED_TO: usize = 4;
/// The name of an unknown value that the script works out, as against a variable that it never sets.
const COMPUTED: &str = "value";
/// Ends an array, so that `+` is known to add an item and not to join text.
const END: Word = Word { text: String::new(), has_unknown: false, is_glob: true, sources: Vec::new() };
/// Starts the one word that a hash table becomes. A line follows for each entry, as for a header.
const TABLE: &str = "@{\n";

/// What `variables` calls it: a name of the environment in capitals, and any other with its `$`.
pub(super) fn key(name: &str) -> String {
    match name.split_once(':').map(|(scope, name)| (scope.to_lowercase(), name)) {
        Some((scope, name)) if scope == "env" => name.to_uppercase(),
        Some((_, name)) => key(name.rsplit(':').next().unwrap_or(name)),
        None if name.eq_ignore_ascii_case("psitem") => "$_".to_owned(),
        None => format!("${}", name.to_lowercase()),
    }
}

pub(super) fn lines(word: &Word) -> Value {
    word.text
        .lines()
        .filter(|line| !line.is_empty())
        .take(MOST_FORMS * MOST_FORMS)
        .map(|it| word.with_text(it))
        .collect()
}

pub(super) fn items(mut value: Value) -> Value {
    value.retain(|word| *word != END);
    value
}

fn unknown(name: &str, from: &[Word]) -> Word {
    let name = if name.chars().all(|c| c.is_alphanumeric() || c == '_') { name } else { COMPUTED };
    let mut word =
        Word { sources: from.iter().flat_map(|word| word.sources.clone()).collect(), ..Word::unknown(name) };
    word.sources.dedup();
    word
}

impl Shell<'_, '_> {
    pub(super) fn values(&mut self, source: &Source, all: &[Expression], frame: &Frame) -> Step<Vec<Value>> {
        all.iter().map(|expression| self.value(source, expression, frame)).collect()
    }

    pub(super) fn value(&mut self, source: &Source, expression: &Expression, frame: &Frame) -> Step<Value> {
        let value = match expression {
            Expression::Text(text) => vec![Word { is_glob: text.contains(['*', '?']), ..Word::known(text) }],
            Expression::Type(name) => vec![Word::known(name)],
            Expression::Variable(name) => self.variable(name),
            Expression::Splat(name) => self.variable(name).iter().flat_map(splatted).collect(),
            Expression::Joined(parts) => {
                self.values(source, parts, frame).and_then(|parts| self.sum(parts))?
            }
            Expression::Array(all) => [items(self.values(source, all, frame)?.concat()), vec![END]].concat(),
            Expression::Group(statements) => self.block(source, statements, frame)?,
            Expression::Block(statements) => {
                let output = self.branch(source, statements, &Frame { is_alone: false, ..frame.clone() })?;
                vec![Word { text: String::new(), has_unknown: false, ..unknown("", &output) }]
            }
            Expression::Table(entries) => {
                let (mut table, frame) = (Word::known(TABLE), Frame { is_captured: true, ..frame.deeper()? });
                for (key, value) in entries {
                    let key = Word::join(&self.value(source, key, &frame)?, " ");
                    for item in self.perform(source, value, &frame)? {
                        self.spend(key.weight())?;
                        table.push(&Word::join([&key, &item], ": "));
                        table.text.push('\n');
                    }
                }
                vec![table]
            }
            Expression::Chain(start, accesses) => {
                let mut value = self.value(source, start, frame)?;
                let mut class =
                    if let Expression::Type(name) = &**start { Some(name.as_str()) } else { None };
                for access in accesses {
                    value = self.access(source, class.take(), value, access, frame)?;
                }
                value
            }
            Expression::Computed(parts) => {
                vec![unknown(COMPUTED, &self.values(source, parts, frame)?.concat())]
            }
        };
        self.spend(value.iter().map(Word::weight).sum()).map(|()| value)
    }

    pub(super) fn variable(&self, name: &str) -> Value {
        let known = |name: &str| Vec::from_iter(self.variables.all(name).iter().flatten().cloned());
        let or_unknown =
            |value: Value, name: &str| if value.is_empty() { vec![unknown(name, &[])] } else { value };
        match key(name).as_str() {
            "$null" => Vec::new(),
            "$true" => vec![Word::known("True")],
            "$false" => vec![Word::known("False")],
            "$home" => known("HOME"),
            "$pwd" => known(FOLDER),
            // It is empty on a command line, but a script's text is often pasted there.
            "$psscriptroot" if self.variables.all(SCRIPT).is_empty() => known(FOLDER),
            "$psscriptroot" => known(SCRIPT).iter().map(Word::parent).collect(),
            // Text that is run in turn spells an unknown part of the environment so.
            _ if Word::unknown(name).environment().next().is_some() && known(&key(name)).is_empty() => {
                or_unknown(known(name), name)
            }
            key => or_unknown(known(key), key.trim_start_matches('$')),
        }
    }

    pub(super) fn added(&mut self, old: Value, more: Value) -> Step<Value> {
        let is_known = old.len() <= MOST_FORMS_ADDED_TO || old.contains(&END);
        let mut value = if is_known {
            self.sum(vec![old, more])?
        } else {
            vec![unknown(COMPUTED, &[old, more].concat())]
        };
        let mut seen = foldhash::HashSet::default();
        value.retain(|word| seen.insert(word.clone()));
        Ok(value)
    }

    /// Each way of joining one word of each part.
    pub(super) fn sum(&mut self, mut parts: Vec<Value>) -> Step<Value> {
        if parts.first().is_some_and(|first| first.contains(&END)) {
            return Ok([items(parts.concat()), vec![END]].concat());
        }
        parts = parts.into_iter().map(items).filter(|part| !part.is_empty()).collect();
        if parts.iter().fold(1usize, |forms, part| forms.saturating_mul(part.len())) > MOST_FORMS {
            return Ok(vec![unknown(COMPUTED, &parts.concat())]);
        }
        let mut forms = vec![Word::default()];
        for part in parts {
            let copied = if part.len() > 1 { forms.iter().map(Word::weight).sum() } else { 0 };
            self.spend(part.len() * copied + forms.len() * part.iter().map(Word::weight).sum::<usize>())?;
            match &part[..] {
                [only] => forms.iter_mut().for_each(|form| form.push(only)),
                _ => {
                    forms = forms
                        .iter()
                        .flat_map(|form| part.iter().map(move |it| Word::join([form, it], "")))
                        .collect()
                }
            }
        }
        Ok(forms)
    }

    /// A method that the policy declares is a command: `type::name`, or `.name` with its object as the first operand.
    fn access(
        &mut self,
        source: &Source,
        class: Option<&str>,
        object: Value,
        access: &Access,
        frame: &Frame,
    ) -> Step<Value> {
        Ok(match access {
            // A file, a location and a command all stand for their path.
            Access::Property(name)
                if ["fullname", "path", "providerpath", "source"].contains(&name.as_str()) =>
            {
                object
            }
            Access::Property(_) => vec![unknown(COMPUTED, &object)],
            Access::Other(parts) => {
                vec![unknown(COMPUTED, &[object, self.values(source, parts, frame)?.concat()].concat())]
            }
            Access::Method { name, arguments, span } => {
                let arguments = self.values(source, arguments, frame)?;
                let program = class.map_or_else(|| format!(".{name}"), |class| format!("{class}::{name}"));
                let operands =
                    if class.is_some() { arguments.concat() } else { [object, arguments.concat()].concat() };
                match (class, name.as_str()) {
                    (Some("io.path"), "combine" | "join") => self.joined_path(arguments)?,
                    (Some("io.path"), "getfullpath") => operands,
                    (Some("environment"), "getenvironmentvariable") if let Some(name) = operands.first() => {
                        self.variable(&format!("env:{}", name.text))
                    }
                    (Some("io.path"), "gettemppath") => vec![Word::unknown("TEMP")],
                    (None, "tostring" | "trim" | "trimend") if arguments.is_empty() => operands,
                    _ if self.reader.policy.program.programs.named(&program).is_none() => {
                        vec![unknown(COMPUTED, &operands)]
                    }
                    _ => {
                        let words = [vec![Word::known(program)], operands].concat();
                        self.launch(source.launch(span, words), &Frame { is_alone: false, ..frame.clone() })?
                    }
                }
            }
        })
    }

    pub(super) fn joined_path(&mut self, parts: Vec<Value>) -> Step<Value> {
        self.sum(parts.into_iter().flat_map(|part| [vec![Word::known("/")], part]).skip(1).collect())
    }
}

/// The parameters in a hash table, or else the word itself.
fn splatted(word: &Word) -> Value {
    let Some(entries) = word.text.strip_prefix(TABLE) else { return vec![word.clone()] };
    let entries = entries.lines().filter_map(|line| line.split_once(": "));
    entries.map(|(name, value)| word.with_text(format!("-{name}:{value}"))).collect()
}
