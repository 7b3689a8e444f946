//! Faults in rule files, for people and for programs.

use std::cell::OnceCell;
use std::io::{self, Write};

use miette::{MietteDiagnostic, Severity};
use ravelin_engine::{Compilation, Diagnostic, Span};
use ravelin_runtime::Mask;
use serde::Serialize;

use super::escape;
use super::excerpt::{self, Quotable};

pub(crate) struct Diagnostics<'c> {
    compilation: &'c Compilation,
    mask: Mask<'c>,
    /// For each source, once something points into it.
    files: Vec<OnceCell<Quotable<'c>>>,
}

/// Lines and columns count from 1, and `span` is in bytes.
#[derive(Clone, Serialize)]
pub(crate) struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    pub span: [usize; 2],
}

#[derive(Serialize)]
pub(crate) struct Described {
    pub code: String,
    pub severity: &'static str,
    pub message: String,
    pub help: String,
    #[serde(flatten)]
    pub location: Location,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl<'c> Diagnostics<'c> {
    pub(crate) fn new(compilation: &'c Compilation) -> Self {
        let files = compilation.sources.iter().map(|_| OnceCell::new()).collect();
        Self { compilation, mask: Mask::new(compilation.policy.as_ref()), files }
    }

    fn file(&self, span: Span) -> &Quotable<'c> {
        let source = &self.compilation.sources[span.file];
        self.files[span.file]
            .get_or_init(|| Quotable::new(&source.name, &source.text, self.mask.spans(&source.text)))
    }

    pub(crate) fn locate(&self, span: Span) -> Location {
        let file = self.file(span);
        let [(line, column), (end_line, end_column)] = [span.start, span.end].map(|at| file.position(at));
        Location {
            file: file.name.clone(),
            line: line + 1,
            column: column + 1,
            end_line: end_line + 1,
            end_column: end_column + 1,
            span: [span.start, span.end],
        }
    }

    pub(crate) fn describe(&self, diagnostic: &Diagnostic) -> Described {
        let earlier = diagnostic.earlier.map(|span| self.locate(span));
        let earlier =
            earlier.map(|at| format!(" (the other is at {}:{})", at.file, at.line)).unwrap_or_default();
        Described {
            code: format!("ravelin::{}", diagnostic.code),
            severity: if diagnostic.code.is_error() { "error" } else { "warning" },
            message: self.mask.apply(&diagnostic.message),
            help: self.mask.apply(&diagnostic.help) + &earlier,
            location: self.locate(diagnostic.span),
        }
    }

    pub(crate) fn write<'d>(
        &self,
        out: &mut impl Write,
        diagnostics: impl IntoIterator<Item = &'d Diagnostic>,
    ) -> io::Result<()> {
        diagnostics.into_iter().try_for_each(|diagnostic| {
            let Described { code, message, help, .. } = self.describe(diagnostic);
            let severity = if diagnostic.code.is_error() { Severity::Error } else { Severity::Warning };
            let report = MietteDiagnostic::new(escape::line(&message))
                .with_code(code)
                .with_severity(severity)
                .with_help(escape::line(&help));
            excerpt::write(out, report, Some(self.file(diagnostic.span).excerpt(diagnostic.span.range())))
        })
    }

    /// Shows a failed example or scenario.
    pub(crate) fn write_failure(
        &self,
        out: &mut impl Write,
        name: &str,
        failure: &str,
        span: Span,
    ) -> io::Result<()> {
        let report =
            MietteDiagnostic::new(escape::line(failure)).with_code(escape::line(&self.mask.apply(name)));
        excerpt::write(out, report, Some(self.file(span).excerpt(span.range())))
    }
}
