//! The SDK's three providers, each with a bounded queue and a thread that exports it.

use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use opentelemetry_otlp::{LogExporter, MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::settings::{Setting, Signal, TelemetrySettings};
use super::transport::Transport;

/// How long an exit waits for the collector.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Providers {
    pub traces: SdkTracerProvider,
    pub metrics: SdkMeterProvider,
    pub logs: SdkLoggerProvider,
    is_delivered: OnceLock<bool>,
    _transport: Transport,
}

impl Providers {
    /// It connects to nothing yet.
    pub(super) fn start(settings: &TelemetrySettings) -> Result<Self, String> {
        let (mut transport, resource) = (Transport::default(), resource());
        let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
        let mut metrics = SdkMeterProvider::builder().with_resource(resource.clone());
        let mut logs = SdkLoggerProvider::builder().with_resource(resource);
        if let Some(to) = settings.destination(Signal::Traces)? {
            let (grpc, http) = (SpanExporter::builder().with_tonic(), SpanExporter::builder().with_http());
            let exporter = transport.exporter(&to, (grpc, |it| it.build()), (http, |it| it.build()))?;
            traces = traces.with_batch_exporter(exporter);
        }
        if let Some(to) = settings.destination(Signal::Metrics)? {
            let (grpc, http) =
                (MetricExporter::builder().with_tonic(), MetricExporter::builder().with_http());
            let exporter = transport.exporter(&to, (grpc, |it| it.build()), (http, |it| it.build()))?;
            metrics = metrics.with_periodic_exporter(exporter);
        }
        if let Some(to) = settings.destination(Signal::Logs)? {
            let (grpc, http) = (LogExporter::builder().with_tonic(), LogExporter::builder().with_http());
            let exporter = transport.exporter(&to, (grpc, |it| it.build()), (http, |it| it.build()))?;
            logs = logs.with_batch_exporter(exporter);
        }
        Ok(Self {
            traces: traces.build(),
            metrics: metrics.build(),
            logs: logs.build(),
            is_delivered: OnceLock::new(),
            _transport: transport,
        })
    }

    /// The SDK would wait five seconds for each signal in turn, so they end side by side, and may be left behind.
    pub(super) fn finish(&self) -> bool {
        *self.is_delivered.get_or_init(|| {
            let deadline = Instant::now() + GRACE;
            let ends = [
                aside(&self.traces, SdkTracerProvider::shutdown),
                aside(&self.metrics, SdkMeterProvider::shutdown),
                aside(&self.logs, SdkLoggerProvider::shutdown),
            ];
            let ends = ends.map(|end| end.recv_timeout(deadline.saturating_duration_since(Instant::now())));
            ends.iter().all(|end| matches!(end, Ok(Ok(()))))
        })
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        self.finish();
    }
}

fn aside<P: Clone + Send + 'static>(
    provider: &P,
    shutdown: fn(&P) -> OTelSdkResult,
) -> mpsc::Receiver<OTelSdkResult> {
    let (provider, (sender, receiver)) = (provider.clone(), mpsc::channel());
    // Without a thread the sender is dropped, which the receiver takes for a failure.
    thread::Builder::new().spawn(move || sender.send(shutdown(&provider))).ok();
    receiver
}

/// The later overrides the earlier.
pub(super) fn resource() -> Resource {
    let named = Setting::from_env("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name.value));
    Resource::builder_empty()
        .with_service_name("ravelin")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(named)
        .build()
}
