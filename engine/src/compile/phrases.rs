//! Phrases to a regex's syntax tree.
//!
//! What stands between two words, and at a phrase's ends, depends on the characters beside it: scripts that space their
//! words need white space and word boundaries, and punctuation and scripts such as Chinese need neither.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, Look, Repetition};
use unicode_normalization::UnicodeNormalization;

use super::edges::{self, Edges, Side};
use super::regex::{Marks, marked};
use crate::syntax::ast::{Phrase, Piece, Spanned};

/// What a gap allows for each word in a script without spaces.
const CHARACTERS_PER_WORD: u32 = 4;
const SENTENCE_ENDS: &str = ".!?。！？";

pub(super) struct Builder<'b> {
    /// What each `{name}` stands for.
    pub splices: &'b [Hir],
    pub marks: &'b mut Option<Marks>,
}

impl Builder<'_> {
    /// One tree for each of `options`, without word boundaries.
    pub(super) fn options(&mut self, options: &[Spanned<Phrase>]) -> Vec<Hir> {
        let build = |option: &Spanned<Phrase>| {
            let hir = self.phrase(&option.value);
            if options.len() > 1 { marked(hir, option.span, None, self.marks) } else { hir }
        };
        options.iter().map(build).collect()
    }

    fn phrase(&mut self, words: &Phrase) -> Hir {
        // `last` is how the phrase so far can end. It is empty until a word that must be there.
        let (mut parts, mut last) = (Vec::new(), None::<Edges>);
        let built = Vec::from_iter(words.iter().map(|word| self.word(word)));
        for (at, (word, hir)) in words.iter().zip(&built).enumerate() {
            let (start, end) = (edges::of(hir, Side::Start), edges::of(hir, Side::End));
            let next = || {
                built[at + 1..]
                    .iter()
                    .map(|hir| edges::of(hir, Side::Start))
                    .find(|it| !it.is_empty())
                    .unwrap_or_default()
            };
            let is_optional = is_optional(word);
            // An optional mark such as a quote needs no space after it, but the words around it need one without it.
            let is_before_word = words
                .get(at + 1)
                .is_some_and(|next| !self::is_optional(next) && !matches!(next[..], [Piece::Gap(_)]));
            if let Some(before) = last.take_if(|_| is_optional && is_before_word && !end.are_spaced()) {
                let present = vec![space(before.with(start)), hir.clone(), space(end.with(next()))];
                parts.push(Hir::alternation(vec![Hir::concat(present), space(before.with(next()))]));
                continue;
            }
            parts.push(match (&word[..], last) {
                (&[Piece::Gap(most)], Some(last)) => gap(most, last.with(next())),
                (_, None) if is_optional => optional(Hir::concat(vec![hir.clone(), space(end.with(next()))])),
                (_, None) => hir.clone(),
                (_, Some(last)) if is_optional => {
                    optional(Hir::concat(vec![space(last.with(start)), hir.clone()]))
                }
                (_, Some(last)) => Hir::concat(vec![space(last.with(start)), hir.clone()]),
            });
            last = if is_optional || end.is_empty() { last } else { Some(end) };
        }
        Hir::concat(parts)
    }

    /// An optional word of its own comes out as if it were required, since its space is optional with it.
    fn word(&mut self, pieces: &[Piece]) -> Hir {
        let build = |piece: &Piece| match piece {
            Piece::Character('\'' | '’') => optional(class("'’".chars())),
            Piece::Character('"' | '“' | '”') => class("\"“”".chars()),
            Piece::Character('-')
                if pieces.len() > 1
                    && matches!(pieces[0], Piece::Character('a'..='z' | 'A'..='Z') | Piece::Choice { .. }) =>
            {
                optional(class("- ".chars()))
            }
            &Piece::Character(c) => character(c),
            Piece::Splice(number) => self.splices.get(*number).map_or_else(Hir::fail, Hir::clone),
            Piece::Choice { options, is_optional } => {
                let choice = Hir::alternation(self.options(options));
                if *is_optional && pieces.len() > 1 { optional(choice) } else { choice }
            }
            Piece::Ending => repeat(edges::ending(), 0, None, true),
            Piece::Gap(_) => Hir::empty(),
            Piece::LineStart => Hir::look(Look::StartCRLF),
            Piece::LineEnd => Hir::look(Look::EndCRLF),
        };
        Hir::concat(pieces.iter().map(build).collect())
    }
}

fn is_optional(word: &[Piece]) -> bool {
    matches!(word, [Piece::Choice { is_optional: true, .. }])
}

/// In any case and as normalised text has it. A Latin letter may lack its accents, as people often type it so.
fn character(c: char) -> Hir {
    let spelling = |c: char| class([c].into_iter().chain(c.nfd().next().filter(char::is_ascii_alphabetic)));
    Hir::concat(c.nfkc().map(spelling).collect())
}

fn class(characters: impl Iterator<Item = char>) -> Hir {
    let mut class = ClassUnicode::new(characters.map(|c| ClassUnicodeRange::new(c, c)));
    class.case_fold_simple();
    Hir::class(Class::Unicode(class))
}

fn all_but(characters: impl Iterator<Item = char>) -> Hir {
    let mut class = ClassUnicode::new(characters.map(|c| ClassUnicodeRange::new(c, c)));
    class.negate();
    Hir::class(Class::Unicode(class))
}

fn white_space() -> impl Iterator<Item = char> {
    crate::matcher::SPACES.into_iter().flat_map(|(first, last)| first..=last)
}

/// What stands between two words with these edges. A comma may come with it.
fn space(edges: Edges) -> Hir {
    let spaces = repeat(class(white_space()), edges.are_spaced().into(), None, true);
    if edges.are_marks() { spaces } else { Hir::concat(vec![optional(Hir::literal(*b",")), spaces]) }
}

/// Up to `most` words, within the sentence.
fn gap(most: u32, edges: Edges) -> Hir {
    if edges.has_unspaced() {
        return repeat(
            all_but(SENTENCE_ENDS.chars().chain(['\n'])),
            0,
            Some(most * CHARACTERS_PER_WORD),
            false,
        );
    }
    let body = repeat(all_but(white_space()), 0, None, true);
    let word = vec![
        repeat(class(white_space()), 1, None, true),
        body,
        all_but(white_space().chain(SENTENCE_ENDS.chars())),
    ];
    Hir::concat(vec![optional(Hir::literal(*b",")), repeat(Hir::concat(word), 0, Some(most), false)])
}

fn optional(hir: Hir) -> Hir {
    repeat(hir, 0, Some(1), true)
}

fn repeat(hir: Hir, min: u32, max: Option<u32>, greedy: bool) -> Hir {
    Hir::repetition(Repetition { min, max, greedy, sub: Box::new(hir) })
}
