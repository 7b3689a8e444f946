//! Checks the `hooks` block, and turns each `use` in it into a profile.

use super::Compiler;
use super::packs::{Unit, declarations};
use crate::diagnostic::suggest;
use crate::policy::hooks::{Hooks, NO_RULES, Stage};
use crate::policy::program::Profile;
use crate::syntax::ast::{self, Item};
use crate::{Code, Hook};

impl Compiler<'_> {
    pub(super) fn hooks(&mut self, units: &[Unit], profiles: &mut Vec<Profile>) -> Option<Hooks> {
        let mut blocks = declarations(units).filter_map(|(unit, declaration)| match &declaration.item {
            Item::Hooks(hooks) => Some((unit, hooks)),
            _ => None,
        });
        let (unit, declared) = blocks.next()?;
        blocks.for_each(|(_, again)| self.report.duplicate("`hooks`", again.keyword, declared.keyword));
        profiles.push(self.bare_profile(vec![NO_RULES.to_owned()], false));
        let mut hooks = Hooks { block: self.stage(unit, &declared.block, profiles), ..Hooks::default() };
        for (hook, stage) in &declared.own {
            if hooks.own.insert(hook.value, self.stage(unit, stage, profiles)).is_some()
                && let Some((first, _)) = declared.own.iter().find(|(first, _)| first.value == hook.value)
            {
                self.report.duplicate(&format!("`{hook}`"), hook.span, first.span);
            }
        }
        let skipped = Hook::all().filter(|&hook| hooks.skips(hook) && !hooks.is_off(hook));
        let skipped = Vec::from_iter(skipped.map(|hook| format!("`{hook}`"))).join(", ");
        if !skipped.is_empty() {
            let help = "add `profile default` to the block, or give each of them `off`";
            let message = format!("no rule is chosen for {skipped}, so nothing is judged there");
            self.report.add(Code::SkippedHook, declared.keyword, message, help);
        }
        Some(hooks)
    }

    fn stage(&mut self, unit: &Unit, stage: &ast::Stage, profiles: &mut Vec<Profile>) -> Stage {
        let declared = || profiles.iter().filter(|profile| profile.is_declared()).map(Profile::name);
        if let Some(name) = &stage.profile
            && !declared().any(|known| known == name.value)
            && !self.names.is_broken(&name.value)
        {
            let help =
                suggest(&name.value, declared(), "declare it; the standard profiles need `import std`");
            self.report.add(Code::UnknownName, name.span, format!("there is no profile `{name}`"), help);
        }
        let uses = stage.use_clause();
        if let Some(name) = &uses {
            let mut profile = self.bare_profile(vec![name.clone()], false);
            for rule in stage.uses.iter().flat_map(|each| self.names.select(unit, each, &mut self.report)) {
                profile.enabled[rule] = true;
            }
            profiles.push(profile);
        }
        let ast::Stage { is_on, is_report_only, on_error, timeout, .. } = *stage;
        let profile = stage.profile.as_ref().map(ToString::to_string);
        Stage { is_on, profile, uses, is_report_only, on_error, timeout }
    }
}
