//! A pack being written from another tool's rules, and what it could not take in.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::{Result, anyhow, bail, ensure};
use ravelin_engine::{Source, Timestamp};

pub(super) struct Pack {
    header: String,
    declarations: String,
    /// Each name given out, and how often it was asked for.
    names: BTreeMap<String, usize>,
    pub rules: usize,
    pub left_out: usize,
    pub notes: Vec<String>,
}

impl Pack {
    pub(super) fn new(name: &str) -> Result<Self> {
        ensure!(identifier(name) == name, "`{name}` cannot name a pack; try `{}`", identifier(name));
        let is_standard = |source: &Source| source.pack().is_some_and(|(pack, _)| pack == name);
        ensure!(!ravelin_rules::sources().iter().any(is_standard), "`{name}` is the name of a standard pack");
        let header = format!("pack {name} \"1.0.0\" language 1\n");
        let (declarations, names, notes) = Default::default();
        Ok(Self { header, declarations, names, rules: 0, left_out: 0, notes })
    }

    /// A valid name like `wish` that nothing else has.
    pub(super) fn name(&mut self, wish: &str) -> String {
        let mut name = identifier(wish);
        while let Some(count) = self.names.get_mut(&name) {
            *count += 1;
            name = format!("{name}_{count}");
        }
        self.names.insert(name.clone(), 1);
        name
    }

    pub(super) fn note(&mut self, subject: &str, note: impl Display) {
        self.notes.push(format!("{subject}: {note}"));
    }

    pub(super) fn declare(&mut self, declarations: &str) {
        self.declarations += declarations;
    }

    /// Whether `condition` compiles, given `declarations` and nothing else.
    pub(super) fn try_out(&self, declarations: &str, condition: &str) -> Result<()> {
        let rule = format!("rule trial on outbound {{ when {condition} note info \"trial\" }}");
        compiles(format!("{}{declarations}{rule}", self.header))
    }

    pub(super) fn finish(&self) -> Result<String> {
        ensure!(self.rules > 0, "there is no rule to import");
        let text = self.formatted()?;
        compiles(text.clone()).map_err(refused)?;
        Ok(text)
    }

    pub(super) fn formatted(&self) -> Result<String> {
        ravelin_engine::format(&format!("{}{}", self.header, self.declarations))
            .map_err(|errors| refused(errors.first().map_or("", |error| &error.message)))
    }
}

fn refused(problem: impl Display) -> anyhow::Error {
    anyhow!("the imported rules do not make a pack: {problem}")
}

fn compiles(text: String) -> Result<()> {
    let compilation = ravelin_engine::compile(vec![Source::new("imported.rvl", text)], &[], Timestamp::now());
    match compilation.diagnostics.iter().find(|diagnostic| diagnostic.code.is_error()) {
        Some(error) => bail!("{}", error.message),
        None => Ok(()),
    }
}

fn identifier(wish: &str) -> String {
    let words = wish.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    match name.chars().next() {
        None => "unnamed".to_owned(),
        Some('0'..='9') => format!("_{name}"),
        Some(_) => name,
    }
}

/// `text` as a string of the language, in which a reviewer can see every character.
pub(super) fn string(text: &str) -> String {
    let mut written = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => written.extend(['\\', c]),
            '\n' => written += "\\n",
            _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => written.push(c),
            _ => written.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    written + "\""
}

pub(super) fn strings(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| string(item)).collect::<Vec<_>>().join(", "))
}
