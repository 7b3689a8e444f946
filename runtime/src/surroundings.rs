//! Reads what a command would find on this machine: its scripts, and its Kubernetes context.

use std::env;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ravelin_engine::{Script, limits};

use crate::{git, regular};

/// A file that has not changed for this long is taken to be from before this run.
const SETTLED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The engine puts a `/` before a drive of Windows.
pub(crate) fn local(path: &str) -> &Path {
    Path::new(
        path.strip_prefix('/').filter(|rest| cfg!(windows) && rest.get(1..2) == Some(":")).unwrap_or(path),
    )
}

/// `None` for a compiled program, and for what is not there.
pub(crate) fn script(path: &Path) -> Option<Script> {
    let (text, metadata) = read(path)?;
    let is_old =
        changed(&metadata).and_then(|time| time.elapsed().ok()).is_some_and(|age| age > SETTLED_AFTER);
    if metadata.len() > limits::SCRIPT_BYTES as u64 {
        return (!is_old).then_some(Script { text: None, baseline: None });
    }
    // Git may check a file out with other line ends.
    let unix = |text: String| text.replace("\r\n", "\n");
    let text = unix(text);
    let baseline = if is_old { Some(text.clone()) } else { git::committed(path).map(unix) };
    Some(Script { text: Some(text), baseline })
}

/// As `kubectl` does, it takes the first of the files that sets one.
pub(crate) fn kube_context(files: &[String]) -> Option<String> {
    let files: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|files| !files.is_empty()) {
        _ if !files.is_empty() => files.iter().map(|file| local(file).to_owned()).collect(),
        Some(files) => env::split_paths(&files).collect(),
        None => vec![etcetera::home_dir().ok()?.join(".kube").join("config")],
    };
    files.iter().find_map(|file| {
        // The file is YAML, which may be spelled as JSON.
        let (text, _) = read(file)?;
        let json = serde_json::from_str::<serde_json::Value>(&text).unwrap_or_default();
        let line = || {
            text.split(['\n', '\r'])
                .find_map(|line| line.strip_prefix("current-context:")?.split(" #").next())
        };
        let name = json["current-context"].as_str().or_else(line)?.trim().trim_matches(['"', '\'']);
        (!name.is_empty()).then(|| name.to_owned())
    })
}

/// The start of a text file. As a shell does, it takes one with a zero byte in its first line for a program.
fn read(path: &Path) -> Option<(String, Metadata)> {
    const FIRST_BYTES: u64 = 128;
    let (file, mut bytes) = (regular::open(path, File::options().read(true)).ok()?, Vec::new());
    (&file).take(FIRST_BYTES).read_to_end(&mut bytes).ok()?;
    if encoding_rs::UTF_8.decode(&bytes).0.lines().next()?.contains('\0') {
        return None;
    }
    (&file).take(limits::SCRIPT_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Some((encoding_rs::UTF_8.decode(&bytes).0.into_owned(), file.metadata().ok()?))
}

/// Unlike the time of modification, a writer cannot set this back.
#[cfg(unix)]
fn changed(metadata: &Metadata) -> Option<SystemTime> {
    let seconds = std::os::unix::fs::MetadataExt::ctime(metadata).try_into().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

#[cfg(not(unix))]
fn changed(metadata: &Metadata) -> Option<SystemTime> {
    Some(metadata.modified().ok()?.max(metadata.created().ok()?))
}
