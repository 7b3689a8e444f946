//! From rule files to a [`Policy`]: names, types and lints, with every fault reported in one run.

mod bindings;
#[cfg(feature = "review")]
mod blueprint;
mod characters;
mod conditions;
mod demands;
mod document;
mod edges;
mod examples;
mod fields;
mod hooks;
mod memory;
mod mentions;
mod names;
mod packs;
mod patterns;
mod phrases;
mod profiles;
mod regex;
mod relations;
mod rules;
mod scanner_lists;
mod scorers;
mod symbols;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

#[cfg(feature = "review")]
pub(crate) use self::blueprint::{Blueprint, blueprint};
pub use self::document::Document;
pub(crate) use self::examples::Example;
pub use self::examples::TestOutcome;
use self::examples::Trial;
use self::names::Names;
use self::patterns::Patterns;
pub use self::symbols::{Symbol, SymbolKind, Symbols};
use crate::archive::{ArchiveWriter, Lazy};
use crate::matcher::Tables;
use crate::policy::gates::Gates;
use crate::policy::list::List;
use crate::policy::program::{ListId, Program, RuleId};
use crate::scoring::Scorer;
use crate::syntax::ast::Subject;
use crate::{Code, Diagnostic, Policy, Span};

/// The text of one rule file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// What diagnostics call the file.
    pub name: Cow<'static, str>,
    /// Its content.
    pub text: Cow<'static, str>,
}

impl Source {
    /// A file called `name` that holds `text`.
    pub fn new(name: impl Into<Cow<'static, str>>, text: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// The name and the version of the pack that it is part of, if its header can be read.
    pub fn pack(&self) -> Option<(&str, &str)> {
        crate::syntax::header(&self.text)
    }
}

/// Everything that compiling produced.
#[derive(Debug)]
pub struct Compilation {
    /// The files that each [`Span`] points into: those given, then any standard ones.
    pub sources: Vec<Source>,
    /// Errors and warnings, in the order of the files.
    pub diagnostics: Vec<Diagnostic>,
    /// The policy, unless there was an error.
    pub policy: Option<Policy>,
    /// The policy's JSON form. After an error it lacks the declarations that did not parse.
    pub document: Document,
    trials: Vec<Trial>,
    /// How many of the sources were given.
    own_files: usize,
    /// How many of those after them are an organisation's.
    inherited_files: usize,
    /// Where each rule's name is.
    rule_names: Vec<Span>,
}

impl Compilation {
    /// Whether `span` is in one of the files that were given, and not in an imported pack.
    pub fn is_own(&self, span: Span) -> bool {
        span.file < self.own_files
    }

    pub(crate) fn own_rules(&self) -> impl DoubleEndedIterator<Item = (RuleId, Span)> {
        self.rule_names.iter().copied().enumerate().filter(|&(_, span)| self.is_own(span))
    }
}

/// Compiles `sources`. `standard` holds the packs that `import std` can load, of which `bindings` and
/// `model_prices` are always loaded. `now` decides which exceptions are reported as expired.
pub fn compile(sources: Vec<Source>, standard: &[Source], now: Timestamp) -> Compilation {
    compile_under(sources, &[], standard, now)
}

/// As [`compile`], for sources that use the names in an organisation's files. The organisation's rules are off here
/// unless the sources turn them on, as [its own policy](Policy::under) enforces them.
pub fn compile_under(
    mut sources: Vec<Source>,
    organisation: &[Source],
    standard: &[Source],
    now: Timestamp,
) -> Compilation {
    let own_files = sources.len();
    let mut report = Report::default();
    let units = packs::load(&mut sources, organisation, standard, &mut report);
    let document = Document::new(&units, &sources);
    let mut compiler = Compiler::new(&units, report);
    let scanner_lists = compiler.scanner_lists(&units);
    let rules = compiler.rules(&sources);
    let exceptions = compiler.exceptions(&units, now);
    let mut profiles = compiler.profiles(&units);
    let [tools, programs] =
        [Subject::Tool, Subject::Program].map(|subject| compiler.bindings(&units, subject));
    let prices = compiler.prices(&units);
    let trials = compiler.trials(&units, &profiles);
    let hooks = compiler.hooks(&units, &mut profiles);
    compiler.names.report_unused(&mut compiler.report);

    let rule_names = compiler.names.rules.iter().map(|declared| declared.rule.name.span).collect();
    let has_standard_rules = compiler.names.rules.iter().any(|declared| declared.unit.standard);
    let Compiler { patterns, lists, reads, mut archive, report: Report(mut diagnostics), .. } = compiler;
    diagnostics.retain(|diagnostic| diagnostic.code.is_error() || diagnostic.span.file < own_files);
    diagnostics.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
    diagnostics.dedup();
    let is_sound = !diagnostics.iter().any(|diagnostic| diagnostic.code.is_error());
    let policy = rules.filter(|_| is_sound).map(|rules| {
        let lists: Vec<_> = lists.into_iter().map(|list| List::new(list.items)).collect();
        demands::compare_with_default(&mut profiles, &rules);
        let with_stand_ins = |shared: BTreeSet<ListId>| {
            let stand_ins =
                profiles.iter().flat_map(|profile| &profile.lists).filter(|(list, _)| shared.contains(list));
            shared.iter().copied().chain(stand_ins.map(|&(_, own)| own)).collect()
        };
        let program = Program {
            digest: document.digest(),
            gates: Gates::new(&rules, &lists, &profiles),
            path_lists: with_stand_ins(reads.path_lists),
            folder_lists: with_stand_ins(reads.folder_lists),
            listed_paths: <_>::default(),
            overlooks_unclear: reads.items && !reads.unclear,
            reads_labels_indirectly: reads
                .labels
                .keys()
                .any(|rule| rule.is_none_or(|rule| reads.found.contains(&rule))),
            scanner_lists: Lazy::new(scanner_lists, &mut archive),
            prices: Lazy::new(prices, &mut archive),
            rules,
            lists: lists.into_iter().map(|list| Lazy::new(list, &mut archive)).collect(),
            aliases: Lazy::new(programs.aliases(), &mut archive),
            reads: reads.fields,
            has_standard_rules,
            tools,
            programs,
            exceptions,
            profiles,
            hooks,
        };
        let tables = Tables::build(&patterns.finish(), demands::of(&program), &mut archive);
        Policy::new(program, tables, archive.finish())
    });
    Compilation {
        sources,
        diagnostics,
        policy,
        document,
        trials,
        own_files,
        inherited_files: organisation.len(),
        rule_names,
    }
}

/// The state that the passes share. A method that returns `None` has reported why.
struct Compiler<'a> {
    names: Names<'a>,
    patterns: Patterns<'a>,
    lists: Vec<relations::List>,
    /// The scorers that conditions read, by id.
    scorers: BTreeMap<String, Scorer>,
    reads: Reads,
    archive: ArchiveWriter,
    report: Report,
}

impl<'a> Compiler<'a> {
    fn new(units: &'a [packs::Unit], mut report: Report) -> Self {
        let (patterns, lists, scorers, reads, archive) = Default::default();
        let mut compiler =
            Self { names: Names::new(units, &mut report), patterns, lists, scorers, reads, archive, report };
        compiler.check_named_patterns();
        compiler
    }
}

/// What the policy's conditions look at in tool calls and sessions.
#[derive(Default)]
struct Reads {
    items: bool,
    unclear: bool,
    fields: BTreeSet<crate::policy::field::EventField>,
    path_lists: BTreeSet<ListId>,
    folder_lists: BTreeSet<ListId>,
    /// By rule, with those of exceptions under `None`.
    labels: BTreeMap<Option<RuleId>, BTreeSet<String>>,
    /// The rules that a `finds` names.
    found: BTreeSet<RuleId>,
}

#[derive(Default)]
struct Report(Vec<Diagnostic>);

impl Report {
    fn add(&mut self, code: Code, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.0.push(Diagnostic::new(code, span, message, help));
    }

    fn fail<T>(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Option<T> {
        self.add(code, span, message, help);
        None
    }

    fn duplicate(&mut self, what: &str, span: Span, earlier: Span) {
        let message = format!("{what} is declared twice");
        self.0.push(
            Diagnostic::new(Code::DuplicateName, span, message, "rename or remove one of the two")
                .after(earlier),
        );
    }
}

/// Like collecting into an `Option`, but it runs every part, so that each can report its own fault.
fn every<T>(parts: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    parts.collect::<Vec<_>>().into_iter().collect()
}
