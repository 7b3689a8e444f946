//! What a script's variables may hold. After a branch, or in a loop, that is any of several values.

use std::collections::BTreeMap;

use super::word::Word;

/// Branches can double the number of folders that a script may be in, so older values give way to an unknown one.
const MOST_AFTER_BRANCH: usize = 16;

/// The items of an array, or one word.
pub(super) type Value = Vec<Word>;
pub(super) type Changes = BTreeMap<String, Vec<Value>>;

#[derive(Default)]
pub(super) struct Variables {
    values: Changes,
    /// What each assignment replaced.
    journal: Vec<(String, Vec<Value>)>,
    /// The value being tried for each variable that has several.
    choices: Vec<Choice>,
    /// Whether some command is being read once for each of those values.
    pub is_choosing: bool,
    /// Roughly the bytes read or assigned since [`Self::take_work`].
    work: usize,
}

struct Choice {
    name: String,
    index: usize,
    count: usize,
}

impl Variables {
    /// The value being tried, if any is known.
    pub(super) fn get(&mut self, name: &str) -> Option<&Value> {
        let values = self.values.get(name)?;
        let chosen = self.choices.iter().find(|choice| choice.name == name && choice.count == values.len());
        let index = chosen.map_or(0, |choice| choice.index);
        if values.len() > 1 && chosen.is_none() {
            self.choices.push(Choice { name: name.to_owned(), index, count: values.len() });
        }
        let value = values.get(index)?;
        self.work += self.choices.len() + value.iter().map(Word::weight).sum::<usize>();
        Some(value)
    }

    /// Every value that it may have.
    pub(super) fn all(&self, name: &str) -> &[Value] {
        self.values.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns what it replaces. No values make the variable unknown.
    pub(super) fn set(&mut self, name: &str, values: Vec<Value>) -> &[Value] {
        self.work += weight(&values);
        let old = self.values.insert(name.to_owned(), values).unwrap_or_default();
        &self.journal.push_mut((name.to_owned(), old)).1
    }

    pub(super) fn set_word(&mut self, name: &str, word: Word) {
        self.set(name, vec![vec![word]]);
    }

    /// A short word can copy a long value, so each use counts against the call's allowance.
    pub(super) fn take_work(&mut self) -> usize {
        std::mem::take(&mut self.work)
    }

    pub(super) fn mark(&self) -> usize {
        self.journal.len()
    }

    /// Takes back the assignments since `mark`, and returns what they came to.
    pub(super) fn undo(&mut self, mark: usize) -> Changes {
        let mut changes = Changes::new();
        for (name, old) in self.journal.drain(mark..).rev() {
            let new = self.values.insert(name.clone(), old).unwrap_or_default();
            changes.entry(name).or_insert(new);
        }
        changes
    }

    /// The assignments since `mark` may not have happened, so the earlier values stay possible.
    pub(super) fn doubt(&mut self, mark: usize) {
        for (name, new) in self.undo(mark) {
            let mut values = self.values.get(&name).cloned().unwrap_or_default();
            self.work += weight(&values);
            if !values.is_empty() && values.len() + new.len() > MOST_AFTER_BRANCH {
                values.truncate(MOST_AFTER_BRANCH.saturating_sub(new.len()).max(1));
                values.push(vec![Word::unknown(&name)]);
            }
            let added: Vec<_> = new.into_iter().filter(|value| !values.contains(value)).collect();
            self.set(&name, [values, added].concat());
        }
    }

    pub(super) fn choices_made(&self) -> usize {
        self.choices.len()
    }

    /// Moves on to the next combination of the choices after the first `kept`, if there is one.
    pub(super) fn choose_again(&mut self, kept: usize) -> bool {
        while let Some(last) = self.choices.get_mut(kept..).and_then(<[_]>::last_mut) {
            last.index += 1;
            if last.index < last.count {
                return true;
            }
            self.choices.pop();
        }
        false
    }
}

fn weight(values: &[Value]) -> usize {
    values.iter().flatten().map(Word::weight).sum()
}
