//! `GET /metrics`. Every label is a word of the server's or of the policy's, never a client's.

use std::collections::BTreeSet;

use hyper::StatusCode;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use ravelin_engine::Verdict;

use crate::http::connections::Counts;
use crate::http::reply::{self, Refusal, Reply};
use crate::live::Live;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) struct Metrics {
    requests: Family<RequestLabels, Counter>,
    verdicts: Family<[(&'static str, &'static str); 1], Counter>,
    rules: Family<[(&'static str, String); 1], Counter>,
    pub duration: Histogram,
    pub connections: Counts,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    route: &'static str,
    status: u16,
}

impl Metrics {
    pub(super) fn new() -> Self {
        Self {
            requests: Family::default(),
            verdicts: Family::default(),
            rules: Family::default(),
            duration: Histogram::new(exponential_buckets(0.0001, 4.0, 10)),
            connections: Counts::default(),
        }
    }

    pub(super) fn count_request(&self, route: &'static str, status: StatusCode) {
        self.requests.get_or_create(&RequestLabels { route, status: status.as_u16() }).inc();
    }

    pub(super) fn count(&self, verdict: &Verdict) {
        self.verdicts.get_or_create(&[("action", verdict.action.into())]).inc();
        for rule in BTreeSet::from_iter(verdict.findings.iter().map(|finding| &finding.rule)) {
            self.rules.get_or_create(&[("rule", rule.clone())]).inc();
        }
    }

    pub(super) fn respond(&self, live: &Live) -> Result<Reply, Refusal> {
        let mut all = Registry::with_prefix("ravelin");
        all.register("http_requests", "Requests answered", self.requests.clone());
        all.register("verdicts", "Events judged", self.verdicts.clone());
        all.register("rule_hits", "Events in which a rule fired", self.rules.clone());
        all.register("check_duration_seconds", "From a whole body to its answer", self.duration.clone());
        all.register("connections", "Open connections", self.connections.open.clone());
        all.register(
            "refused_connections",
            "Connections past the limit",
            self.connections.turned_away.clone(),
        );
        let digest = live.guard().policy().digest().to_owned();
        all.register("policy", "The policy in force", Info::new([("digest", digest)]));
        let is_stale = ConstGauge::new(i64::from(live.is_stale()));
        all.register("policy_stale", "1 while the last change to the policy has failed to load", is_stale);
        let mut page = String::new();
        text::encode(&mut page, &all)
            .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        Ok(reply::new(StatusCode::OK, MEDIA_TYPE, page))
    }
}
