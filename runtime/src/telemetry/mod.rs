//! Spans, metrics and logs, sent to an OpenTelemetry collector.

#![cfg_attr(
    not(feature = "telemetry"),
    allow(dead_code, reason = "the settings are read and checked all the same")
)]

#[cfg_attr(feature = "telemetry", path = "otlp/mod.rs")]
#[cfg_attr(not(feature = "telemetry"), path = "absent.rs")]
mod exporter;
mod settings;

use ravelin_engine::Timestamp;
use serde_json::Value;

pub(crate) use self::exporter::LogSender;
pub use self::exporter::Telemetry;
pub(crate) use self::settings::TelemetrySettings;

pub(crate) struct LogLine {
    pub name: &'static str,
    pub time: Timestamp,
    pub is_warning: bool,
    pub body: String,
    /// Those that are null are left out.
    pub attributes: Vec<(String, Value)>,
}
