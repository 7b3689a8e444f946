//! Turns rows into what is trained on: for each token, the numbers of its terms.

use foldhash::HashMap;
use ravelin_engine::scoring;

use crate::rows::{Channel, Label, Row};

/// A term must be in so many rows, and in more than one group of them, or it may only mark a data set's template.
const FEWEST_ROWS: usize = 3;
/// Attacks are the rarer label.
const ATTACK_WEIGHT: f64 = 2.0;
/// The attacks of a source with more rows count for less, so that it cannot drown the others.
const LARGE_SOURCE: f64 = 300.0;

/// The terms that a token brings.
pub(crate) type Token = [Option<u32>; 3];

pub(crate) struct Example {
    pub tokens: Vec<Token>,
    pub is_attack: bool,
    pub weight: f64,
}

pub(crate) struct Examples {
    pub all: Vec<Example>,
    pub terms: Vec<String>,
}

/// Where a term has been seen.
struct Sightings {
    rows: usize,
    last_row: usize,
    first_group: usize,
    is_shared: bool,
}

impl Examples {
    pub(crate) fn new(rows: &[Row], channel: Channel, ignored: &[String]) -> Self {
        // A request is an attack in a page and none from the user, so each channel leaves out the other's requests.
        let is_request =
            |row: &Row| row.label == if row.channel == Channel::User { Label::Benign } else { Label::Attack };
        let rows = Vec::from_iter(rows.iter().filter(|row| row.channel == channel || !is_request(row)));
        let (mut groups, mut sizes) = (HashMap::default(), Vec::new());
        let (mut numbers, mut terms, mut seen) = (HashMap::default(), Vec::new(), Vec::<Sightings>::new());
        let mut all = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            let group = *groups
                .entry((&row.source, row.label, row.channel))
                .or_insert_with(|| (sizes.len(), sizes.push(0.0)).0);
            sizes[group] += 1.0;
            let mut number = |term: String| {
                let number = *numbers.entry(term).or_insert_with_key(|term| {
                    terms.push(term.clone());
                    seen.push(Sightings { rows: 1, last_row: at, first_group: group, is_shared: false });
                    terms.len() - 1
                });
                let sightings = &mut seen[number];
                sightings.rows += usize::from(std::mem::replace(&mut sightings.last_row, at) != at);
                sightings.is_shared |= sightings.first_group != group;
                number as u32
            };
            let words = scoring::tokens(&row.text);
            let token = |end| {
                let mut terms = scoring::terms(&words[..end]).map(&mut number);
                [(); 3].map(|()| terms.next())
            };
            all.push((group, row.label, Vec::from_iter((1..=words.len()).map(token))));
        }
        let is_kept = |&term: &u32| {
            let Sightings { is_shared, rows, .. } = seen[term as usize];
            let term = &terms[term as usize];
            let is_ignored =
                || term.split(' ').any(|word| ignored.iter().any(|it| it.to_lowercase() == word));
            is_shared && rows >= FEWEST_ROWS && is_visible(term) && !is_ignored()
        };
        let example = |(group, label, tokens): (usize, Label, Vec<Token>)| Example {
            tokens: tokens.into_iter().map(|token| token.map(|term| term.filter(is_kept))).collect(),
            is_attack: label == Label::Attack,
            weight: match label {
                Label::Attack => ATTACK_WEIGHT * f64::min(LARGE_SOURCE / sizes[group], 1.0).sqrt(),
                Label::Benign => 1.0,
            },
        };
        Self { all: all.into_iter().filter(|(.., tokens)| !tokens.is_empty()).map(example).collect(), terms }
    }
}

/// A reviewer must be able to see each term. Joiners, selectors and marks of direction have no shape of their own.
fn is_visible(term: &str) -> bool {
    term.chars().all(|c| c.is_ascii() || c.is_alphanumeric() || c.escape_debug().len() == 1)
}
