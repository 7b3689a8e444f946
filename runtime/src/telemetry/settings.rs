//! Whether and where to export: the `[telemetry]` table of the settings, and the variables that override it.

use std::time::Duration;
use std::{env, fs};

use serde::Deserialize;
use ureq::http::Uri;

use crate::web;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// docs/audit.md describes each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TelemetrySettings {
    enabled: bool,
    endpoint: Option<String>,
    protocol: Protocol,
    /// They are an organisation's, so no variable sends the data elsewhere, or nowhere.
    #[serde(skip)]
    pub is_fixed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub(super) enum Protocol {
    #[serde(rename = "grpc")]
    #[strum(serialize = "grpc")]
    Grpc,
    #[default]
    #[serde(rename = "http/protobuf")]
    #[strum(serialize = "http/protobuf")]
    Http,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Signal {
    Traces,
    Metrics,
    Logs,
}

/// Where one signal goes.
pub(super) struct Destination {
    pub protocol: Protocol,
    pub url: Uri,
    pub timeout: Duration,
    /// The PEM certificates to trust in place of the system's.
    pub roots: Option<Vec<u8>>,
}

/// A value, and what an error calls it. No error quotes the value, which may hold a key.
pub(super) struct Setting {
    name: String,
    pub value: String,
}

impl Setting {
    /// An empty variable counts as unset.
    pub(super) fn from_env(name: &str) -> Option<Self> {
        let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then(|| Self { name: name.to_owned(), value })
    }

    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn fault(&self, problem: &str) -> String {
        format!("`{}` {problem}", self.name)
    }
}

impl Signal {
    fn own(self, option: &str) -> Option<Setting> {
        Setting::from_env(&format!("OTEL_EXPORTER_OTLP_{self}_{option}"))
    }

    fn option(self, option: &str) -> Option<Setting> {
        self.own(option).or_else(|| Setting::from_env(&format!("OTEL_EXPORTER_OTLP_{option}")))
    }

    fn is_exported(self) -> bool {
        Setting::from_env(&format!("OTEL_{self}_EXPORTER"))
            .is_none_or(|list| list.value.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")))
    }
}

impl TelemetrySettings {
    pub(super) fn is_on(&self) -> Result<bool, String> {
        if self.is_fixed {
            return Ok(self.enabled);
        }
        if Setting::from_env("OTEL_SDK_DISABLED").is_some_and(|switch| switch.is("true")) {
            return Ok(false);
        }
        match Setting::from_env("RAVELIN_TELEMETRY") {
            None => Ok(self.enabled),
            Some(switch) if switch.is("on") || switch.is("off") => Ok(switch.is("on")),
            Some(switch) => Err(switch.fault("must be on or off")),
        }
    }

    /// `None` if the signal is switched off.
    pub(super) fn destination(&self, signal: Signal) -> Result<Option<Destination>, String> {
        if !self.is_fixed && !signal.is_exported() {
            return Ok(None);
        }
        let protocol =
            signal.option("PROTOCOL").filter(|_| !self.is_fixed).map_or(Ok(self.protocol), |protocol| {
                protocol.value.parse().map_err(|_| protocol.fault("must be grpc or http/protobuf"))
            })?;
        let timeout = signal.option("TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |timeout| {
            let milliseconds = timeout.value.parse::<u32>();
            // The specification has zero stand for no limit.
            milliseconds
                .map(|count| Duration::from_millis(if count == 0 { u32::MAX } else { count }.into()))
                .map_err(|_| timeout.fault("must be a whole number of milliseconds"))
        })?;
        let roots = signal.option("CERTIFICATE").map(|file| certificates(&file)).transpose()?;
        Ok(Some(Destination { protocol, url: self.url(signal, protocol)?, timeout, roots }))
    }

    fn url(&self, signal: Signal, protocol: Protocol) -> Result<Uri, String> {
        let usual =
            if protocol == Protocol::Grpc { "http://localhost:4317" } else { "http://localhost:4318" };
        let endpoint = signal.option("ENDPOINT").filter(|_| !self.is_fixed).unwrap_or_else(|| {
            let given = self.endpoint.as_deref().map(str::trim).filter(|given| !given.is_empty());
            Setting { name: "telemetry.endpoint".to_owned(), value: given.unwrap_or(usual).to_owned() }
        });
        let text = endpoint.value.as_str();
        let url = match protocol {
            Protocol::Grpc if !text.contains("://") => {
                let is_plain = signal.option("INSECURE").is_some_and(|switch| switch.is("true"));
                web::url(&format!("{}://{text}", if is_plain { "http" } else { "https" }))
            }
            Protocol::Http if self.is_fixed || signal.own("ENDPOINT").is_none() => {
                let (base, query) = text.split_at(text.find('?').unwrap_or(text.len()));
                let name = signal.to_string().to_lowercase();
                web::url(&format!("{}/v1/{name}{query}", base.trim_end_matches('/')))
            }
            _ => web::url(text),
        };
        match url {
            None => Err(endpoint.fault("is not an http:// or https:// URL")),
            Some(url) if web::has_login(&url) => {
                Err(endpoint.fault("holds a login; give it through `OTEL_EXPORTER_OTLP_HEADERS`"))
            }
            Some(url) => Ok(url),
        }
    }
}

fn certificates(file: &Setting) -> Result<Vec<u8>, String> {
    let pem = fs::read(&file.value).map_err(|error| file.fault(&format!("cannot be read: {error}")))?;
    ureq::tls::Certificate::from_pem(&pem).map_err(|_| file.fault("holds no PEM certificate"))?;
    Ok(pem)
}
