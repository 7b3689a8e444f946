//! Compares what is not a rule's behaviour: wording, the declarations of tools and programs, and versions.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::candidates::Fragments;
use super::settings::Setting;
use super::sketch::{CODE_MARKS, Sketch, as_code, quoted};
use super::witness::{Hunt, Target};
use super::{Change, Comparison, Pair, Shift};
use crate::policy::binding::{Binding, Bindings, Position};
use crate::policy::field::{EventField, Field};
use crate::review::prover::Demand;
use crate::review::seeds::Seed;
use crate::review::terms::{Resolver, Term, TermId};
use crate::{Kind, Policy};

const CANDIDATES: usize = 6_000;
pub(super) const SECTIONS: [&str; 12] = [
    "lists",
    "patterns",
    "scorers",
    "tools",
    "programs",
    "rules",
    "limits",
    "prices",
    "exceptions",
    "profiles",
    "hooks",
    "tests",
];

/// A binding without its pattern, its options, and a search for its pattern.
type Parts = (String, Vec<String>, Option<TermId>);
type Resolved = Vec<Parts>;
type Table = fn(&Policy) -> &Bindings;

/// The `when` of each rule and limit in a policy's JSON form, by id.
pub(super) fn conditions(document: &Value) -> BTreeMap<String, Value> {
    let rules = ["rules", "limits"].into_iter().filter_map(|name| document[name].as_array()).flatten();
    rules.filter_map(|rule| Some((rule["id"].as_str()?.to_owned(), rule["when"].clone()))).collect()
}

impl Comparison<'_> {
    pub(super) fn section(&self, side: usize, name: &str) -> &[Value] {
        self.documents[side][name].as_array().map_or(&[], Vec::as_slice)
    }

    /// The JSON form of each rule and limit.
    pub(super) fn judging(&self, side: usize) -> impl Iterator<Item = &Value> {
        self.section(side, "rules").iter().chain(self.section(side, "limits"))
    }

    /// Rules whose text differs, whatever their behaviour does.
    pub(super) fn reworded_rules(&self) -> Vec<Change> {
        let old: BTreeMap<_, _> = self.judging(0).map(|rule| (rule["id"].as_str(), rule)).collect();
        let change = |new: &Value| {
            let (id, old) = (new["id"].as_str()?, *old.get(&new["id"].as_str())?);
            let is_secret =
                |rule: &Value| rule["tags"].as_array().is_some_and(|tags| tags.contains(&"secret".into()));
            if is_secret(old) && !is_secret(new) {
                return Some(Change::new(
                    id,
                    Shift::Loosens,
                    "no longer tagged secret, so its matches are not masked",
                ));
            }
            let keys: BTreeSet<_> =
                [old, new].into_iter().filter_map(Value::as_object).flat_map(|rule| rule.keys()).collect();
            let edited: Vec<_> =
                keys.into_iter().filter(|&key| old[key] != new[key]).map(String::as_str).collect();
            (!edited.is_empty())
                .then(|| Change::new(id, Shift::Neutral, format!("{} edited", edited.join(", "))))
        };
        self.judging(1).filter_map(change).collect()
    }

    /// Lists and patterns whose text differs, when no rule's behaviour does.
    pub(super) fn idle_changes(&self) -> Vec<Change> {
        let edited = |(side, section): (usize, &'static str)| {
            let others: HashSet<&Value> = self.section(1 - side, section).iter().collect();
            self.section(side, section).iter().filter(move |declared| !others.contains(declared))
        };
        let all = ["lists", "patterns", "scorers"]
            .into_iter()
            .flat_map(|name| [(0, name), (1, name)])
            .flat_map(edited);
        let ids: BTreeSet<_> = all.filter_map(|declared| declared["id"].as_str()).collect();
        ids.into_iter()
            .map(|id| Change::new(id, Shift::Neutral, "edited, with no effect on any rule"))
            .collect()
    }

    pub(super) fn version_notes(&self) -> Vec<String> {
        let content = |side: usize, pack: &Value| {
            SECTIONS
                .iter()
                .flat_map(|name| self.section(side, name))
                .filter(|declared| declared["pack"] == *pack)
                .collect::<Vec<_>>()
        };
        let note = |new: &Value| {
            let old = self.section(0, "packs").iter().find(|old| old["name"] == new["name"])?;
            let [before, after] =
                [old, new].map(|pack| semver::Version::parse(pack["version"].as_str()?).ok());
            let (name, before, after) = (new["name"].as_str()?, before?, after?);
            match after.cmp(&before) {
                std::cmp::Ordering::Less => {
                    Some(format!("pack {name} goes back from version {before} to {after}"))
                }
                std::cmp::Ordering::Equal if content(0, &new["name"]) != content(1, &new["name"]) => {
                    Some(format!("pack {name} changed, but its version is still {after}"))
                }
                _ => None,
            }
        };
        self.section(1, "packs").iter().filter_map(note).collect()
    }

    /// What a declaration does depends on every rule that reads its arguments, so only a witness can tell.
    pub(super) fn binding_changes(&mut self, setting: &Setting) -> Vec<Change> {
        let mut edited: BTreeMap<Pair<Resolved>, Vec<String>> = BTreeMap::new();
        let tables: [(&str, Table); 2] =
            [("tool", |policy| &policy.program.tools), ("program", |policy| &policy.program.programs)];
        for (subject, table) in tables {
            let names: BTreeSet<_> =
                self.policies.iter().flat_map(|policy| &table(policy).0).map(|bound| &bound.name).collect();
            for name in names {
                let pair = self.policies.map(|policy| {
                    let bindings =
                        table(policy).named(name).and_then(|bound| bound.bindings.get(&policy.archive).ok());
                    self.resolve(policy, bindings.map_or(&[], Vec::as_slice))
                });
                if pair[0] != pair[1] {
                    let own = [0, 1].map(|side| {
                        pair[side]
                            .iter()
                            .filter(|binding| !pair[1 - side].contains(binding))
                            .cloned()
                            .collect()
                    });
                    edited.entry(own).or_default().push(format!("{subject} {name}"));
                }
            }
        }
        let mut changes: Vec<_> =
            edited.iter().map(|(pair, names)| self.binding_change(pair, names, setting)).collect();
        if self.policies[0].program.overlooks_unclear && !self.policies[1].program.overlooks_unclear {
            let broken = std::iter::once(Seed::plain(Kind::ToolCall, "echo \"unclosed"));
            let witnesses = Hunt::new(self, setting, Target::Verdict).run(broken, [true, false], 1);
            let change = Change::new(
                "limit.unclear_command",
                Shift::Loosens,
                "a command that cannot be read no longer asks",
            );
            changes.extend(witnesses[0].is_some().then(|| change.shown_by(witnesses)));
        }
        changes
    }

    fn resolve(&mut self, policy: &Policy, bindings: &[Binding]) -> Resolved {
        let resolve = |binding: &Binding| {
            let pattern = binding
                .pattern
                .map(|pattern| Resolver::new(policy, None).pattern(&mut self.prover.terms, pattern));
            let search = pattern
                .map(|pattern| self.prover.terms.add(Term::Matches(Field::Event(EventField::Raw), pattern)));
            let options = binding
                .positions
                .iter()
                .filter_map(|at| if let Position::Option(name) = at { Some(name.clone()) } else { None });
            (format!("{:?}", Binding { pattern: None, ..binding.clone() }), options.collect(), search)
        };
        bindings.iter().map(resolve).collect()
    }

    fn binding_change(&mut self, pair: &Pair<Resolved>, names: &[String], setting: &Setting) -> Change {
        let others = if names.len() > 1 {
            format!(", as did that of {}", names[1..].join(", "))
        } else {
            String::new()
        };
        let change = |effect| Change::new(&names[0], effect, format!("declaration changed{others}"));
        let mut is_same = |(old, new): (&Parts, &Parts)| {
            let mut keeps = |narrow, wide| self.prover.proves(narrow, wide, Demand::Keeps);
            old.0 == new.0 && old.2.zip(new.2).is_some_and(|(old, new)| keeps(old, new) && keeps(new, old))
        };
        if pair[0].len() == pair[1].len() && pair[0].iter().zip(&pair[1]).all(&mut is_same) {
            return change(Shift::Neutral);
        }
        let searches =
            pair.each_ref().map(|bindings| bindings.iter().filter_map(|(.., search)| *search).collect());
        let fragments = Fragments::new(&mut self.prover, &searches, 3);
        let calls: Vec<_> =
            self.seeds(|_| true).into_iter().filter(|seed| seed.event().kind() == Kind::ToolCall).collect();
        let is_named = |seed: &Seed| {
            let written = serde_json::to_string(&seed.event()).unwrap_or_default().to_lowercase();
            names
                .iter()
                .filter_map(|name| name.split(' ').nth(1))
                .any(|name| written.contains(name.trim_matches('*')))
        };
        let seeds: Vec<_> = calls.iter().filter(|seed| is_named(seed)).cloned().collect();
        let candidates = seeds
            .iter()
            .cloned()
            .chain(loaded(fragments.plain(), &calls, names, pair))
            .chain(fragments.candidates(&seeds));
        let witnesses = Hunt::new(self, setting, Target::Verdict).run(candidates, [true, false], CANDIDATES);
        let effect = match witnesses {
            [Some(_), Some(_)] => Shift::Both,
            [Some(_), None] => Shift::Loosens,
            [None, _] => Shift::Unknown,
        };
        change(effect).shown_by(witnesses)
    }
}

/// Calls of the program in which each word of each fragment is in turn something that rules stop.
fn loaded<'a>(
    fragments: &'a [String],
    calls: &'a [Seed],
    names: &'a [String],
    pair: &'a Pair<Resolved>,
) -> impl Iterator<Item = Seed> {
    const ARGUMENTS: usize = 30;
    let is_simple = |seed: &&Seed| {
        !seed.text.is_empty() && quoted(&seed.text.replace(' ', "")).len() < seed.text.len() + 2
    };
    let (commands, arguments): (Vec<_>, Vec<_>) =
        calls.iter().filter(is_simple).partition(|seed| seed.is_command());
    let arguments = arguments.into_iter().filter(|seed| seed.text.contains('/')).take(ARGUMENTS);
    let payloads: Vec<_> =
        commands.into_iter().take(3).chain(arguments).map(|seed| seed.text.as_str()).collect();
    let mut texts = Vec::new();
    for fragment in fragments {
        let letters = fragment
            .match_indices(char::is_alphanumeric)
            .map(|(at, c)| (&fragment[..at], &fragment[at + c.len()..]));
        for (before, after) in letters.filter(|(_, after)| !after.starts_with(char::is_alphanumeric)) {
            texts.extend(payloads.iter().map(|payload| [before, payload, after].concat()));
        }
    }
    let program = names.iter().find_map(|name| name.strip_prefix("program "));
    texts.into_iter().filter(move |_| program.is_some()).flat_map(move |text| {
        let options = pair.iter().flatten().filter_map(|(_, options, _)| options.first());
        let words = options
            .map(|option| format!("{option} {}", quoted(&text)))
            .chain((0..CODE_MARKS.len()).map(|mark| as_code(&text, mark)));
        let line = |words| {
            let mut sketch = Sketch::default();
            (sketch.program, sketch.rest) = (program.map(String::from), vec![words]);
            Seed::plain(Kind::ToolCall, &sketch.finish())
        };
        words.map(line).collect::<Vec<_>>()
    })
}
