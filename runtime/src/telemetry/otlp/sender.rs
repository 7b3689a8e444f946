//! Sends log records to a collector, and waits until it has taken them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::InstrumentationScope;
use opentelemetry::logs::{AnyValue, LogRecord, Logger, LoggerProvider, Severity};
use opentelemetry_otlp::LogExporter;
use opentelemetry_sdk::logs::{LogBatch, LogExporter as _, SdkLogger, SdkLoggerProvider};
use serde_json::Value;

use super::settings::{Signal, TelemetrySettings};
use super::transport::Transport;
use crate::telemetry::LogLine;
use crate::web;

pub(crate) struct LogSender {
    exporter: LogExporter,
    /// It only makes empty records.
    logger: SdkLogger,
    origin: String,
    transport: Transport,
}

impl LogSender {
    pub(crate) fn new(settings: &TelemetrySettings) -> Result<Self, String> {
        let to = settings.destination(Signal::Logs)?.ok_or("`OTEL_LOGS_EXPORTER` turns logs off")?;
        let (mut transport, builder) = (Transport::default(), LogExporter::builder);
        let mut exporter = transport.exporter(
            &to,
            (builder().with_tonic(), |it| it.build()),
            (builder().with_http(), |it| it.build()),
        )?;
        exporter.set_resource(&super::providers::resource());
        let logger = SdkLoggerProvider::builder().build().logger("ravelin");
        Ok(Self { exporter, logger, origin: web::origin(&to.url), transport })
    }

    pub(crate) fn send(&self, lines: Vec<LogLine>) -> Result<(), String> {
        let scope = InstrumentationScope::builder("ravelin").with_version(env!("CARGO_PKG_VERSION")).build();
        let records = Vec::from_iter(lines.into_iter().map(|line| {
            let mut record = self.logger.create_log_record();
            record.set_event_name(line.name);
            record.set_timestamp(
                UNIX_EPOCH + Duration::from_nanos(line.time.as_nanosecond().try_into().unwrap_or(0)),
            );
            record.set_observed_timestamp(SystemTime::now());
            let level = if line.is_warning { Severity::Warn } else { Severity::Info };
            record.set_severity_number(level);
            record.set_severity_text(level.name());
            record.set_body(line.body.into());
            record.add_attributes(
                line.attributes.into_iter().filter_map(|(name, it)| Some((name, any_value(it)?))),
            );
            record
        }));
        let batch = Vec::from_iter(records.iter().map(|record| (record, &scope)));
        let outcome = self.transport.wait_for(self.exporter.export(LogBatch::new(&batch)));
        // The exporter's own message may quote the URL, which may hold a key.
        outcome.map_err(|_| {
            format!("the collector at {} did not take it; the next run goes on from here", self.origin)
        })
    }
}

fn any_value(value: Value) -> Option<AnyValue> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64()?.into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().filter_map(any_value).collect(),
        Value::Object(members) => {
            members.into_iter().filter_map(|(name, it)| Some((name, any_value(it)?))).collect()
        }
    })
}
