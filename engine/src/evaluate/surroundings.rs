//! The fields that say where a call would run: its folder, repository, branch and cluster.

use super::conditions::{Evaluator, Scope};
use super::values::Value;
use crate::call::Command;
use crate::call::paths::{below, in_home, tidy};
use crate::policy::field::EventField;

impl<'a> Evaluator<'a> {
    /// The command that is being tested or, in an exception, the one that its finding is about.
    fn command_in(&self, scope: Scope) -> Option<&'a Command> {
        let of_finding = || self.command_of(scope.finding??.item?);
        self.call.call.commands.get(scope.items.command.or_else(of_finding)?)
    }

    /// An exception for a folder must not excuse a command that has left it, so there `cwd` follows the command out.
    pub(super) fn cwd(&self, given: &str, scope: Scope) -> Value<'static> {
        let folders = &self.call.call.folders;
        let folder = self
            .command_in(scope)
            .filter(|it| scope.finding.is_some() && !it.folder.is_empty())
            .map(|it| tidy(&it.folder));
        let cwd = folder
            .filter(|folder| below(folder, &folders.project).is_none())
            .unwrap_or_else(|| given.to_owned());
        let short = in_home(&cwd, &self.context.machine.home);
        std::iter::once(cwd).chain(short).collect()
    }

    /// Each is that of the path or the command that is being tested, or else of the call.
    pub(super) fn surroundings(&self, field: EventField, scope: Scope) -> Value<'a> {
        let (call, facts, command) = (self.call.call, &self.call.facts, self.command_in(scope));
        let switched = match (field, command) {
            (EventField::Branch, Some(command)) => &command.branches[..],
            (EventField::KubeContext, Some(command)) => &command.kube_contexts,
            _ => &[],
        };
        let path = scope.items.path.map(|number| &self.call.paths[number].path.joined);
        let place = path
            .or(command.map(|it| &it.folder).filter(|it| !it.is_empty()))
            .unwrap_or(&call.folders.project);
        let repository = facts.repositories.get(&tidy(place));
        let found = match (field, repository) {
            _ if !switched.is_empty() => return Value::texts(switched),
            (EventField::KubeContext, _) => {
                Vec::from_iter(facts.kube_contexts.get(&call.kube_config(command)).cloned())
            }
            (EventField::Branch, Some(it)) => Vec::from_iter(it.branch.clone()),
            (_, Some(it)) => {
                [it.origin.clone(), Some(it.root.clone()), in_home(&it.root, &call.folders.home)]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            (_, None) => Vec::new(),
        };
        found.into_iter().chain(facts.supposed.get(&field).cloned()).collect()
    }
}
