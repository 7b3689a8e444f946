//! Which files make up the policy, and whether their headers agree.

use std::collections::BTreeMap;

use super::{Report, Source};
use crate::diagnostic::suggest;
use crate::syntax::ast::{Declaration, File, Header, Item, Name};
use crate::{Code, Diagnostic, syntax};

pub(super) const LANGUAGE: u32 = 1;

/// A parsed file.
pub(super) struct Unit {
    pub tree: File,
    /// Loaded by `import std`.
    pub standard: bool,
}

impl Unit {
    /// Empty when the header did not parse.
    pub(super) fn pack(&self) -> &str {
        self.tree.header.as_ref().map_or("", |header| &header.pack.value)
    }

    pub(super) fn id(&self, name: &Name) -> String {
        if name.value.contains('.') { name.value.clone() } else { format!("{}.{name}", self.pack()) }
    }
}

pub(super) fn declarations(units: &[Unit]) -> impl Iterator<Item = (&Unit, &Declaration)> {
    units.iter().flat_map(|unit| unit.tree.declarations.iter().map(move |declaration| (unit, declaration)))
}

/// Parses the user's files and the standard ones that they import, which it adds to `sources`.
pub(super) fn load(sources: &mut Vec<Source>, standard: &[Source], report: &mut Report) -> Vec<Unit> {
    let parse = |sources: &[Source], first: usize, report: &mut Report| -> Vec<Unit> {
        let trees = sources
            .iter()
            .enumerate()
            .skip(first)
            .map(|(file, source)| syntax::parse(file, &source.text, &mut report.0));
        trees.map(|tree| Unit { tree, standard: first > 0 }).collect()
    };
    let mut units = parse(sources, 0, report);
    let imports: Vec<Name> = declarations(&units)
        .filter_map(
            |(_, declaration)| {
                if let Item::Import(name) = &declaration.item { Some(name.clone()) } else { None }
            },
        )
        .collect();
    if !imports.is_empty() {
        sources.extend_from_slice(standard);
        let mut offered = parse(sources, units.len(), report);
        let paths: Vec<_> = offered.iter().map(|unit| format!("std.{}", unit.pack())).collect();
        for import in imports.iter().filter(|import| import.value != "std" && !paths.contains(&import.value))
        {
            let known = paths.iter().map(String::as_str).chain(["std"]);
            let otherwise =
                "only standard packs are imported; your own files are all loaded from the policy's folder";
            report.add(
                Code::UnknownName,
                import.span,
                format!("there is no pack `{import}`"),
                suggest(&import.value, known, otherwise),
            );
        }
        offered.retain(|unit| {
            imports
                .iter()
                .any(|import| import.value == "std" || import.value.strip_prefix("std.") == Some(unit.pack()))
        });
        // Standard files come first, so that a clash is reported in the user's.
        units.splice(0..0, offered);
    }
    check_headers(&units, report);
    if let Some(header) = units.first().and_then(|unit| unit.tree.header.as_ref())
        && declarations(&units).next().is_none()
        && report.0.is_empty()
    {
        report.add(
            Code::EmptyPolicy,
            header.pack.span,
            "this policy declares nothing, so it allows everything",
            "add a rule, or `import std`",
        );
    }
    units
}

fn check_headers(units: &[Unit], report: &mut Report) {
    let mut seen: BTreeMap<&str, (&Unit, &Header)> = BTreeMap::new();
    for (unit, header) in units.iter().filter_map(|unit| Some((unit, unit.tree.header.as_ref()?))) {
        let Header { pack, version, language } = header;
        if language.value != f64::from(LANGUAGE) {
            let help =
                format!("this Ravelin reads `language {LANGUAGE}`; a later language needs a later Ravelin");
            report.add(
                Code::UnknownLanguage,
                language.span,
                format!("language version {language} is unknown"),
                help,
            );
        }
        if semver::Version::parse(&version.value).is_err() {
            report.add(
                Code::InvalidValue,
                version.span,
                "this is not a semantic version",
                "write three numbers, as in \"1.0.0\"",
            );
        }
        let (first_unit, first) = *seen.entry(unit.pack()).or_insert((unit, header));
        if first_unit.standard && !unit.standard {
            let help =
                format!("choose another name; to add to one of its lists, write `list {pack}.NAME += [...]`");
            report.add(
                Code::PackConflict,
                pack.span,
                format!("`{pack}` is the name of a standard pack"),
                help,
            );
        } else if first.version.value != version.value {
            let (message, help) =
                (format!("pack `{pack}` has two versions"), "give every file of a pack the same header");
            report.0.push(
                Diagnostic::new(Code::PackConflict, version.span, message, help).after(first.version.span),
            );
        }
    }
}
