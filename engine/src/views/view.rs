//! A text derived from another, with the way back.

use std::ops::Range;
use std::rc::Rc;

use crate::bits::positions;
use crate::limits::{self, Refusal};

#[derive(Clone)]
pub(crate) struct View {
    pub text: Rc<str>,
    trail: Option<Rc<Step>>,
    /// Whether it comes from part of a stream, so that its first and last lines may hold more than it shows.
    pub(super) is_partial: bool,
}

/// How a view came from the one before it.
struct Step {
    change: Change,
    previous: Option<Rc<Step>>,
}

enum Change {
    /// Tidied in places.
    Tidied(Vec<Edit>),
    /// Decoded in places. The rest was already visible.
    Decoded(Vec<Edit>),
    /// Cut out, starting at this offset.
    Cut(usize),
    /// Likewise, with ends that the text before had not. A match that reaches one is cut short, or anchored by the cut.
    Excerpt { offset: usize, inside: Range<usize> },
    /// Decoded as a whole from this block.
    Unpacked(Range<usize>),
    /// Every character replaced by one of the same size.
    Substituted,
    /// Reversed, and this long.
    Mirrored(usize),
}

struct Edit {
    from: Range<u32>,
    to: Range<u32>,
}

impl View {
    pub(crate) fn new(text: Rc<str>) -> Self {
        Self { text, trail: None, is_partial: false }
    }

    pub(crate) fn partial(text: Rc<str>) -> Self {
        Self { is_partial: true, ..Self::new(text) }
    }

    pub(crate) fn is_original(&self) -> bool {
        self.trail.is_none()
    }

    fn then(&self, text: Rc<str>, change: Change) -> Self {
        let trail = Some(Rc::new(Step { change, previous: self.trail.clone() }));
        Self { text, trail, is_partial: self.is_partial }
    }

    /// Applies `edit` in place, and returns how many replacements it made.
    pub(crate) fn rewrite(&mut self, edit: impl FnOnce(&mut Rewriter)) -> Result<usize, Refusal> {
        let Some((text, edits, count)) = Rewriter::run(&self.text, edit)? else { return Ok(0) };
        *self = self.then(text, Change::Tidied(edits));
        Ok(count)
    }

    /// One view for each group of lines in which `decode` finds something. `places` says where to try, in order.
    pub(super) fn decode_lines(
        &self,
        places: impl IntoIterator<Item = usize>,
        decode: impl Fn(&mut Rewriter),
    ) -> Result<Vec<Self>, Refusal> {
        self.decode_near(places, self.text.len(), decode)
    }

    /// Likewise, but with no more of a line than `reach` bytes on each side of a place. White space is not counted, as a
    /// phrase reads through any amount of it.
    pub(super) fn decode_near(
        &self,
        places: impl IntoIterator<Item = usize>,
        reach: usize,
        decode: impl Fn(&mut Rewriter),
    ) -> Result<Vec<Self>, Refusal> {
        let (bytes, mut groups, mut line) = (self.text.as_bytes(), Vec::<Range<usize>>::new(), 0..0);
        let mut places = places.into_iter().peekable();
        while let Some(at) = places.next() {
            if at >= line.end {
                line.start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |newline| newline + 1);
                line.end =
                    memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |newline| at + newline + 1);
            }
            // Each side stops at the neighbouring place, so that no stretch is counted more than twice.
            let before = &bytes[groups.last().map_or(0, |group| group.end).clamp(line.start, at)..at];
            let after = &bytes[at..places.peek().map_or(line.end, |&next| next.clamp(at, line.end))];
            let start = self.text.floor_char_boundary(at - within(before.iter().rev(), reach));
            let end = self.text.ceil_char_boundary(at + within(after.iter(), reach));
            match groups.last_mut() {
                Some(group) if group.end >= start => group.end = end,
                _ => groups.push(start..end),
            }
        }
        let mut views = Vec::new();
        for lines in groups {
            if let Some((text, edits, _)) = Rewriter::run(&self.text[lines.clone()], &decode)? {
                views.push(
                    self.then(Rc::default(), Change::Cut(lines.start)).then(text, Change::Decoded(edits)),
                );
            }
        }
        Ok(views)
    }

    /// The lines that hold `places`, which are in order, with so many words before and after them.
    pub(super) fn excerpts(&self, places: impl Iterator<Item = usize>, words: usize) -> Vec<Self> {
        let (text, mut parts) = (&*self.text, Vec::<Range<usize>>::new());
        let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
        let (mut places, mut line_end) = (places.peekable(), 0);
        while let Some(at) = places.next() {
            let done = parts.last().map_or(0, |part| part.end);
            let start = text.get(done..at).and_then(|before| before.split_whitespace().nth_back(words));
            let start =
                start.and_then(|word| text[done..offset(word)].rfind('\n')).map_or(done, |it| done + it);
            // Only the last place so far can move the end.
            let last = std::iter::from_fn(|| places.next_if(|&next| next < line_end)).last().unwrap_or(at);
            let end = text[last..].split_whitespace().nth(words).map_or(text.len(), offset).max(done);
            line_end = text[end..].find('\n').map_or(text.len(), |newline| end + newline + 1);
            match parts.last_mut() {
                Some(part) if part.end == start => part.end = line_end,
                _ => parts.push(start..line_end),
            }
        }
        let excerpt = |part: Range<usize>| {
            let inside = usize::from(part.start > 0)..part.len() - usize::from(part.end < text.len());
            self.then(text[part.clone()].into(), Change::Excerpt { offset: part.start, inside })
        };
        parts.into_iter().map(excerpt).collect()
    }

    pub(super) fn unpacked(&self, block: Range<usize>, text: &str) -> Self {
        self.then(text.into(), Change::Unpacked(block))
    }

    /// `substitute` must keep each character's size.
    pub(super) fn substituted(&self, part: Range<usize>, substitute: impl Fn(char) -> char) -> Self {
        let text: String = self.text[part.clone()].chars().map(substitute).collect();
        self.then(Rc::default(), Change::Cut(part.start)).then(text.into(), Change::Substituted)
    }

    pub(super) fn mirrored(&self, part: Range<usize>) -> Self {
        let text: String = self.text[part.clone()].chars().rev().collect();
        self.then(Rc::default(), Change::Cut(part.start)).then(text.into(), Change::Mirrored(part.len()))
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        std::iter::successors(self.trail.as_deref(), |step| step.previous.as_deref()).map(|step| &step.change)
    }

    /// The original bytes that `span` came from.
    pub(crate) fn original(&self, span: Range<usize>) -> Range<usize> {
        self.changes().fold(span, |span, change| change.undo(span))
    }

    /// How much of it comes from original bytes that end before `offset`.
    pub(crate) fn length_before(&self, offset: usize) -> usize {
        let (mut most, mut too_much) = (0, self.text.len() + 1);
        // Most views lie wholly before it, so that is tried first.
        let mut length = self.text.len();
        while length > most {
            *(if self.original(0..length).end < offset { &mut most } else { &mut too_much }) = length;
            length = most.midpoint(too_much);
        }
        self.text.floor_char_boundary(most)
    }

    /// Where `span` is in the text that a block was decoded to, if this view comes from one.
    pub(crate) fn in_block(&self, mut span: Range<usize>) -> Option<Range<usize>> {
        for change in self.changes() {
            if matches!(change, Change::Unpacked(_)) {
                return Some(span);
            }
            span = change.undo(span);
        }
        None
    }

    /// The original bytes of the first replacement that the last rewrite made.
    pub(crate) fn first_edit(&self) -> Option<Range<usize>> {
        let mut changes = self.changes();
        let Change::Tidied(edits) = changes.next()? else { return None };
        let from = &edits.first()?.from;
        Some(changes.fold(from.start as usize..from.end as usize, |span, change| change.undo(span)))
    }

    /// Whether `span` shows anything that an earlier view did not.
    pub(crate) fn reveals(&self, mut span: Range<usize>) -> bool {
        for change in self.changes() {
            match change {
                Change::Excerpt { inside, .. } if span.start < inside.start || span.end > inside.end => {
                    return false;
                }
                Change::Tidied(_) | Change::Cut(_) | Change::Excerpt { .. } => span = change.undo(span),
                Change::Decoded(edits) => {
                    let next = edits.partition_point(|edit| (edit.to.end as usize) < span.start);
                    return edits.get(next).is_some_and(|edit| edit.to.start as usize <= span.end);
                }
                Change::Unpacked(_) | Change::Substituted | Change::Mirrored(_) => break,
            }
        }
        true
    }
}

/// How many of `bytes` it takes to pass `reach` of those that are not white space.
fn within<'b>(bytes: impl ExactSizeIterator<Item = &'b u8>, reach: usize) -> usize {
    let length = bytes.len();
    let mut counted = bytes.enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
    if length <= reach { length } else { counted.nth(reach).map_or(length, |(at, _)| at) }
}

impl Change {
    fn undo(&self, span: Range<usize>) -> Range<usize> {
        match self {
            Self::Tidied(edits) | Self::Decoded(edits) => {
                let (start, end) = (span.start as u32, span.end as u32);
                let last = |count: usize| count.checked_sub(1).map(|index| &edits[index]);
                let start = match last(edits.partition_point(|edit| edit.to.start <= start)) {
                    Some(edit) if start < edit.to.end => edit.from.start,
                    Some(edit) => edit.from.end + (start - edit.to.end),
                    None => start,
                };
                let end = match last(edits.partition_point(|edit| edit.to.start < end)) {
                    Some(edit) => edit.from.end + end.saturating_sub(edit.to.end),
                    None => end,
                };
                start as usize..end.max(start) as usize
            }
            Self::Cut(offset) | Self::Excerpt { offset, .. } => span.start + offset..span.end + offset,
            Self::Unpacked(block) => block.clone(),
            Self::Substituted => span,
            Self::Mirrored(length) => length - span.end..length - span.start,
        }
    }
}

/// Builds a changed copy of a text, from left to right. It copies nothing until the first change.
pub(crate) struct Rewriter<'t> {
    pub source: &'t str,
    output: String,
    edits: Vec<Edit>,
    count: usize,
}

type Rewritten = (Rc<str>, Vec<Edit>, usize);

impl<'t> Rewriter<'t> {
    fn run(source: &'t str, edit: impl FnOnce(&mut Self)) -> Result<Option<Rewritten>, Refusal> {
        let mut rewriter = Self { source, output: String::new(), edits: Vec::new(), count: 0 };
        edit(&mut rewriter);
        let Some(last) = rewriter.edits.last() else { return Ok(None) };
        rewriter.output.push_str(&source[last.from.end as usize..]);
        if rewriter.output.len() > limits::VIEW_BYTES {
            return Err(Refusal::NormalisedSize);
        }
        Ok(Some((rewriter.output.into(), rewriter.edits, rewriter.count)))
    }

    /// `range` must not start before the end of the last one.
    pub(crate) fn replace(&mut self, range: Range<usize>, with: &str) {
        let copied = self.edits.last().map_or(0, |edit| edit.from.end as usize);
        if self.output.len() > limits::VIEW_BYTES {
            return;
        }
        self.output.push_str(&self.source[copied..range.start]);
        let start = self.output.len() as u32;
        self.output.push_str(with);
        self.count += 1;
        match self.edits.last_mut() {
            Some(last) if with.is_empty() && last.to == (start..start) => last.from.end = range.end as u32,
            _ => self.edits.push(Edit {
                from: range.start as u32..range.end as u32,
                to: start..self.output.len() as u32,
            }),
        }
    }

    pub(super) fn replace_char(&mut self, range: Range<usize>, with: char) {
        self.replace(range, with.encode_utf8(&mut [0; 4]));
    }
}

/// The characters outside ASCII, with their bytes.
pub(crate) fn non_ascii(text: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    positions(text, |byte| byte >= 0xc0).filter_map(|at| char_at(text, at))
}

/// The runs of `member` characters that hold a `wanted` one, which must be a member outside ASCII.
pub(super) fn words_with(
    text: &str,
    wanted: impl Fn(char) -> bool,
    member: impl Fn(char) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    non_ascii(text).filter_map(move |(range, c)| {
        if range.start < done || !wanted(c) {
            return None;
        }
        let start = text[..range.start].trim_end_matches(&member).len();
        done = text.len() - text[range.end..].trim_start_matches(&member).len();
        Some(start..done)
    })
}

pub(super) fn char_at(text: &str, at: usize) -> Option<(Range<usize>, char)> {
    text.get(at..)?.chars().next().map(|c| (at..at + c.len_utf8(), c))
}
