//! Compiles the exceptions to rules.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::Code;
use crate::Kind;
use crate::compile::Compiler;
use crate::compile::fields::Scope;
use crate::compile::packs::{Unit, declarations};
use crate::policy::program::{Exception, SECRET_TAG};
use crate::syntax::ast::{self, Item};

impl<'a> Compiler<'a> {
    pub(in crate::compile) fn exceptions(&mut self, units: &'a [Unit], now: Timestamp) -> Vec<Exception> {
        let declared = declarations(units).filter_map(|(unit, declaration)| match &declaration.item {
            Item::Exception(exception) => Some((unit, exception)),
            _ => None,
        });
        declared.filter_map(|(unit, exception)| self.exception(unit, exception, now)).collect()
    }

    fn exception(
        &mut self,
        unit: &'a Unit,
        exception: &'a ast::Exception,
        now: Timestamp,
    ) -> Option<Exception> {
        let rules = self.names.select(unit, &exception.selector, &mut self.report);
        let selected = rules.iter().map(|&id| self.names.rules[id].rule);
        // The rules for secrets also judge results.
        let has_secrets = selected.clone().any(|rule| rule.tags.iter().any(|tag| tag == SECRET_TAG));
        let mut kinds = Vec::from_iter(selected.flat_map(|rule| rule.kinds.clone()));
        kinds.extend(has_secrets.then_some(Kind::Inbound));
        kinds.sort();
        kinds.dedup();
        // The last day counts in full. A date too late to represent never arrives.
        let expiry = exception.until.as_ref().and_then(|until| {
            let expiry = TimeZone::UTC.to_timestamp(until.value.tomorrow().ok()?.into()).ok()?;
            if expiry <= now {
                let message = format!("this exception ended on {until} and no longer applies");
                self.report.add(
                    Code::ExpiredException,
                    until.span,
                    message,
                    "remove it, or review it and set a new date",
                );
            }
            Some(expiry)
        });
        let when = self.condition(
            Scope {
                unit,
                kinds: &kinds,
                rule: None,
                in_match: false,
                in_element: false,
                may_judge: false,
                items: &[],
            },
            &exception.when,
        )?;
        Some(Exception { rules, when, reason: exception.reason.clone(), expiry })
    }
}
