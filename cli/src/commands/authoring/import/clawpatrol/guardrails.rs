//! `guardrails`, as a `hooks` block and a profile for each choice of detectors.

use anyhow::{Result, bail};
use ravelin_engine::Hook;

use super::Importer;
use super::config::Table;

/// What the table `guardrails`, or one hook in it, chooses to run.
enum Choice {
    Unsaid,
    Nothing,
    Profile(String),
}

impl Importer<'_> {
    pub(super) fn guardrails(&mut self, mut table: Table) -> Result<()> {
        let is_on = table.flag("enabled")?.unwrap_or(true);
        let shared = self.choice("guardrails", &mut table)?;
        let mut clauses = Vec::from_iter((!is_on).then(|| "off".to_owned()));
        if let Choice::Profile(name) = &shared {
            clauses.push(format!("profile {name}"));
        }
        if table.flag("blockOnViolation")? == Some(false) {
            clauses.push("report_only".to_owned());
        }
        match table.text("failMode")?.map(|mode| mode.to_lowercase()).as_deref() {
            None => clauses.push("on_error open".to_owned()),
            Some(mode @ ("open" | "closed")) => clauses.push(format!("on_error {mode}")),
            Some(_) => bail!("`{}` must be \"open\" or \"closed\"", table.place("failMode")),
        }
        clauses.extend(table.count("timeoutMs")?.map(|milliseconds| format!("timeout {milliseconds}ms")));
        let (mut hooks, mut own) = (table.table("hooks")?, Vec::new());
        for hook in Hook::all() {
            let mut settings = hooks.table(&camel_case(hook))?;
            own.push((hook, settings.flag("enabled")?, self.choice(hook.into(), &mut settings)?));
            self.close(&settings);
        }
        let is_unsaid = |choice: &Choice| matches!(choice, Choice::Unsaid);
        let is_standard = is_unsaid(&shared) && own.iter().all(|(.., choice)| is_unsaid(choice));
        for (hook, is_enabled, choice) in &own {
            let has_rules =
                matches!((choice, &shared), (Choice::Profile(_), _) | (Choice::Unsaid, Choice::Profile(_)));
            let runs = is_enabled.unwrap_or(is_on) && (has_rules || is_standard);
            let mut block =
                Vec::from_iter((runs != is_on).then(|| if runs { "on" } else { "off" }.to_owned()));
            if let Choice::Profile(name) = choice {
                block.push(format!("profile {name}"));
            }
            clauses.extend((!block.is_empty()).then(|| format!("{hook} {{ {} }}", block.join("\n"))));
        }
        self.pack.declare(&format!("\nhooks {{\n{}\n}}\n", clauses.join("\n")));
        self.keep_rules_to_hooks();
        let scope = if is_standard {
            "it chooses no detector or policy, so the standard rules apply"
        } else {
            "hooks run only what it chose; for Ravelin's own rules too, let each profile say `extends default`"
        };
        self.pack.note(&table.path, scope);
        self.close(&hooks);
        self.close(&table);
        Ok(())
    }

    /// A policy overrules the detectors beside it.
    fn choice(&mut self, wish: &str, table: &mut Table) -> Result<Choice> {
        let (policy, detectors) = (table.text("policyName")?, table.table("detectors")?);
        let statements = match policy {
            Some(policy) => {
                if !detectors.keys().is_empty() {
                    self.leave_out(&detectors.path, "the `policyName` beside it overrules it");
                }
                vec![format!("use {}", self.policy_rule(&policy))]
            }
            None if detectors.keys().is_empty() => return Ok(Choice::Unsaid),
            None => self.detectors(detectors)?,
        };
        if statements.is_empty() {
            return Ok(Choice::Nothing);
        }
        let name = self.pack.name(wish);
        self.pack.declare(&format!("\nprofile {name} {{\n{}\n}}\n", statements.join("\n")));
        Ok(Choice::Profile(name))
    }

    /// The standard `default` would take them all in, for every event that names no hook.
    fn keep_rules_to_hooks(&mut self) {
        let mut names = Vec::from_iter(self.hook_rules.values().map(String::as_str));
        names.sort_unstable();
        if !names.is_empty() {
            let about = "## The scanners, and other events that name no hook, have the standard rules.";
            self.pack.declare(&format!("\n{about}\nprofile default {{ off {} }}\n", names.join(", ")));
        }
    }
}

fn camel_case(hook: Hook) -> String {
    let mut words = <&str>::from(hook).split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}
