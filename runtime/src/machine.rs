//! Describes this machine to the engine.

use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use etcetera::BaseStrategy;
use ravelin_engine::Machine;
use serde::Deserialize;

use crate::{links, regular};

/// `policy` is the path of the policy in force, unless that is built in. `others` are the guard's further files.
pub(crate) fn describe<'p>(policy: Option<&Path>, others: impl Iterator<Item = &'p Path>) -> Machine {
    let mut machine = Machine::default();
    let mut own: Vec<PathBuf> = policy
        .into_iter()
        .flat_map(|policy| [policy.to_owned(), crate::Lock::of(policy).folder().to_owned()])
        .collect();
    own.extend(others.map(Path::to_owned));
    own.extend(
        ["RAVELIN_POLICY", "RAVELIN_STATE", "RAVELIN_CONFIG"]
            .into_iter()
            .filter_map(env::var_os)
            .map(PathBuf::from),
    );
    own.extend(env::current_exe());
    own.push(crate::Organisation::configured().folder().to_owned());
    if let Ok(base) = etcetera::choose_base_strategy() {
        machine.home = links::text(base.home_dir());
        let folders =
            [Some(base.config_dir()), Some(base.cache_dir()), Some(base.data_dir()), base.state_dir()];
        own.extend(folders.into_iter().flatten().map(|folder| folder.join("ravelin")));
        own.extend(moved_hook_files(&base.data_dir().join("ravelin").join("setup")));
    }
    if let Ok(folder) = env::current_dir() {
        machine.folder = links::text(&folder);
    }
    let absolute = own.iter().filter_map(|path| path::absolute(path).ok());
    machine.guarded = absolute
        .flat_map(|path| [links::text(&path), links::text(&links::Links::default().follow(&path))])
        .collect();
    machine.guarded.dedup();
    machine
}

/// The hosts' settings that `ravelin setup` found away from their usual places, as its receipts in `folder` say.
fn moved_hook_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    #[derive(Deserialize)]
    struct Receipt {
        guarded: Vec<PathBuf>,
    }
    let read = |entry: fs::DirEntry| {
        let file = regular::open(&entry.path(), fs::File::options().read(true)).ok()?;
        serde_json::from_reader::<_, Receipt>(io::BufReader::new(file)).ok()
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(read).flat_map(|receipt| receipt.guarded)
}
