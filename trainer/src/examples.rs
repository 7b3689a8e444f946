//! Turns rows into what is trained on: for each token, the numbers of its terms.

use foldhash::HashMap;
use ravelin_engine::scoring;

use crate::rows::{Channel, Label, Row};

/// A term must be in so many rows, and in more than one group of them, or it may only mark a data set's template.
const FEWEST_ROWS: usize = 3;

/// The terms that a token brings.
pub(crate) type Token = [Option<u32>; 3];

pub(crate) struct Example {
    pub tokens: Vec<Token>,
    pub is_attack: bool,
    /// Rows of a large source count for less, so that it cannot drown the others.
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
    pub(crate) fn new(rows: &[Row], channel: Channel) -> Self {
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
        let is_kept = |&term: &u32| seen[term as usize].is_shared && seen[term as usize].rows >= FEWEST_ROWS;
        let full = crate::p("FULL", 300.0);
        let example = |(group, label, tokens): (usize, Label, Vec<Token>)| Example {
            tokens: tokens.into_iter().map(|token| token.map(|term| term.filter(is_kept))).collect(),
            is_attack: label == Label::Attack,
            weight: f64::min(full / sizes[group], 1.0).powf(if label == Label::Attack {
                crate::p("POW", 0.5)
            } else {
                crate::p("NPOW", 0.0)
            }),
        };
        Self { all: all.into_iter().filter(|(.., tokens)| !tokens.is_empty()).map(example).collect(), terms }
    }
}
