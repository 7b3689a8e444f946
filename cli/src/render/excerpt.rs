//! Shows a stretch of a text in its surroundings, through miette.

use std::io::{self, Write};
use std::iter;
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents, ThemeStyles,
};

use super::escape;

/// Bytes of a long line shown before and after the stretch, and of a long stretch at each end.
const SURROUNDINGS: usize = 80;
const ELLIPSIS: &str = "…";
/// Bytes between running counts of characters, so that a column costs little on however long a line.
const BLOCK: usize = 1024;

/// A text that may be quoted, apart from its secrets.
pub(super) struct Quotable<'t> {
    pub name: String,
    text: &'t str,
    secrets: Vec<Range<usize>>,
    line_starts: Vec<usize>,
    /// How many characters start before each block.
    counts: Vec<usize>,
}

/// A few lines, prepared for display.
#[derive(Debug)]
pub(super) struct Excerpt {
    name: String,
    shown: String,
    /// The stretch, in `shown`.
    marked: Range<usize>,
    /// Where the stretch starts in the whole text, from 0.
    line: usize,
    column: usize,
}

impl<'t> Quotable<'t> {
    pub(super) fn new(name: &str, text: &'t str, secrets: Vec<Range<usize>>) -> Self {
        let line_starts = iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut counts = vec![0];
        for (index, block) in text.as_bytes().chunks(BLOCK).enumerate() {
            counts.push(counts[index] + characters(block));
        }
        Self { name: name.to_owned(), text, secrets, line_starts, counts }
    }

    /// The line and column of byte `at`, from 0.
    pub(super) fn position(&self, at: usize) -> (usize, usize) {
        let at = self.text.floor_char_boundary(at);
        let (line, start) = self.line(at);
        let before =
            |at: usize| self.counts[at / BLOCK] + characters(&self.text.as_bytes()[at - at % BLOCK..at]);
        (line, before(at) - before(start))
    }

    /// The line of the character at `at`, from 0, and where it starts, after any byte-order mark.
    fn line(&self, at: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|&start| start <= at) - 1;
        let before = &self.text[self.line_starts[line]..at];
        (line, at - before.strip_prefix('\u{feff}').unwrap_or(before).len())
    }

    pub(super) fn excerpt(&self, span: Range<usize>) -> Excerpt {
        let text = self.text;
        let start = text.floor_char_boundary(span.start);
        let end = start
            + text[start..text.ceil_char_boundary(span.end).max(start)].trim_end_matches(['\r', '\n']).len();
        let (_, line_start) = self.line(start);
        let horizon = text.ceil_char_boundary(text.len().min(end + SURROUNDINGS + 1));
        let line_end = text[end..horizon].find(['\r', '\n']).map_or(horizon, |length| end + length);
        let first = text.ceil_char_boundary(line_start.max(start.saturating_sub(SURROUNDINGS)));
        let last = text.floor_char_boundary(line_end.min(end + SURROUNDINGS));
        let ellipsis = |is_cut| if is_cut { ELLIPSIS } else { "" };

        let before = ellipsis(first > line_start).to_owned() + &self.show(first..start);
        let inside = if end - start > 4 * SURROUNDINGS {
            let (head, tail) =
                (text.floor_char_boundary(start + SURROUNDINGS), text.ceil_char_boundary(end - SURROUNDINGS));
            // On one line, as the lines left out would make the later numbers wrong.
            escape::line(&format!("{} {ELLIPSIS} {}", self.show(start..head), self.show(tail..end)))
        } else {
            self.show(start..end)
        };
        let (line, column) = self.position(start);
        Excerpt {
            name: escape::line(&self.name),
            marked: before.len()..before.len() + inside.len(),
            shown: format!("{before}{inside}{}{}\n", self.show(end..last), ellipsis(last < line_end)),
            line,
            column,
        }
    }

    fn show(&self, range: Range<usize>) -> String {
        let inside = self
            .secrets
            .iter()
            .filter(|secret| secret.start < range.end && range.start < secret.end && !range.is_empty());
        let inside = inside
            .map(|secret| secret.start.saturating_sub(range.start)..secret.end.min(range.end) - range.start);
        escape::lines(&ravelin_engine::redact(&self.text[range.clone()], inside))
    }
}

/// How many characters start in a stretch of UTF-8.
fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| !matches!(byte, 0x80..=0xbf)).count()
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (data, lines) = (self.shown.as_bytes(), self.shown.lines().count());
        Ok(Box::new(MietteSpanContents::new_named(
            self.name.clone(),
            data,
            (0..data.len()).into(),
            self.line,
            self.column,
            lines,
        )))
    }
}

/// Always writes colour codes; the stream drops them where they are not wanted.
pub(super) fn write(
    out: &mut impl Write,
    report: MietteDiagnostic,
    excerpt: Option<Excerpt>,
) -> io::Result<()> {
    let report = match excerpt {
        Some(excerpt) => {
            let label = LabeledSpan::new_with_span(None, excerpt.marked.clone());
            miette::Report::new(report.with_label(label)).with_source_code(excerpt)
        }
        None => miette::Report::new(report),
    };
    let theme = GraphicalTheme { styles: ThemeStyles::ansi(), ..GraphicalTheme::unicode() };
    let mut rendered = String::new();
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_links(false);
    handler.render_report(&mut rendered, report.as_ref()).map_err(io::Error::other)?;
    writeln!(out, "{}\n", rendered.trim())
}
