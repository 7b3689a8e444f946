//! Paths, worked out as far as their text allows.

use super::shell::Word;
use super::{Finder, Location, Reader};
use crate::policy::binding::Meaning;
use crate::policy::item::Access;

#[derive(Clone, Default)]
pub(crate) struct Folders {
    pub home: String,
    /// The event's working folder.
    pub project: String,
}

pub(crate) struct Path {
    pub location: Location,
    pub command: Option<usize>,
    /// Absolute, unless it starts with an unknown part. Any `..` is still in it, as a link may come before.
    pub joined: String,
    pub access: &'static [Access],
    pub is_glob: bool,
    /// A bare word that may be no path at all.
    pub is_guessed: bool,
    pub is_remote: bool,
}

pub(super) fn access(meaning: Meaning) -> Option<&'static [Access]> {
    Some(match meaning {
        Meaning::Read => &[Access::Read, Access::Show],
        Meaning::Copy => &[Access::Read],
        Meaning::Send => &[Access::Read, Access::Send],
        Meaning::Write => &[Access::Write],
        Meaning::Delete => &[Access::Write, Access::Delete],
        Meaning::Run => &[Access::Run],
        Meaning::List | Meaning::Within => &[Access::List],
        Meaning::Use => &[Access::Use],
        _ => return None,
    })
}

impl Reader<'_> {
    pub(super) fn add_path(
        &mut self,
        finder: &Finder,
        meaning: Meaning,
        folder: &Word,
        word: &Word,
        is_guess: bool,
    ) {
        let Some(access) = access(meaning) else { return };
        self.call.paths.push(Path {
            location: finder.location.clone(),
            command: finder.command,
            joined: self.folders.join(&folder.text, &word.text),
            access,
            is_glob: word.is_glob || folder.is_glob,
            is_guessed: is_guess && !word.text.contains('/') && !word.text.starts_with(['.', '~']),
            is_remote: finder.is_remote,
        });
    }
}

impl Folders {
    /// `path` as seen from `folder`, with a leading `~` expanded.
    pub(crate) fn join(&self, folder: &str, path: &str) -> String {
        let slashed = (path.get(1..3) == Some(":\\")).then(|| from_windows(path));
        let path = slashed.as_deref().unwrap_or(path);
        let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        match first.as_bytes() {
            // Git Bash spells `C:\` as `/c/`.
            [] if let [b'/', drive @ b'a'..=b'z', b'/', ..] = rest.as_bytes()
                && is_on_drive(&self.project) =>
            {
                format!("/{}:{}", char::from(drive.to_ascii_uppercase()), &rest[2..])
            }
            [] if !rest.is_empty() => path.to_owned(),
            [b'$', b'{', ..] => path.to_owned(),
            [drive, b':'] if drive.is_ascii_alphabetic() => format!("/{}{rest}", first.to_uppercase()),
            b"~" => format!("{}{rest}", self.home),
            b"~+" => format!("{folder}{rest}"),
            b"~root" => format!("/root{rest}"),
            [b'~', name, ..] if name.is_ascii_alphabetic() => format!("/home/{}{rest}", &first[1..]),
            _ => format!("{folder}/{path}"),
        }
    }
}

/// Works out `.`, `..`, and the other names that Linux and macOS have for the same place.
pub(crate) fn tidy(path: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let is_absolute = path.starts_with('/');
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." if matches!(kept[..], [drive] if drive.ends_with(':')) => {}
            ".." if is_absolute || kept.len() > 1 => drop(kept.pop()),
            _ => kept.push(component),
        }
        let is = |name: &str, expected: &str| name.eq_ignore_ascii_case(expected);
        match kept[..] {
            _ if !is_absolute => {}
            ["proc", _, "root"] => kept.clear(),
            ["proc", _, "task", _] => kept.truncate(2),
            [first, second]
                if is(first, "private") && ["etc", "var", "tmp"].iter().any(|name| is(second, name)) =>
            {
                kept.remove(0);
            }
            [first, second, third] if is(first, "System") && is(second, "Volumes") && is(third, "Data") => {
                kept.clear()
            }
            _ => {}
        }
    }
    [if is_absolute { "/" } else { "" }, &kept.join("/")].concat()
}

/// What is left of `path` after `folder`, by whole components. Both are tidy.
pub(crate) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let folder = folder.trim_end_matches('/');
    let (start, rest) = path.split_at_checked(folder.len())?;
    let is_same = start == folder || is_on_drive(path) && start.eq_ignore_ascii_case(folder);
    (is_same && (rest.is_empty() || rest.starts_with('/'))).then_some(rest)
}

/// Whether a joined path starts with a drive of Windows.
pub(crate) fn is_on_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', drive, b':'] | [b'/', drive, b':', b'/', ..] if drive.is_ascii_alphabetic())
}

/// The path with a leading `~`, if it is in the home or in any profile of Windows.
pub(crate) fn in_home(path: &str, home: &str) -> Option<String> {
    let in_profile = || {
        let rest = below(path, &format!("{}/Users", path.get(..3).filter(|_| is_on_drive(path))?))?
            .strip_prefix('/')?;
        Some(&rest[rest.find('/').unwrap_or(rest.len())..])
    };
    below(path, home).or_else(in_profile).map(|rest| ["~", rest].concat())
}

/// A path of Windows with slashes, and without the parts that Windows ignores.
pub(crate) fn from_windows(path: &str) -> String {
    let slashed = path.replace('\\', "/");
    let is_rooted = |rest: &&str| rest.starts_with('/') || rest.get(1..2) == Some(":");
    // Before `::` stands a provider of PowerShell, and after it the file's own stream.
    let path = slashed
        .split_once("::")
        .map_or(&*slashed, |(path, rest)| Some(rest).filter(is_rooted).unwrap_or(path));
    let mut names = Vec::from_iter(path.split('/').map(|name| match name.trim_end_matches(['.', ' ']) {
        "" => name,
        trimmed => trimmed,
    }));
    match names[..] {
        ["", "", "?" | ".", "UNC", ..] => drop(names.drain(2..4)),
        ["", "", "?" | ".", _, ..] => drop(names.drain(..3)),
        ["", "", "localhost" | "127.0.0.1", share, ..] if let [_, b'$'] = share.as_bytes() => {
            return format!("{}:/{}", &share[..1], names[4..].join("/"));
        }
        _ => {}
    }
    names.join("/")
}

/// The host of `//host/share`.
pub(super) fn share_host(path: &str) -> Option<&str> {
    path.strip_prefix("//")?.split_once('/').map(|(host, _)| host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_windows_path_leads_to_one_place() {
        let folders = Folders { home: "/home/a".into(), project: "/C:/src".into() };
        for path in [
            r"C:\Users\b\.env",
            r"c:/users/b/x/../.env",
            r"\\?\C:\Users\b\.env. ",
            r"\\localhost\c$\Users\b\.env::$DATA",
            r"FileSystem::C:\..\Users\b\.env",
            r"..\Users\b\.env",
            "/c/Users/b/.env",
        ] {
            let resolved = tidy(&folders.join(&folders.project, &from_windows(path)));
            assert_eq!(in_home(&resolved, &folders.home).as_deref(), Some("~/.env"), "{path}");
        }
    }
}
