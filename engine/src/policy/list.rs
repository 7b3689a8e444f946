//! The right side of `in` and `under`.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::OnceLock;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct List {
    pub items: Vec<String>,
    #[serde(skip)]
    exact: OnceLock<Globs>,
    #[serde(skip)]
    caseless: OnceLock<Globs>,
    #[serde(skip)]
    networks: OnceLock<Vec<IpNet>>,
}

#[derive(Debug)]
struct Globs {
    /// In order.
    plain: Vec<String>,
    wild: Vec<Glob>,
}

/// A glob, with the fixed text that rules out most candidates cheaply.
#[derive(Debug)]
struct Glob {
    start: String,
    longest: String,
    end: String,
    whole: wildmatch::WildMatch,
}

impl List {
    pub(crate) fn new(items: Vec<String>) -> Self {
        Self { items, ..Self::default() }
    }

    pub(crate) fn has(&self, text: &str) -> bool {
        self.exact.get_or_init(|| Globs::new(self.items.iter().cloned())).fit(text)
    }

    pub(crate) fn has_in_any_case(&self, text: &str) -> bool {
        let globs = || Globs::new(self.items.iter().map(|item| item.to_lowercase()));
        self.caseless.get_or_init(globs).fit(&lower_case(text))
    }

    pub(crate) fn has_address(&self, text: &str) -> bool {
        let networks =
            self.networks.get_or_init(|| self.items.iter().flat_map(|item| item.parse()).collect());
        let is_inside = |address: IpAddr| networks.iter().any(|network| network.contains(&address));
        text.parse().is_ok_and(is_inside) || self.has_in_any_case(text)
    }
}

impl Globs {
    fn new(items: impl Iterator<Item = String>) -> Self {
        let (wild, mut plain): (Vec<_>, Vec<_>) = items.partition(|item| is_glob(item));
        plain.sort();
        let glob = |text: &String| {
            let pieces = || text.split(['*', '?']).map(String::from);
            Glob {
                start: pieces().next().unwrap_or_default(),
                longest: pieces().max_by_key(String::len).unwrap_or_default(),
                end: pieces().next_back().unwrap_or_default(),
                whole: wildmatch::WildMatch::new(text),
            }
        };
        Self { plain, wild: wild.iter().map(glob).collect() }
    }

    fn fit(&self, text: &str) -> bool {
        self.plain.binary_search_by(|item| item.as_str().cmp(text)).is_ok()
            || self.wild.iter().any(|Glob { start, longest, end, whole }| {
                text.starts_with(start)
                    && text.ends_with(end)
                    && text.contains(longest)
                    && whole.matches(text)
            })
    }
}

pub(crate) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Whether `text` fits a glob in which `*` is any run of characters and `?` any one.
pub(crate) fn glob_matches(glob: &str, text: &str) -> bool {
    if is_glob(glob) { wildmatch::WildMatch::new(glob).matches(text) } else { glob == text }
}

pub(crate) fn lower_case(text: &str) -> Cow<'_, str> {
    let is_lower = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_lower { text.into() } else { text.to_lowercase().into() }
}
