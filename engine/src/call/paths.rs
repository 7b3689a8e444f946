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
        let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        match first.as_bytes() {
            [] if !rest.is_empty() => path.to_owned(),
            [b'$', b'{', ..] => path.to_owned(),
            [drive, b':'] if drive.is_ascii_alphabetic() => format!("/{path}"),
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
    path.strip_prefix(folder.trim_end_matches('/')).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}
