//! Finds what no example exercises.

use std::collections::{BTreeMap, BTreeSet};

use super::regexes::Groups;
use crate::compile::{self, Blueprint};
use crate::evaluate::{Probe, Trace};
use crate::policy::program::{Cleaning, Trigger};
use crate::{Compilation, Context, Span};

/// Something that no example exercises.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Untested {
    /// What it is.
    pub gap: Gap,
    /// The rule's name, the list's, or the alternative.
    pub span: Span,
    /// The rule's id, the entry or the alternative. It quotes the file, so mask it.
    pub text: String,
}

words! {
    /// A kind of thing that examples can exercise.
    pub enum Gap {
        /// A rule that fires on no `hit`.
        Rule,
        /// An entry of a list that no example's value fits.
        Entry,
        /// An alternative of a regex that no example's match goes through.
        Alternative,
    }
}

impl Compilation {
    /// What the rules of the files that were given hold, and their examples leave untested.
    pub fn untested(&self, context: &Context) -> Vec<Untested> {
        let Some(policy) = &self.policy else { return Vec::new() };
        let (mut trace, mut fired) = (Trace::default(), BTreeSet::new());
        for example in self.examples().filter(|example| example.is_own) {
            let probe = Probe { policy, event: example.event, context: &example.context(context) };
            if probe.trace(example.rule, &mut trace) && example.is_hit {
                fired.insert(example.rule);
            }
            if let Trigger::Clean(Cleaning::Remove { pattern, .. }) = policy.rules()[example.rule].trigger {
                trace.texts.entry(pattern).or_default().extend(example.event.text().map(String::from));
            }
        }
        let Blueprint { rules, patterns, choices, lists } = compile::blueprint(self);
        let mut passed = BTreeSet::new();
        for (pattern, regex) in patterns.iter().filter(|(pattern, _)| trace.texts.contains_key(pattern)) {
            let groups = Groups::new(regex);
            passed.extend(trace.texts[pattern].iter().flat_map(|text| groups.passed(text)));
        }
        // An entry may be searched for in one place and compared with in another.
        let mut is_tested: BTreeMap<Untested, bool> = BTreeMap::new();
        for (number, untested) in choices {
            *is_tested.entry(untested).or_default() |= passed.contains(&number);
        }
        for (list, untested) in lists {
            let fits = trace.entries.contains(&(list, untested.text.clone()));
            *is_tested.entry(untested).or_default() |= fits;
        }
        // A limit has no examples; scenarios try it.
        let rules = rules.into_iter().filter(|&(rule, _)| policy.rules()[rule].limit().is_none());
        is_tested.extend(rules.map(|(rule, untested)| (untested, fired.contains(&rule))));
        is_tested.into_iter().filter(|(_, is_tested)| !is_tested).map(|(untested, _)| untested).collect()
    }
}
