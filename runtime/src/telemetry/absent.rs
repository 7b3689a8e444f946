//! What a build without the feature `telemetry` has in place of the exporters. It refuses to be turned on.

use ravelin_engine::Event;
use ureq::http::Uri;

use super::{LogLine, TelemetrySettings};
use crate::{Alert, Cycle, Error, Settings, State};

const ABSENT: &str = "this Ravelin was built without the feature `telemetry`";

/// Always off in this build.
#[derive(Clone, Debug, Default)]
pub struct Telemetry(());

impl Telemetry {
    /// Fails if `settings` or the environment turn it on.
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        let is_wanted = settings.telemetry.is_on().map_err(Error::Telemetry)?;
        if is_wanted { Err(Error::Telemetry(ABSENT.into())) } else { Ok(Self(())) }
    }

    /// Whether it exports.
    pub fn is_on(&self) -> bool {
        false
    }

    /// Whether nothing was left unsent.
    pub fn finish(&self) -> bool {
        true
    }

    pub(crate) fn follow(&self, _: &State) {}

    pub(crate) fn parent(&self) -> Parent {
        Parent
    }

    pub(crate) fn hook<T>(&self, _: &Event, judge: impl FnOnce() -> T) -> T {
        judge()
    }

    pub(crate) fn judge_call<T>(&self, _: &Uri, _: bool, call: impl FnOnce() -> T) -> T {
        call()
    }

    pub(crate) fn file_cycle(&self, _: &str, cycle: &mut Cycle, scan: impl FnOnce(&mut Cycle)) {
        scan(cycle)
    }

    pub(crate) fn skill_cycle(&self, _: &str, cycle: &mut Cycle, scan: impl FnOnce(&mut Cycle)) {
        scan(cycle)
    }

    pub(crate) fn skill<T>(&self, _: &str, analyze: impl FnOnce() -> T) -> T {
        analyze()
    }

    pub(crate) fn injected(&self, _: &[Alert]) {}
}

pub(crate) struct Parent;

impl Parent {
    pub(crate) fn enter(&self) -> Option<()> {
        None
    }
}

pub(crate) enum LogSender {}

impl LogSender {
    pub(crate) fn new(_: &TelemetrySettings) -> Result<Self, String> {
        Err(ABSENT.into())
    }

    pub(crate) fn send(&self, _: Vec<LogLine>) -> Result<(), String> {
        match *self {}
    }
}
