//! Puts files, and the commands in them, to the rules.

use std::collections::HashSet;

use ravelin_engine::{Body, Context, Event, Finding, Role, Rule, Timestamp};
use serde_json::{Map, Value, json};

use super::commands::{Script, scripts};
use super::findings::{Passage, ScanFinding};
use super::inventory::Item;
use super::lists::SkillLists;
use super::reading::{Content, Obstacle};
use crate::{Scanner, mask};

/// The most scripts that are judged in one skill. A line that is judged on its own counts as one.
const MOST_SCRIPTS: usize = 20_000;
/// A made-up folder, so that a verdict does not depend on where the skill or the scanner is.
const WORKING_FOLDER: &str = "/srv/workspace";

impl Scanner<'_> {
    pub(super) fn review_file(&self, file: &str, content: &Content, role: Role) -> Vec<ScanFinding> {
        let mut found = Vec::new();
        for text in content.readings() {
            let event = Event::from(Body::File { path: file.to_owned(), text, role });
            let mut findings = self.inspect(&event);
            findings.extend(content.is_cut().then(|| Obstacle::TooLarge.into()));
            let text = event.text().unwrap_or_default();
            found.extend(self.locate(&findings, Passage { file, text, first_line: 1 }));
        }
        found
    }

    pub(super) fn review_skill(&self, items: &[Item], lists: &SkillLists) -> Vec<ScanFinding> {
        let (mut findings, mut budget) = (Vec::new(), MOST_SCRIPTS);
        for Item { path, link, content } in items {
            let reviewed = content.as_ref().map_err(|&obstacle| obstacle).and_then(|content| {
                let Some(content) = content else { return Ok(()) };
                findings.extend(self.review_file(path, content, Role::Skill));
                // A shell runs a script whatever its first bytes are, so a program is read for commands too.
                for text in content.readings() {
                    for mut script in scripts(path, &text, lists)? {
                        if script.found_in == "text" {
                            script.blank(&self.prose_lines(&script));
                        }
                        self.review_script(path, &script, &mut budget, &mut findings)?;
                    }
                }
                if content.is_program() { Err(Obstacle::Executable) } else { Ok(()) }
            });
            if let Err(obstacle) = reviewed {
                findings.extend(self.obstructed(obstacle, path, link.as_deref()));
            }
        }
        self.review_programs(items, lists, findings)
    }

    pub(super) fn obstructed(&self, obstacle: Obstacle, file: &str, link: Option<&str>) -> Vec<ScanFinding> {
        self.locate(&[obstacle.into()], Passage { file, text: link.unwrap_or(file), first_line: 1 })
    }

    fn review_script(
        &self,
        file: &str,
        script: &Script,
        budget: &mut usize,
        found: &mut Vec<ScanFinding>,
    ) -> Result<(), Obstacle> {
        let mut review = |script: &Script, is_fragment: bool| {
            *budget = budget.checked_sub(1).ok_or(Obstacle::TooMany)?;
            let args =
                json!({"command": script.command(), "found_in": script.found_in, "heading": script.heading});
            let mut findings = self.inspect(&call("skill_command", args));
            findings.retain(|finding| !is_fragment || !self.is_unclear(finding));
            found.extend(
                self.locate(&findings, Passage { file, text: &script.text, first_line: script.first_line }),
            );
            Ok(())
        };
        review(script, false)?;
        // A placeholder such as `<id>` hides the lines after it from a parser, but not from the model that types them.
        let lines = script.lines();
        if lines.len() > 1 && self.is_garbled(script) {
            lines.iter().try_for_each(|line| review(line, true))?;
        }
        Ok(())
    }

    /// The lines of a block that the policy takes for no commands.
    fn prose_lines(&self, script: &Script) -> HashSet<usize> {
        let event = call("skill_block", json!({"lines": Vec::from_iter(script.text.lines())}));
        // A blanked line is judged by neither layer, so under an organisation the local policy has no say.
        let is_prose = |rule: &Rule| rule.tags.iter().any(|tag| tag == "prose");
        let deciding = match self.guard.policy().organisation() {
            Some(organisation) if organisation.rules().iter().any(is_prose) => Some(organisation),
            Some(_) => mask::standard_policy().ok(),
            None => None,
        };
        let findings = match deciding {
            Some(policy) => policy.judge(&event, &Context::at(Timestamp::now())).findings,
            None => self.guard.preview(&event).findings,
        };
        let policy = deciding.unwrap_or(self.guard.policy());
        let prose = findings.into_iter().filter(|it| policy.rule_named(&it.rule).is_some_and(is_prose));
        prose.filter_map(|finding| finding.field?.strip_prefix("args.lines.")?.parse().ok()).collect()
    }

    /// Whether the script cannot be parsed. It is judged as a call to `exec`, since a policy may excuse that in a skill.
    fn is_garbled(&self, script: &Script) -> bool {
        let event = call("exec", json!({"command": script.command()}));
        let verdict = self.guard.preview(&event);
        verdict.findings.iter().any(|finding| self.is_unclear(finding) || finding.rule.starts_with("limit."))
    }

    fn is_unclear(&self, finding: &Finding) -> bool {
        self.is_tagged(&finding.rule, "unclear")
    }

    pub(super) fn is_tagged(&self, rule: &str, tag: &str) -> bool {
        self.guard.policy().rule_named(rule).is_some_and(|rule| rule.tags.iter().any(|it| it == tag))
    }
}

pub(super) fn call(tool: &str, args: Value) -> Event {
    let args = if let Value::Object(args) = args { args } else { Map::new() };
    Body::ToolCall { tool: tool.to_owned(), args, cwd: Some(WORKING_FOLDER.to_owned()) }.into()
}
