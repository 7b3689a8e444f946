//! Compiles a policy as it was in a git revision.

use std::io::{BufRead, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, str};

use anyhow::{Context, Result, bail, ensure};
use ravelin_engine::Compilation;
use ravelin_runtime::Lock;

/// `side` is a path, or else `REVISION:PATH` as git reads it.
pub(crate) fn compile(side: &Path) -> Result<Compilation> {
    let Some((revision, path)) =
        side.to_str().filter(|_| !side.exists()).and_then(|side| side.split_once(':'))
    else {
        return Ok(ravelin_runtime::compile(Some(side))?);
    };
    let copy = tempfile::tempdir()?;
    let inside =
        export(revision, path, copy.path()).with_context(|| format!("cannot read {}", side.display()))?;
    let rename = |name: &str| {
        name.replace(
            &format!("{}{}", copy.path().display(), std::path::MAIN_SEPARATOR),
            &format!("{revision}:"),
        )
    };
    let mut compilation = ravelin_runtime::compile(Some(&copy.path().join(inside)))
        .map_err(|error| anyhow::anyhow!(rename(&format!("{:#}", anyhow::Error::from(error)))))?;
    compilation.sources.iter_mut().for_each(|source| source.name = rename(&source.name).into());
    Ok(compilation)
}

/// Copies the policy and its lock into `folder`, and returns where the policy is in that.
fn export(revision: &str, path: &str, folder: &Path) -> Result<PathBuf> {
    let tree = git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")], b"")?;
    let tree = str::from_utf8(&tree)?.trim();
    let is_relative = path == "." || path.starts_with("./") || path.starts_with("../");
    let prefix = if is_relative {
        String::from_utf8(git(&["rev-parse", "--show-prefix"], b"")?)?
    } else {
        String::new()
    };
    let policy = within_repository(&Path::new(prefix.trim_end_matches('\n')).join(path))?;
    let lock = Lock::of(&folder.join(&policy));
    let listing = String::from_utf8(git(&["ls-tree", "-r", "-z", "--full-tree", "--name-only", tree], b"")?)?;
    let is_wanted = |name: &&str| {
        let name = Path::new(name);
        let is_read = name
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("rvl") || extension == "json");
        name == policy
            || (is_read && (name.starts_with(&policy) || folder.join(name).starts_with(lock.folder())))
    };
    let names: Vec<_> = listing.split_terminator('\0').filter(is_wanted).collect();
    ensure!(
        names.iter().any(|name| Path::new(name).starts_with(&policy)),
        "that revision has no rule file there"
    );
    let requests: String = names.iter().map(|name| format!("{tree}:{name}\0")).collect();
    let answers = git(&["cat-file", "--batch", "-z", "--follow-symlinks"], requests.as_bytes())?;
    let mut answers = answers.as_slice();
    for name in names {
        let mut head = String::new();
        answers.read_line(&mut head)?;
        let [_, "blob", size] = head.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{name} is not a file of the repository")
        };
        let mut content = vec![0; size.parse::<usize>()? + "\n".len()];
        answers.read_exact(&mut content)?;
        let target = folder.join(within_repository(Path::new(name))?);
        fs::create_dir_all(target.parent().unwrap_or(folder))?;
        fs::write(target, &content[..content.len() - 1])?;
    }
    Ok(policy)
}

fn within_repository(path: &Path) -> Result<PathBuf> {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::CurDir => {}
            Component::ParentDir if inside.pop() => {}
            _ => bail!("{} is outside the repository", path.display()),
        }
    }
    Ok(inside)
}

fn git(arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let output = Command::new("git")
        .args(arguments)
        .stdin(stdin)
        .stderr(Stdio::piped())
        .output()
        .context("cannot run git")?;
    ensure!(output.status.success(), "git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
