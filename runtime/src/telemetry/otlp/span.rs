//! One piece of work as a span, and as a log record with the same attributes.

use std::time::SystemTime;

use opentelemetry::logs::{LogRecord, Logger, Severity};
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, ContextGuard, KeyValue};

use super::Recorder;

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Flagged,
    Error,
}

impl Outcome {
    pub(super) fn of(has_failed: bool, is_flagged: bool) -> Self {
        match (has_failed, is_flagged) {
            (true, _) => Self::Error,
            (_, true) => Self::Flagged,
            _ => Self::Passed,
        }
    }

    pub(super) fn word(self) -> &'static str {
        self.into()
    }
}

/// Until it ends, it is the parent of the spans that its thread begins.
pub(super) struct Span<'r> {
    recorder: &'r Recorder,
    name: String,
    context: Context,
    _current: ContextGuard,
}

impl Recorder {
    pub(super) fn begin(&self, name: impl Into<String>, kind: SpanKind) -> Span<'_> {
        let name = name.into();
        let span = self.tracer.span_builder(name.clone()).with_kind(kind).start(&self.tracer);
        let context = Context::current_with_span(span);
        Span { recorder: self, name, _current: context.clone().attach(), context }
    }
}

impl Span<'_> {
    pub(super) fn end(self, outcome: Outcome, attributes: Vec<KeyValue>) {
        let (span, logger) = (self.context.span(), &self.recorder.logger);
        let severity = match outcome {
            Outcome::Passed => Severity::Info,
            Outcome::Flagged => Severity::Warn,
            Outcome::Error => Severity::Error,
        };
        let mut record = logger.create_log_record();
        record.set_timestamp(SystemTime::now());
        record.set_severity_number(severity);
        record.set_severity_text(severity.name());
        record.set_body(self.name.into());
        record.add_attributes(attributes.iter().map(|pair| (pair.key.clone(), pair.value.to_string())));
        logger.emit(record);
        if severity == Severity::Error {
            span.set_status(Status::error(""));
        }
        span.set_attributes(attributes);
        span.end();
    }
}

/// The span that was under way on one thread, for the work that it hands to others.
pub(crate) struct Parent(pub(super) Option<Context>);

impl Parent {
    /// It is this thread's span too, until the result is dropped.
    pub(crate) fn enter(&self) -> Option<ContextGuard> {
        self.0.clone().map(Context::attach)
    }
}
