//! Spans, metrics and logs, sent to an OpenTelemetry collector.

mod settings;

pub(crate) use self::settings::TelemetrySettings;
