//! Judges together the files of a skill that use each other, and holds them against what the skill says of itself.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use serde_json::json;

use super::commands::file_name;
use super::findings::{Passage, ScanFinding};
use super::inventory::Item;
use super::lists::SkillLists;
use super::review::call;
use crate::Scanner;

/// The tag of the notes that only feed this step.
const TRAIT: &str = "trait";

impl Scanner<'_> {
    /// Adds the findings on each program to those on the files. A program's traits are kept only as its evidence.
    pub(super) fn review_programs(
        &self,
        items: &[Item],
        lists: &SkillLists,
        findings: Vec<ScanFinding>,
    ) -> Vec<ScanFinding> {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        findings.iter().for_each(|finding| by_file.entry(finding.file.as_str()).or_default().push(finding));
        let found_in = |files: &[&str]| {
            Vec::from_iter(files.iter().filter_map(|file| by_file.get(file)).flatten().copied())
        };
        let rules = |found: &[&ScanFinding]| BTreeSet::from_iter(found.iter().map(|it| it.rule.clone()));
        let manuals =
            Vec::from_iter(items.iter().map(|item| &*item.path).filter(|path| lists.markers.has(path)));
        let described = rules(&found_in(&manuals));
        let mut kept = Vec::from_iter(findings.iter().filter(|it| !self.is_tagged(&it.rule, TRAIT)).cloned());
        if kept.len() == findings.len() {
            return kept;
        }
        for files in programs(items, lists) {
            let found = found_in(&files);
            let Some(first) = found.iter().find(|it| self.is_tagged(&it.rule, TRAIT)) else { continue };
            let event = call("skill_program", json!({"found": rules(&found), "described": described}));
            let flagged = self.inspect(&event);
            if !flagged.is_empty() {
                let passage = Passage { file: &first.file, text: &files.join(", "), first_line: first.line };
                kept.extend(self.locate(&flagged, passage));
                kept.extend(found.into_iter().filter(|it| self.is_tagged(&it.rule, TRAIT)).cloned());
            }
        }
        kept
    }
}

/// Groups the files that are no documents. One that names another, as an import or a path does, joins its group.
fn programs<'i>(items: &'i [Item], lists: &SkillLists) -> Vec<Vec<&'i str>> {
    let code = Vec::from_iter(items.iter().filter(|item| !lists.document_files.has(file_name(&item.path))));
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for (at, item) in code.iter().enumerate() {
        let stem = file_name(&item.path).split(|c| !is_in_name(c)).find(|word| !word.is_empty());
        named.entry(stem.unwrap_or(&item.path)).or_default().push(at);
    }
    let mut groups = UnionFind::new(code.len());
    for (at, item) in code.iter().enumerate() {
        for text in item.content.iter().flatten().flat_map(|content| content.readings()) {
            for word in text.split(|c| !is_in_name(c)) {
                let Some(files) = named.get_mut(word).filter(|files| **files != [at]) else { continue };
                for &file in &*files {
                    groups.union(at, file);
                }
                // They are one group now, so the next mention need only join the first.
                files.truncate(1);
            }
        }
    }
    let mut programs = BTreeMap::<_, Vec<_>>::new();
    for (item, group) in code.iter().zip(groups.into_labeling()) {
        programs.entry(group).or_default().push(item.path.as_str());
    }
    programs.into_values().collect()
}
