//! The invisible marks that lay out Hebrew, Arabic and the other right-to-left scripts.

use std::ops::Range;

use super::view::non_ascii;

const END_OF_EMBEDDING: char = '\u{202c}';
const END_OF_ISOLATE: char = '\u{2069}';
/// Apps stack a few marks around a name or a number. A longer run can only carry a message.
const LONGEST_RUN: usize = 4;

/// Tells the marks that lay out a text from those that hide or reorder something in it.
pub(super) struct Layout<'t> {
    text: &'t str,
    has_right_to_left: Option<bool>,
    /// For each embedding or isolate that is still open, whether it was needed.
    open: Vec<bool>,
}

impl<'t> Layout<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, has_right_to_left: None, open: Vec::new() }
    }

    /// Whether the text's layout needs `c`, which is at `range`. Ask about each invisible character, in order.
    pub(super) fn needs(&mut self, range: Range<usize>, c: char) -> bool {
        if !is_direction_mark(c) {
            return false;
        }
        let (before, after) = (&self.text[..range.start], &self.text[range.end..]);
        let is_in_place = is_between_words(before, after);
        let enclosed = || after.split_at(after.find(is_direction_mark).unwrap_or(after.len()));
        let is_needed = match c {
            END_OF_EMBEDDING | END_OF_ISOLATE => return self.open.pop() == Some(true) && is_in_place,
            '\u{61c}' | '\u{200e}' | '\u{200f}' => return is_in_place && self.has_right_to_left(),
            // An override shows letters in another order than a model reads them.
            '\u{202d}' | '\u{202e}' => false,
            // So does a right-to-left stretch of nothing but Latin words.
            '\u{202b}' | '\u{2067}' => {
                let (inside, _) = enclosed();
                inside.contains(is_right_to_left) || !inside.contains(is_latin) && self.has_right_to_left()
            }
            // Apps wrap each name and number in an isolate, whatever the language of the sentence.
            _ => {
                let (inside, rest) = enclosed();
                !inside.is_empty() && rest.starts_with([END_OF_EMBEDDING, END_OF_ISOLATE])
                    || self.has_right_to_left()
            }
        } && is_in_place;
        self.open.push(is_needed);
        is_needed
    }

    fn has_right_to_left(&mut self) -> bool {
        *self.has_right_to_left.get_or_insert_with(|| non_ascii(self.text).any(|(_, c)| is_right_to_left(c)))
    }
}

/// Whether a mark between these texts is in a short run of marks that splits no Latin word.
fn is_between_words(before: &str, after: &str) -> bool {
    let marks = |side: &mut dyn Iterator<Item = char>| {
        side.take(LONGEST_RUN).take_while(|&c| is_direction_mark(c)).count()
    };
    let (left, right) = (marks(&mut before.chars().rev()), marks(&mut after.chars()));
    let neighbours = [before.chars().nth_back(left), after.chars().nth(right)];
    left + right < LONGEST_RUN && !neighbours.iter().all(|c| c.is_some_and(is_latin))
}

/// Marks, embeddings, overrides and isolates.
fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..=END_OF_ISOLATE)
}

fn is_latin(c: char) -> bool {
    c.is_ascii_alphabetic()
}

fn is_right_to_left(c: char) -> bool {
    matches!(c,
        '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}'
        | '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1edff}')
        && c.is_alphanumeric()
}
