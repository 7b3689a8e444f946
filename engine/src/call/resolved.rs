//! Every place that a call's paths may lead to: as written, through links, and through globs.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Call;
use super::paths::{Path, below, in_home, tidy};
use crate::limits::Refusal;
use crate::matcher::Budget;
use crate::policy::field::EventField;
use crate::policy::globs::{self, Component, Listed};
use crate::policy::item::{Access, Via, Whereabouts};
use crate::policy::list::is_glob;
use crate::policy::program::Program;
use crate::{Facts, Need, Policy};

/// A call, with what is known of the world around it.
pub(crate) struct Resolved<'a> {
    pub call: &'a Call,
    pub facts: Rc<Facts>,
    /// In order of command.
    pub paths: Vec<Reached<'a>>,
    /// The guard's own files and folders.
    guarded: &'a [String],
}

pub(crate) struct Reached<'a> {
    pub path: &'a Path,
    pub resolved: String,
    /// The same with a leading `~`, if it is in the home.
    pub in_home: Option<String>,
}

impl Path {
    /// The part in which links count, and the rest. Deleting a link leaves its target alone.
    fn linked(&self) -> Option<(&str, &str)> {
        let is_local = !self.is_remote && self.joined.starts_with('/');
        let end = self.joined.rfind('/').filter(|_| self.access.contains(&Access::Delete));
        is_local.then(|| self.joined.split_at(end.unwrap_or(self.joined.len())))
    }

    /// The folder and the glob of names, if only the last component has wildcards.
    fn listing(&self) -> Option<(&str, &str)> {
        let is_wanted = self.is_glob && !self.is_remote && self.access != [Access::List];
        self.joined
            .rsplit_once('/')
            .filter(|(folder, _)| is_wanted && folder.starts_with('/') && !is_glob(folder))
    }
}

impl Call {
    pub(crate) fn needs(&self, policy: &Policy, needs: &mut BTreeSet<Need>) {
        let linked = self.paths.iter().filter_map(Path::linked).map(|(linked, _)| linked.to_owned());
        needs.extend(linked.map(Need::Path));
        needs.extend(
            self.paths.iter().filter_map(Path::listing).map(|(folder, _)| Need::Folder(folder.to_owned())),
        );
        if !self.paths.is_empty() {
            let listed = policy.entries(&policy.program.folder_lists);
            let folders = listed.map(|folder| self.folders.join(&self.folders.project, folder));
            needs.extend(folders.chain([self.folders.project.clone()]).map(Need::Path));
        }
        needs.extend(self.scripts.iter().cloned().map(Need::Script));
        if policy.program.reads.contains(&EventField::Repository)
            || policy.program.reads.contains(&EventField::Branch)
        {
            let folders =
                self.commands.iter().map(|it| &it.folder).chain(self.paths.iter().map(|it| &it.joined));
            needs.extend(folders.chain([&self.folders.project]).map(|it| Need::Repository(tidy(it))));
        }
        if policy.program.reads.contains(&EventField::KubeContext) {
            let commands = self.commands.iter().map(Some).chain([None]);
            needs.extend(commands.map(|command| Need::KubeContext(self.kube_config(command))));
        }
        let named = self
            .urls
            .iter()
            .filter(|url| url.via != Via::Text && url.address.is_none() && url.scheme != "file");
        let hosts = named.filter_map(|url| url.host.clone()).filter(|host| !host.contains('$'));
        needs.extend(hosts.map(Need::Host));
    }
}

impl<'a> Resolved<'a> {
    pub(crate) fn new(
        call: &'a Call,
        policy: &Policy,
        facts: Rc<Facts>,
        guarded: &'a [String],
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let mut paths = Vec::new();
        for path in &call.paths {
            // The shell's own folder, which is where relative paths start.
            let own = ["/proc/self/cwd", "/proc/thread-self/cwd"]
                .iter()
                .find_map(|alias| below(&path.joined, alias));
            let mut places =
                vec![tidy(&own.map_or(path.joined.clone(), |rest| call.folders.project.clone() + rest))];
            let real =
                path.linked().and_then(|(linked, rest)| Some(facts.real_path(linked)?.to_owned() + rest));
            places.extend(real.as_deref().map(tidy).filter(|real| *real != places[0]));
            if path.is_glob || path.joined.contains("${") {
                for place in places.clone() {
                    places.extend(expand(path, &place, call, policy, budget)?);
                }
                places.extend(listed(path, &facts, budget)?);
                places.sort();
                places.dedup();
            }
            budget.spend(places.iter().map(|place| place.len() + Budget::PER_ITEM).sum())?;
            paths.extend(places.into_iter().map(|resolved| {
                let in_home = in_home(&resolved, &call.folders.home);
                Reached { path, resolved, in_home }
            }));
        }
        Ok(Self { call, facts, paths, guarded })
    }

    /// `folder` as written, and where it really is.
    fn spellings(&self, folder: &str) -> impl Iterator<Item = String> {
        let joined = self.call.folders.join(&self.call.folders.project, folder);
        std::iter::once(tidy(&joined)).chain(self.facts.real_path(&joined).map(tidy))
    }

    pub(crate) fn is_under(&self, path: &str, folder: &str) -> bool {
        !folder.is_empty() && self.spellings(folder).any(|folder| below(path, &folder).is_some())
    }

    pub(crate) fn is_guarded(&self, path: &str) -> bool {
        self.guarded.iter().any(|own| below(path, own).is_some())
    }

    pub(crate) fn is_above_guard(&self, path: &str) -> bool {
        path.starts_with('/')
            && self.guarded.iter().any(|own| below(own, path).is_some_and(|rest| !rest.is_empty()))
    }

    pub(crate) fn whereabouts(&self, path: &str) -> Whereabouts {
        let seen_from = |project: String| match below(path, &project) {
            _ if !path.starts_with('/') => Whereabouts::Unknown,
            Some("") if project != "/" => Whereabouts::Top,
            _ if path == project => Whereabouts::Top,
            // From the root, everything would be inside.
            Some(_) if project != "/" => Whereabouts::Inside,
            _ if below(&project, path).is_some() => Whereabouts::Above,
            _ => Whereabouts::Outside,
        };
        self.spellings(&self.call.folders.project).map(seen_from).min().unwrap_or(Whereabouts::Unknown)
    }
}

/// What a glob stands for: the paths that the policy lists, and its folder if it takes all that is in it.
fn expand(
    path: &Path,
    place: &str,
    call: &Call,
    policy: &Policy,
    budget: &Budget,
) -> Result<Vec<String>, Refusal> {
    let glob = globs::components(place, path.is_glob);
    if !glob.iter().any(|component| is_glob(component)) {
        return Ok(Vec::new());
    }
    let takes_all = |name: &&String| {
        path.is_glob && name.contains('*') && name.chars().all(|c| "*?.".contains(c)) && *name != "*.*"
    };
    let kept = glob.len() - glob.iter().rev().take_while(takes_all).count();
    let mut places: Vec<_> = (kept < glob.len() && !place.ends_with('}'))
        .then(|| tidy(&(glob[..kept].join("/") + "/")))
        .into_iter()
        .collect();
    let Program { listed_paths, path_lists, .. } = &policy.program;
    let listed = listed_paths.get_or_init(|| {
        let entries: BTreeSet<_> = policy.entries(path_lists).collect();
        entries.into_iter().filter_map(|entry| Listed::new(entry)).collect()
    });
    budget.spend(place.len() * listed.len())?;
    let glob: Vec<_> = glob.iter().map(|name| Component::new(name)).collect();
    let home: Vec<_> = call.folders.home.split('/').map(Component::new).collect();
    places.extend(listed.iter().flat_map(|listed| listed.instances(&glob, &home)));
    Ok(places)
}

/// The files on the disk that a glob matches.
fn listed(path: &Path, facts: &Facts, budget: &Budget) -> Result<Vec<String>, Refusal> {
    let Some((folder, glob)) = path.listing() else { return Ok(Vec::new()) };
    let glob = globs::components(glob, true).concat();
    let mut places = Vec::new();
    for (name, target) in facts.entries(folder) {
        budget.spend(glob.len() + name.len())?;
        if globs::covers(&glob, name) {
            places.push(tidy(&format!("{folder}/{name}")));
            places.extend(target.as_deref().filter(|_| !path.access.contains(&Access::Delete)).map(tidy));
        }
    }
    Ok(places)
}
