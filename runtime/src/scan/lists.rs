//! The policy's lists that say what to read. Their entries are globs, in any letter case.

use ravelin_engine::Event;
use wildmatch::WildMatch;

use crate::{Error, Scanner};

pub(super) struct Globs(Vec<(String, WildMatch)>);

impl Globs {
    /// The entry that `name` fits. Unlike the name, it is the policy's own text.
    pub(super) fn entry_for(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(_, glob)| glob.matches(name)).map(|(entry, _)| entry.as_str())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.entry_for(name).is_some()
    }
}

pub(super) struct SkillLists {
    pub markers: Globs,
    pub script_files: Globs,
    pub script_interpreters: Globs,
    pub document_files: Globs,
    pub fence_languages: Globs,
    pub manifest_files: Globs,
    pub other_files: Globs,
    pub install_hooks: Globs,
}

impl Scanner<'_> {
    pub(super) fn list(&self, name: &'static str) -> Result<Vec<String>, Error> {
        let entries = self
            .guard
            .ask(&Event::outbound(""), |policy, event, context| policy.scanner_list(name, event, context));
        let entries = entries.map_err(|finding| Error::Unjudged(finding.message))?;
        entries.map(Vec::from_iter).ok_or(Error::NoList(name))
    }

    pub(super) fn skill_lists(&self) -> Result<SkillLists, Error> {
        let glob = |entry: String| (entry.clone(), WildMatch::new_case_insensitive(&entry));
        let globs = |name| self.list(name).map(|entries| Globs(entries.into_iter().map(glob).collect()));
        Ok(SkillLists {
            markers: globs("skills.markers")?,
            script_files: globs("skills.script_files")?,
            script_interpreters: globs("skills.script_interpreters")?,
            document_files: globs("skills.document_files")?,
            fence_languages: globs("skills.fence_languages")?,
            manifest_files: globs("skills.manifest_files")?,
            other_files: globs("skills.other_files")?,
            install_hooks: globs("skills.install_hooks")?,
        })
    }
}
