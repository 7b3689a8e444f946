//! Finds the shell commands of named tasks: in the `scripts` of a JSON manifest, or in a Makefile or its like.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::limits;

/// With no `names`, a Makefile runs its first target. `settings` may hold `NAME=VALUE`. It is `None` if the file cannot be read
/// in full.
pub(super) fn commands(file: &str, names: &[String], settings: &[String]) -> Option<Vec<String>> {
    let file = file.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if !["{", "//", "/*"].iter().any(|start| file.trim_start().starts_with(start)) {
        return Makefile::parse(&file.replace("\\\n", " "), settings).commands(names);
    }
    // Bun and Deno take comments and trailing commas.
    let manifest = jsonc_parser::parse_to_ast(&file, &<_>::default(), &<_>::default()).ok()?.value?;
    Some(scripts(&manifest.into(), names))
}

/// A package manager runs the scripts `preNAME` and `postNAME` around each.
fn scripts(manifest: &Value, names: &[String]) -> Vec<String> {
    let names = names.iter().flat_map(|name| ["pre", "", "post"].map(|stage| format!("{stage}{name}")));
    let tasks = names.flat_map(|name| [&manifest["scripts"][&name], &manifest["tasks"][&name]]);
    let lines = tasks.flat_map(|task| task.as_array().map_or(std::slice::from_ref(task), Vec::as_slice));
    lines.filter_map(|line| line.as_str().or(line["command"].as_str())).map(String::from).collect()
}

#[derive(Default)]
struct Makefile<'t> {
    variables: BTreeMap<&'t str, String>,
    rules: Vec<Rule<'t>>,
}

struct Rule<'t> {
    targets: &'t str,
    prerequisites: &'t str,
    recipe: Vec<&'t str>,
}

impl<'t> Makefile<'t> {
    /// Both sides of a condition are read.
    fn parse(text: &'t str, settings: &'t [String]) -> Self {
        let built_in = [("RM", "rm -f"), ("MAKE", "make"), ("CURDIR", ".")];
        let mut file =
            Self { variables: built_in.map(|(name, value)| (name, value.into())).into(), ..Self::default() };
        let mut is_in_rule = false;
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        {
            let colon = line.find(':').filter(|&colon| line.find('=').is_none_or(|sign| colon + 2 < sign));
            match (file.rules.last_mut(), colon, line.split_once('=')) {
                (Some(rule), ..) if is_in_rule && line.starts_with(['\t', ' ']) => rule.recipe.push(line),
                (_, Some(colon), _) => {
                    let rest = line[colon..].trim_start_matches(':');
                    let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                    file.rules.push(Rule { targets: &line[..colon], prerequisites, recipe: vec![recipe] });
                    is_in_rule = true;
                }
                (.., Some((left, value))) => {
                    let name = left
                        .trim_end_matches([':', '?', '+', '!'])
                        .split_whitespace()
                        .last()
                        .unwrap_or_default();
                    let old = file.variables.remove(name).filter(|_| left.ends_with('+'));
                    file.variables.insert(name, old.map_or(String::new(), |old| old + " ") + value.trim());
                    is_in_rule = false;
                }
                _ => {}
            }
        }
        let settings = settings.iter().filter_map(|setting| setting.split_once('='));
        file.variables.extend(settings.map(|(name, value)| (name, value.to_owned())));
        file
    }

    fn commands(&self, names: &[String]) -> Option<Vec<String>> {
        let (mut budget, mut by_target) = (4 * limits::SCRIPT_BYTES, BTreeMap::<_, Vec<_>>::new());
        let mut pending = Vec::from_iter(names.iter().filter(|name| !name.contains('=')).cloned());
        for rule in &self.rules {
            for target in self.expand(rule.targets, 0, &mut budget)?.split_whitespace() {
                pending.extend(
                    (pending.is_empty() && !target.starts_with(['.', '%'])).then(|| target.to_owned()),
                );
                by_target.entry(target.trim_start_matches('@').to_owned()).or_default().push(rule);
            }
        }
        let (mut seen, mut commands) = (BTreeSet::new(), Vec::new());
        while let Some(target) = pending.pop() {
            for rule in by_target.get(&target).filter(|_| seen.insert(target.clone())).into_iter().flatten() {
                pending.extend(
                    self.expand(rule.prerequisites, 0, &mut budget)?.split_whitespace().map(String::from),
                );
                for line in rule.recipe.iter().map(|line| line.trim_start_matches(['\t', ' ', '@', '-', '+']))
                {
                    commands.push(self.expand(&line.replace("$@", &target), 0, &mut budget)?);
                }
            }
        }
        commands.retain(|line| !line.trim().is_empty());
        Some(commands)
    }

    /// Gives shell text, in which a variable that the file does not set is one of the environment.
    fn expand(&self, mut text: &str, depth: usize, budget: &mut usize) -> Option<String> {
        *budget = budget.checked_sub(1 + text.len())?;
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            let mut open = 0;
            let closes = |c| {
                open += i32::from("({".contains(c)) - i32::from(")}".contains(c));
                open <= 0
            };
            let Some(end) = after.find(closes).filter(|&end| end > 0) else {
                expanded.push('$');
                text = after.strip_prefix('$').unwrap_or(after);
                *budget = budget.checked_sub(if open > 0 { after.len() } else { 0 })?;
                continue;
            };
            let name = &after[1..end];
            expanded += &match (self.variables.get(name), name.strip_prefix("shell ")) {
                _ if depth >= limits::SCRIPT_DEPTH => "${value}".to_owned(),
                (Some(value), _) => self.expand(value, depth + 1, budget)?,
                (_, Some(command)) => format!("$({})", self.expand(command, depth + 1, budget)?),
                _ if name.chars().all(super::lexer::is_name_char) => format!("${{{name}}}"),
                _ => "${value}".to_owned(),
            };
            text = &after[end + 1..];
        }
        Some(expanded + text)
    }
}

#[cfg(test)]
mod tests {
    fn commands(file: &str, names: &[&str]) -> Vec<String> {
        let names = Vec::from_iter(names.iter().map(|&name| name.to_owned()));
        super::commands(file, &names, &names).unwrap()
    }

    #[test]
    fn a_target_brings_its_prerequisites_and_variables() {
        let file = "OUT := a\r\nOUT += $(HOME)/b\r\n.PHONY: all\r\nall: tidy\r\n\techo $$x $@\r\ntidy:\r\n\t-@$(RM) \\\r\n$(OUT)\r\n";
        assert_eq!(commands(file, &[]), ["echo $x all", "rm -f  a ${HOME}/b"]);
        assert_eq!(commands(file, &["tidy", "OUT=c"]), ["rm -f  c"]);
    }

    #[test]
    fn a_script_brings_its_hooks() {
        assert_eq!(
            commands(r#"{"scripts": {"a": "one", "prea": "two", "b": "three"}}"#, &["a"]),
            ["two", "one"]
        );
    }

    #[test]
    fn variables_that_multiply_are_refused() {
        assert_eq!(super::commands("A = $(A)$(A)$(A)$(A)\nall:\n\t$(A)", &[], &[]), None);
    }
}
