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

#[derive(Debug)]
struct Glob {
    needs: Pairs,
    whole: wildmatch::WildMatch,
}

/// A Bloom filter of a text's neighbouring bytes, which rules out most globs without running them.
#[derive(Debug, Default)]
struct Pairs([u64; 4]);

impl Pairs {
    fn of<'t>(pieces: impl IntoIterator<Item = &'t str>) -> Self {
        let mut pairs = Self::default();
        for [first, second] in pieces.into_iter().flat_map(|piece| piece.as_bytes().array_windows()) {
            let bit = usize::from(first.wrapping_mul(29).wrapping_add(*second));
            pairs.0[bit / 64] |= 1 << (bit % 64);
        }
        pairs
    }

    fn includes(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| own & other == other)
    }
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
        let glob = |text: &String| Glob {
            needs: Pairs::of(text.split(['*', '?'])),
            whole: wildmatch::WildMatch::new(text),
        };
        Self { plain, wild: wild.iter().map(glob).collect() }
    }

    fn fit(&self, text: &str) -> bool {
        let fits_glob = || {
            let pairs = Pairs::of([text]);
            self.wild.iter().any(|glob| pairs.includes(&glob.needs) && glob.whole.matches(text))
        };
        self.plain.binary_search_by(|item| item.bytes().cmp(text.bytes())).is_ok()
            || (!self.wild.is_empty() && fits_glob())
    }
}

pub(crate) fn is_glob(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'*' | b'?'))
}

/// Whether `text` fits a glob in which `*` is any run of characters and `?` any one.
pub(crate) fn glob_matches(glob: &str, text: &str) -> bool {
    // Most globs are ruled out by a byte that the text lacks, for less than it costs to build them.
    let could_fit =
        glob.bytes().all(|byte| matches!(byte, b'*' | b'?') || text.bytes().any(|own| own == byte));
    could_fit && if is_glob(glob) { wildmatch::WildMatch::new(glob).matches(text) } else { glob == text }
}

pub(crate) fn lower_case(text: &str) -> Cow<'_, str> {
    let is_lower = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_lower { text.into() } else { text.to_lowercase().into() }
}
