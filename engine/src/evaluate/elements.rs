//! Reads a call's arguments, and goes through the arrays among them.

use std::rc::Rc;

use serde_json::Value as Json;

use super::conditions::{Evaluator, Scope};
use super::target::Place;
use super::values::Value;
use crate::limits::Refusal;
use crate::matcher::Budget;
use crate::passages;
use crate::policy::field::Field;
use crate::policy::program::Condition;

/// A part of the arguments, with the name that findings give it.
pub(super) type Element<'e> = (Rc<str>, &'e Json);

impl<'a> Evaluator<'a> {
    /// The values that an argument's keys lead to. In an element that has no key of that name, `value` is the element.
    pub(super) fn arguments<'v>(&'v self, field: &Field, scope: Scope<'v>) -> Vec<Element<'v>> {
        let mut found = Vec::new();
        match (field, self.event.args(), scope.element) {
            (Field::Argument(keys), Some(args), _) => found = passages::arguments(args, keys),
            (Field::Element(keys), _, Some((name, element))) => {
                let is_itself = keys.first().is_some_and(|key| key == "value" && element.get(key).is_none());
                passages::descend(name.clone(), element, &keys[usize::from(is_itself)..], &mut found);
            }
            _ => {}
        }
        found.retain(|(_, value)| !value.is_null());
        found
    }

    /// A value that is no array counts as an array of one.
    fn elements<'v>(&'v self, field: &Field, scope: Scope<'v>) -> Vec<Element<'v>> {
        let items = |(name, value): Element<'v>| match value {
            Json::Array(items) => {
                (0usize..).map(|at| passages::child(&name, &at.to_string())).zip(items).collect()
            }
            single => vec![(name, single)],
        };
        self.arguments(field, scope).into_iter().flat_map(items).collect()
    }

    pub(super) fn any_element(
        &self,
        field: &Field,
        test: &'a Condition,
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<bool, Refusal> {
        let mut holds = false;
        for element in self.elements(field, scope) {
            self.searcher.budget.spend(Budget::PER_ITEM)?;
            // A server may parse a string of JSON, which the test cannot look into.
            let is_opaque = element.1.as_str().is_some_and(|text| text.trim_start().starts_with(['[', '{']));
            holds |= self.holds(test, Scope { element: Some(&element), ..scope }, places)?
                || is_opaque && scope.doubt;
        }
        Ok(holds)
    }

    pub(super) fn count(&self, field: &Field, scope: Scope) -> Value<'static> {
        Value::Number(self.elements(field, scope).len() as f64)
    }

    /// With a part that is negative or no number, it is none either, and so never passes a cap.
    pub(super) fn sum(&self, field: &Field, scope: Scope) -> Value<'static> {
        let numbers = self
            .elements(field, scope)
            .into_iter()
            .map(|(_, it)| Value::from(it).number().filter(|&it| it >= 0.0));
        numbers.sum::<Option<f64>>().map_or(Value::from(""), Value::Number)
    }
}
