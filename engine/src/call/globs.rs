//! Finds the paths of a policy that a glob in a command could stand for, whatever is on the disk.

use crate::policy::list::{glob_matches, is_glob};

/// The components of a glob, with classes, extended globs and unknown parts of a name as `?` and `*`.
pub(super) fn components(path: &str, has_wildcards: bool) -> Vec<String> {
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
pub(super) fn covers(glob: &str, name: &str) -> bool {
    (glob.starts_with('.') || !name.starts_with('.')) && glob_matches(glob, name)
}

/// The paths that fit both `glob` and `listed`, which is absolute or starts with `*/`.
pub(super) fn instances(glob: &[String], listed: &str) -> Vec<String> {
    let floating = listed.strip_prefix("*/");
    let names: Vec<_> = floating.unwrap_or(listed).trim_end_matches("/*").split('/').collect();
    let fits = |(own, name): (&String, &&str)| {
        let (own, name) = (own.to_lowercase(), name.to_lowercase());
        covers(&own, &name) || glob_matches(&name, &own)
    };
    let instance = |start: usize| {
        let part = glob.get(start..start + names.len())?;
        // Otherwise `*.json` would stand for every listed name that ends so.
        let is_aimed = floating.is_none() || !part[0].starts_with('*');
        (is_aimed && part.iter().any(|own| is_glob(own)) && part.iter().zip(&names).all(fits)).then(|| {
            let chosen = |(index, own): (usize, &String)| match index
                .checked_sub(start)
                .and_then(|at| names.get(at))
            {
                Some(name) if is_glob(own) && !glob_matches(name, own) => name.replace('*', ""),
                _ => own.clone(),
            };
            glob.iter().enumerate().map(chosen).collect::<Vec<_>>().join("/")
        })
    };
    (0..if floating.is_some() { glob.len() } else { 1 }).filter_map(instance).collect()
}
