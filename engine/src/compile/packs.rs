//! Which files make up the policy, and whether their headers agree.

use std::collections::{BTreeMap, BTreeSet};

use super::{Report, Source};
use crate::diagnostic::suggest;
use crate::syntax::ast::{Declaration, File, Header, Item, Name};
use crate::{Code, Diagnostic, syntax};

pub(super) const LANGUAGE: u32 = 1;
/// The standard packs that say what tools do and what models cost, which a team's own rules and limits depend on.
const ALWAYS_LOADED: [&str; 2] = ["bindings", "model_prices"];

/// A parsed file.
pub(super) struct Unit {
    pub tree: File,
    /// It is not one of the user's files.
    pub standard: bool,
    /// It is an organisation's, or only the organisation imports it. It lends its names, and decides nothing.
    pub is_inherited: bool,
}

impl Unit {
    /// Parses a file that is not the user's, and adds it to `sources`.
    fn loaded(source: &Source, is_inherited: bool, sources: &mut Vec<Source>, report: &mut Report) -> Self {
        let mut tree = syntax::parse(sources.len(), &source.text, &mut report.0);
        tree.declarations.retain(|declaration| {
            !is_inherited
                || !matches!(
                    declaration.item,
                    Item::Profile(_) | Item::Hooks(_) | Item::Exception(_) | Item::Price(_)
                )
        });
        sources.push(source.clone());
        Self { tree, standard: true, is_inherited }
    }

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

/// Parses the user's files, the organisation's and the standard ones that either imports. It adds the others to `sources`.
pub(super) fn load(
    sources: &mut Vec<Source>,
    organisation: &[Source],
    standard: &[Source],
    report: &mut Report,
) -> Vec<Unit> {
    let own =
        sources.iter().enumerate().map(|(file, source)| syntax::parse(file, &source.text, &mut report.0));
    let own: Vec<_> = own.map(|tree| Unit { tree, standard: false, is_inherited: false }).collect();
    if let Some(header) = own.first().and_then(|unit| unit.tree.header.as_ref())
        && declarations(&own).next().is_none()
        && report.0.is_empty()
    {
        let message = "this policy declares nothing, so it allows everything";
        report.add(Code::EmptyPolicy, header.pack.span, message, "add a rule, or `import std`");
    }
    sources
        .iter()
        .enumerate()
        .for_each(|(file, source)| super::characters::check(file, &source.text, report));
    let offered: Vec<_> =
        standard.iter().map(|source| (source.pack().unwrap_or_default().0, source)).collect();
    let packs = offered.iter().map(|(pack, _)| *pack).collect();
    let inherited =
        Vec::from_iter(organisation.iter().map(|source| Unit::loaded(source, true, sources, report)));
    let (mut units, mut loaded) = (Vec::new(), BTreeSet::new());
    for (importers, beside, is_inherited) in [(&own, &inherited, false), (&inherited, &own, true)] {
        let mut wanted = imported(importers, beside, &packs, report);
        while let Some(pack) = wanted.pop() {
            let is_new = loaded.insert(pack.clone());
            for (_, source) in offered.iter().filter(|(name, _)| is_new && *name == pack) {
                let unit = Unit::loaded(source, is_inherited, sources, report);
                wanted.extend(imports(std::slice::from_ref(&unit)).map(ToString::to_string));
                units.push(unit);
            }
        }
    }
    // The user's files come last, so that a clash is reported in them.
    units.extend(inherited.into_iter().chain(own));
    check_headers(&units, report);
    units
}

fn imports(units: &[Unit]) -> impl Iterator<Item = &Name> {
    declarations(units).filter_map(
        |(_, declaration)| if let Item::Import(name) = &declaration.item { Some(name) } else { None },
    )
}

/// The standard packs that the user's files ask for. An import without `std.` names a pack beside the importing one.
fn imported(own: &[Unit], beside: &[Unit], offered: &BTreeSet<&str>, report: &mut Report) -> Vec<String> {
    let is_own = |pack: &str| own.iter().chain(beside).any(|unit| unit.pack() == pack);
    // The standard packs themselves can be given as a policy.
    let mut wanted = Vec::from_iter(ALWAYS_LOADED.into_iter().filter(|pack| !is_own(pack)));
    for import in imports(own) {
        match import.value.strip_prefix("std.") {
            Some(pack) if offered.contains(pack) => wanted.push(pack),
            None if import.value == "std" => wanted.extend(offered),
            None if is_own(&import.value) => {}
            _ => {
                let paths: Vec<_> = offered.iter().map(|pack| format!("std.{pack}")).collect();
                let help = match offered.get(import.value.as_str()) {
                    Some(pack) => format!("did you mean `std.{pack}`?"),
                    None => suggest(
                        &import.value,
                        paths.iter().map(String::as_str).chain(["std"]),
                        "only standard packs are imported; your own files are all loaded from the policy's folder",
                    ),
                };
                report.add(Code::UnknownName, import.span, format!("there is no pack `{import}`"), help);
            }
        }
    }
    wanted.into_iter().map(String::from).collect()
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
                format!(
                    "`{pack}` is the name of {}",
                    if first_unit.is_inherited {
                        "a pack in the organisation's policy"
                    } else {
                        "a standard pack"
                    }
                ),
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
