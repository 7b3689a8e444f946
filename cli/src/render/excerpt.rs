//! Shows a stretch of a text in its surroundings, through miette.

use std::io::{self, Write};
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents, ThemeStyles,
};
use ravelin_engine::Lines;

use super::escape;

/// Bytes of a long line shown before and after the stretch, and of a long stretch at each end.
const SURROUNDINGS: usize = 80;
const ELLIPSIS: &str = "…";

/// A text that may be quoted, apart from its secrets.
pub(super) struct Quotable<'t> {
    pub name: String,
    text: &'t str,
    secrets: Vec<Range<usize>>,
    lines: Lines,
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
        Self { name: name.to_owned(), text, secrets, lines: Lines::new(text) }
    }

    /// The line and column of byte `at`, from 0.
    pub(super) fn position(&self, at: usize) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(at)];
        let line = before.rsplit('\n').next().unwrap_or(before).trim_start_matches('\u{feff}');
        (self.lines.number(at) - 1, line.chars().count())
    }

    pub(super) fn excerpt(&self, span: Range<usize>) -> Excerpt {
        let text = self.text;
        let start = text.floor_char_boundary(span.start);
        let end = start
            + text[start..text.ceil_char_boundary(span.end).max(start)].trim_end_matches(['\r', '\n']).len();
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_start = line_start
            + usize::from(line_start < start && text[line_start..].starts_with('\u{feff}'))
                * '\u{feff}'.len_utf8();
        let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length);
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
