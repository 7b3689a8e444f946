//! The lists that tell the scanners of files and skills what to read.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Context, Event, Finding, Policy};

/// They count as used, though no rule may name them.
pub(crate) const NAMES: [&str; 11] = [
    "files.watched",
    "files.workspaces",
    "skills.document_files",
    "skills.fence_languages",
    "skills.folders",
    "skills.install_hooks",
    "skills.manifest_files",
    "skills.markers",
    "skills.other_files",
    "skills.script_files",
    "skills.script_interpreters",
];

/// Those that only say where to look. An entry in another can have a script read as a document.
const PLACES: [&str; 3] = ["files.watched", "files.workspaces", "skills.folders"];

/// The entries of each list, under `None`, and what each profile adds, under its name.
pub(crate) type ScannerLists = BTreeMap<(String, Option<String>), BTreeSet<String>>;

impl Policy {
    /// The entries of a list that the scanners read, such as `files.watched`, under the profile in force for `event`.
    /// `None` if the policy lacks it.
    pub fn scanner_list(
        &self,
        name: &str,
        event: &Event,
        context: &Context,
    ) -> Result<Option<BTreeSet<String>>, Box<Finding>> {
        let own = self.own_scanner_list(name, event, context)?;
        let above =
            self.organisation().map(|it| it.own_scanner_list(name, event, &self.context_above(context)));
        let Some(mut above) = above.transpose()?.flatten() else { return Ok(own) };
        above.extend(own.into_iter().flatten().filter(|_| PLACES.contains(&name)));
        Ok(Some(above))
    }

    fn own_scanner_list(
        &self,
        name: &str,
        event: &Event,
        context: &Context,
    ) -> Result<Option<BTreeSet<String>>, Box<Finding>> {
        let lists = self.program.scanner_lists.get(&self.archive)?;
        let entries = |profile: Option<&String>| lists.get(&(name.to_owned(), profile.cloned()));
        let chain = self.profile(event, context)?.into_iter().flat_map(|profile| &profile.chain);
        let added = chain.filter_map(|profile| entries(Some(profile))).flatten();
        Ok(entries(None).map(|shared| shared.iter().chain(added).cloned().collect()))
    }
}
