//! The instruments.

use std::sync::{Arc, Mutex, PoisonError};

use opentelemetry::metrics::{Counter, Gauge, Histogram, Meter};

use crate::State;

const SECONDS: [f64; 11] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

pub(super) struct Metrics {
    pub scans: Counter<u64>,
    pub blocks: Counter<u64>,
    pub alerts_injected: Counter<u64>,
    pub api_duration: Histogram<f64>,
    pub text_length: Histogram<u64>,
    pub files_monitored: Gauge<u64>,
    pub skills_monitored: Gauge<u64>,
    pub skills_flagged: Gauge<u64>,
    /// Its alerts are counted at each export, since other processes raise and drain them too.
    state: Arc<Mutex<Option<State>>>,
}

impl Metrics {
    pub(super) fn new(meter: &Meter) -> Self {
        let counter = |name: &'static str, what: &'static str| meter.u64_counter(name).with_description(what);
        let gauge = |name: &'static str, what: &'static str| meter.u64_gauge(name).with_description(what);
        let state = Arc::<Mutex<Option<State>>>::default();
        let followed = state.clone();
        meter
            .u64_observable_gauge("ravelin.alerts.pending")
            .with_description("Alerts that the next turn would get")
            .with_callback(move |gauge| {
                let state = followed.lock().unwrap_or_else(PoisonError::into_inner).clone();
                if let Some(Ok(alerts)) = state.map(|state| state.alerts().pending()) {
                    gauge.observe(alerts.len() as u64, &[]);
                }
            })
            .build();
        Self {
            scans: counter("ravelin.scans", "Events judged").build(),
            blocks: counter("ravelin.blocks", "Events blocked").build(),
            alerts_injected: counter("ravelin.alerts.injected", "Alerts handed to an agent").build(),
            api_duration: meter
                .f64_histogram("ravelin.api.duration")
                .with_description("How long a call to the judge took")
                .with_unit("s")
                .with_boundaries(SECONDS.into())
                .build(),
            text_length: meter
                .u64_histogram("ravelin.scan.text_length")
                .with_description("The size of what was judged")
                .with_unit("By")
                .with_boundaries((3..=12).map(|power| 4_f64.powi(power)).collect())
                .build(),
            files_monitored: gauge("ravelin.files.monitored", "Identity files in the last cycle").build(),
            skills_monitored: gauge("ravelin.skills.monitored", "Skills in the last cycle").build(),
            skills_flagged: gauge("ravelin.skills.flagged", "Suspicious and malicious skills").build(),
            state,
        }
    }

    pub(super) fn follow(&self, state: &State) {
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = Some(state.clone());
    }
}
