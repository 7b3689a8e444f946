//! Asks git about the repository that a path is in. None of these commands runs a hook, a filter or a fetch.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ravelin_engine::{Repository, limits};

use crate::links;

/// A pipe in the place of one of its files would keep git waiting for ever.
const WAIT: Duration = Duration::from_secs(1);

/// The top folder of the repository.
pub(crate) fn root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

pub(crate) fn repository(root: &Path) -> Repository {
    let branch = run(root, &["symbolic-ref", "--quiet", "--short", "HEAD"]);
    Repository {
        root: links::text(root),
        origin: origin(root),
        branch: branch.map(|it| it.trim().to_owned()),
    }
}

pub(crate) fn origin(root: &Path) -> Option<String> {
    run(root, &["config", "--get", "remote.origin.url"]).map(|url| name(url.trim()))
}

/// What the last commit has for a file.
pub(crate) fn committed(file: &Path) -> Option<String> {
    let root = root(file)?;
    run(root, &["cat-file", "blob", &format!("HEAD:{}", links::text(file.strip_prefix(root).ok()?))])
}

/// The host and the path, without the login that an address may hold.
fn name(url: &str) -> String {
    let rest = url.split_once("://").map_or_else(|| url.replacen(':', "/", 1), |(_, rest)| rest.to_owned());
    let rest = rest.rsplit('@').next().unwrap_or_default().trim_end_matches('/').trim_end_matches(".git");
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    format!("{}/{path}", authority.split(':').next().unwrap_or_default()).to_lowercase()
}

fn run(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["--no-replace-objects", "-c", "protocol.allow=never", "-c", "core.fsmonitor=false", "-C"])
        .arg(folder);
    git.args(arguments).env("GIT_NO_LAZY_FETCH", "1").env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    let mut child = git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (output, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    let read = move || {
        let mut bytes = Vec::new();
        sender.send(output.take(limits::SCRIPT_BYTES as u64).read_to_end(&mut bytes).map(|_| bytes))
    };
    let bytes = thread::Builder::new().spawn(read).ok().and_then(|_| receiver.recv_timeout(WAIT).ok()?.ok());
    if bytes.is_none() {
        child.kill().ok();
    }
    let has_succeeded = child.wait().is_ok_and(|status| status.success());
    bytes.filter(|_| has_succeeded).map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_a_remote_gives_one_name() {
        for url in [
            "git@example.com:Acme/shop.git",
            "https://me:pass@example.com/acme/shop/",
            "ssh://git@example.com:22/acme/shop",
        ] {
            assert_eq!(super::name(url), "example.com/acme/shop");
        }
    }
}
