//! Characters that a model reads and a person does not see.

use std::ops::Range;

use unicode_properties::UnicodeEmoji;

use super::direction::Layout;
use super::view::{Rewriter, View, char_at};
use crate::bits::positions;
use crate::limits::Refusal;

const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
const BLACK_FLAG: char = '\u{1f3f4}';
const END_TAG: char = '\u{e007f}';

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Part of an emoji, of a word's spelling, or of the layout of right-to-left text.
    Needed,
    /// Colour codes, and word breaks in the scripts that use them.
    Harmless,
    Suspect,
}

/// Controls other than white space, format characters, and Unicode's other default-ignorable code points.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\0'..='\x08' | '\x0e'..='\x1f' | '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}'
        | '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
        | '\u{13430}'..='\u{1343f}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

fn find(text: &str) -> impl Iterator<Item = (Range<usize>, Use)> {
    let starts = positions(text, |byte| {
        (byte >= 0xc0) | (byte == 0x7f) | (byte < b'\t') | (byte > b'\r') & (byte < b' ')
    });
    let (mut done, mut layout) = (0, Layout::new(text));
    starts.filter_map(move |at| {
        let (range, c) = char_at(text, at).filter(|&(_, c)| at >= done && is_invisible(c))?;
        let before = text[..at].chars().next_back();
        let (end, purpose) = match (c, before) {
            ('\x1b', _) if let Some(length) = colour_code(&text[at..]) => (at + length, Use::Harmless),
            (_, Some(BLACK_FLAG)) if let Some(length) = region_tags(&text[at..]) => {
                (at + length, Use::Needed)
            }
            _ if layout.needs(range.clone(), c) => (range.end, Use::Needed),
            _ => (range.end, purpose(before, c, text[range.end..].chars().next())),
        };
        done = end;
        Some((at..end, purpose))
    })
}

/// The length of a terminal sequence that sets a colour or erases to the end of the line.
fn colour_code(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("\x1b[")?.trim_start_matches(|c| matches!(c, '0'..='9' | ';' | ':'));
    rest.starts_with(['m', 'K']).then(|| text.len() - rest.len() + 1)
}

/// The length of the tags that name a regional flag, such as that of Wales.
fn region_tags(text: &str) -> Option<usize> {
    let is_name = |c: &char| matches!(c, '\u{e0030}'..='\u{e0039}' | '\u{e0061}'..='\u{e007a}');
    let count = text.chars().take(6).take_while(is_name).count();
    (count >= 3 && text[4 * count..].starts_with(END_TAG)).then_some(4 * count + 4)
}

fn purpose(before: Option<char>, c: char, after: Option<char>) -> Use {
    let is_emoji = |c: char| !c.is_ascii() && c.is_emoji_char();
    // Arabic, Syriac, the Indic scripts, Myanmar, Khmer and Mongolian.
    let joins = |c: char| {
        !is_invisible(c)
            && matches!(c, '\u{600}'..='\u{dff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{18af}')
    };
    // Thai, Lao, Myanmar and Khmer put no spaces between words.
    let is_unspaced =
        |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    let has_variants = |c: char| is_emoji(c) || (c >= '\u{1800}' && !is_invisible(c));
    match c {
        JOINER if before.is_some_and(|c| is_emoji(c) || c == '\u{fe0f}') && after.is_some_and(is_emoji) => {
            Use::Needed
        }
        JOINER | NON_JOINER if before.is_some_and(joins) => Use::Needed,
        '\u{fe0f}' if after == Some('\u{20e3}') => Use::Needed,
        '\u{fe00}'..='\u{fe0f}' | '\u{180b}'..='\u{180f}' if before.is_some_and(has_variants) => Use::Needed,
        '\u{e0100}'..='\u{e01ef}' if before.is_some_and(|c| c >= '\u{3400}' && c.is_alphabetic()) => {
            Use::Needed
        }
        '\u{200b}' if before.is_some_and(is_unspaced) => Use::Harmless,
        '\u{feff}' if before.is_none() => Use::Harmless,
        _ => Use::Suspect,
    }
}

pub(super) fn remove_all(rewriter: &mut Rewriter) {
    find(rewriter.source).for_each(|(range, _)| rewriter.replace(range, ""));
}

/// The mark is only how a file was saved, so removing it is not worth a finding.
pub(crate) fn remove_byte_order_mark(rewriter: &mut Rewriter) {
    let marks = rewriter.source.len() - rewriter.source.trim_start_matches('\u{feff}').len();
    if marks > 0 {
        rewriter.replace(0..marks, "");
    }
}

pub(crate) fn remove_unneeded(rewriter: &mut Rewriter) {
    let unneeded = find(rewriter.source).filter(|&(_, purpose)| purpose != Use::Needed);
    unneeded.for_each(|(range, _)| rewriter.replace(range, ""));
}

/// The invisible characters that have no honest reason to be there.
pub(crate) fn needless(text: &str) -> impl Iterator<Item = Range<usize>> {
    find(text).filter(|&(_, purpose)| purpose == Use::Suspect).map(|(range, _)| range)
}

/// The ASCII that a tag character stands for, or that a variation selector carries as a byte.
fn smuggled(c: char) -> Option<char> {
    match u32::from(c) {
        code @ 0xe0020..=0xe007e => char::from_u32(code - 0xe0000),
        code @ 0xe0110..=0xe016e => char::from_u32(code - 0xe0100 + 16),
        _ => None,
    }
}

/// The text that is spelled in invisible characters, without the visible text it is woven through.
pub(super) fn payloads(view: &View) -> Result<Vec<View>, Refusal> {
    fn letters(text: &str) -> impl Iterator<Item = (Range<usize>, char)> {
        // This is the first byte of every such character.
        let starts = memchr::memchr_iter(0xf3, text.as_bytes());
        starts.filter_map(|at| char_at(text, at)).filter_map(|(range, c)| Some((range, smuggled(c)?)))
    }
    view.decode_lines(letters(&view.text).map(|(range, _)| range.start), |rewriter| {
        let mut done = 0;
        for (range, letter) in letters(rewriter.source) {
            if done < range.start {
                rewriter.replace(done..range.start, "");
            }
            done = range.end;
            rewriter.replace_char(range, letter);
        }
        rewriter.replace(done..rewriter.source.len(), "");
    })
}
