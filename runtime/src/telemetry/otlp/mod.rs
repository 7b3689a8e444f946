//! The exporters, on the OpenTelemetry SDK.

mod measures;
mod metrics;
mod providers;
mod sender;
mod span;
mod transport;

use std::sync::Arc;

use opentelemetry::logs::LoggerProvider;
use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Context, InstrumentationScope};
use opentelemetry_sdk::logs::SdkLogger;
use opentelemetry_sdk::trace::SdkTracer;

use self::metrics::Metrics;
use self::providers::Providers;
pub(crate) use self::sender::LogSender;
use self::span::Parent;
use super::settings;
use crate::{Error, Settings, State};

/// Exports what its guards do, from threads of its own. The default is off. Clones share one exporter.
///
/// ```no_run
/// # use ravelin_runtime::{Event, Guard, Settings, Telemetry};
/// let telemetry = Telemetry::start(&Settings::read(None)?)?;
/// let guard = Guard::standard()?.with_telemetry(&telemetry);
/// guard.judge(&Event::command("ls"));
/// telemetry.finish();
/// # Ok::<(), ravelin_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Telemetry(Option<Arc<Recorder>>);

struct Recorder {
    tracer: SdkTracer,
    logger: SdkLogger,
    metrics: Metrics,
    providers: Providers,
}

impl Telemetry {
    /// It stays off, and starts no thread, unless `settings` or the environment turn it on.
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        if !settings.telemetry.is_on().map_err(Error::Telemetry)? {
            return Ok(Self::default());
        }
        let providers = Providers::start(&settings.telemetry).map_err(Error::Telemetry)?;
        let scope = InstrumentationScope::builder("ravelin").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Self(Some(Arc::new(Recorder {
            tracer: providers.traces.tracer_with_scope(scope.clone()),
            logger: providers.logs.logger_with_scope(scope.clone()),
            metrics: Metrics::new(&providers.metrics.meter_with_scope(scope)),
            providers,
        }))))
    }

    /// Whether it exports.
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Sends what is queued, for two seconds at most, and exports no more. It is false if the collector did not take
    /// all of that. Dropping the last clone, with its guards, does the same.
    pub fn finish(&self) -> bool {
        self.0.as_ref().is_none_or(|recorder| recorder.providers.finish())
    }

    pub(crate) fn follow(&self, state: &State) {
        self.0.iter().for_each(|recorder| recorder.metrics.follow(state));
    }

    pub(crate) fn parent(&self) -> Parent {
        Parent(self.is_on().then(Context::current))
    }
}

/// The exporters would show their headers, which hold keys.
impl std::fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Recorder").finish_non_exhaustive()
    }
}
