//! The `[telemetry]` table of the settings.

use serde::Deserialize;

/// docs/telemetry.md describes each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TelemetrySettings {
    /// Whether to export.
    pub enabled: bool,
    /// The collector's URL.
    pub endpoint: Option<String>,
    /// How to talk to it.
    pub protocol: Protocol,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub enum Protocol {
    #[serde(rename = "grpc")]
    Grpc,
    #[default]
    #[serde(rename = "http/protobuf")]
    Http,
}
