//! Finds the paths of a policy that a glob in a command could stand for, whatever is on the disk.

use wildmatch::WildMatch;

use super::list::{glob_matches, is_glob};

/// The components of a glob, with classes, extended globs and unknown parts of a name as `?` and `*`.
pub(crate) fn components(path: &str, has_wildcards: bool) -> Vec<String> {
    let simplified = |mut rest: &str| {
        let mut plain = String::new();
        // A name that is unknown as a whole could be anything, which says nothing.
        if rest.starts_with("${") && rest.find('}') == Some(rest.len() - 1) {
            return rest.to_owned();
        }
        while let Some(c) = rest.chars().next() {
            let (stand_in, close) = match rest.as_bytes() {
                [b'$', b'{', ..] => ('*', '}'),
                [b'?' | b'*' | b'+' | b'@' | b'!', b'(', ..] if has_wildcards => ('*', ')'),
                [b'[', ..] if has_wildcards => ('?', ']'),
                _ => (c, c),
            };
            let Some((_, after)) = rest.split_once(close) else { return plain + rest };
            plain.push(stand_in);
            rest = after;
        }
        plain
    };
    path.split('/').map(simplified).collect()
}

/// Whether a shell would match the file `name` with one component of a glob.
pub(crate) fn covers(glob: &str, name: &str) -> bool {
    (glob.starts_with('.') || !name.starts_with('.')) && glob_matches(glob, name)
}

/// A path of the policy that a glob could stand for.
#[derive(Debug)]
pub(crate) struct Listed {
    /// It starts with `*/`, so it may start at any component.
    is_floating: bool,
    is_in_home: bool,
    names: Vec<Component>,
}

#[derive(Debug)]
pub(crate) struct Component {
    written: String,
    lower: String,
    glob: Option<WildMatch>,
}

impl Component {
    pub(crate) fn new(written: &str) -> Self {
        let lower = written.to_lowercase();
        Self { written: written.to_owned(), glob: is_glob(written).then(|| WildMatch::new(&lower)), lower }
    }

    fn fits(&self, name: &Self) -> bool {
        self.glob
            .as_ref()
            .map_or_else(|| self.lower.bytes().eq(name.lower.bytes()), |glob| glob.matches(&name.lower))
    }
}

impl Listed {
    /// `None` for an entry that is only a name or a suffix.
    pub(crate) fn new(entry: &str) -> Option<Self> {
        let (floating, in_home) = (entry.strip_prefix("*/"), entry.strip_prefix("~/"));
        let rest = floating.or(in_home).or(Some(entry).filter(|entry| entry.starts_with('/')))?;
        let names = rest.trim_end_matches("/*").split('/').map(Component::new).collect();
        Some(Self { is_floating: floating.is_some(), is_in_home: in_home.is_some(), names })
    }

    /// The paths that fit both this and `glob`.
    pub(crate) fn instances<'a>(
        &'a self,
        glob: &'a [Component],
        home: &'a [Component],
    ) -> impl Iterator<Item = String> {
        let home = if self.is_in_home { home } else { &[] };
        let names = move || home.iter().chain(&self.names);
        let fits = |(own, name): (&Component, &Component)| {
            (own.fits(name) && (own.lower.starts_with('.') || !name.lower.starts_with('.'))) || name.fits(own)
        };
        let instance = move |start: usize| {
            let (before, rest) = glob.split_at(start);
            let (part, after) = rest.split_at_checked(home.len() + self.names.len())?;
            // Otherwise `*.json` would stand for every listed name that ends so.
            let is_aimed = !self.is_floating || !part[0].lower.starts_with('*');
            (is_aimed && part.iter().any(|own| own.glob.is_some()) && part.iter().zip(names()).all(fits))
                .then(|| {
                    let chosen = part.iter().zip(names()).map(|(own, name)| {
                        if own.glob.is_some() && !name.fits(own) {
                            name.written.replace('*', "")
                        } else {
                            own.written.clone()
                        }
                    });
                    let kept = |own: &Component| own.written.clone();
                    before
                        .iter()
                        .map(kept)
                        .chain(chosen)
                        .chain(after.iter().map(kept))
                        .collect::<Vec<_>>()
                        .join("/")
                })
        };
        (0..if self.is_floating { glob.len() } else { 1 }).filter_map(instance)
    }
}
