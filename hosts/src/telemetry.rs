//! Starts and ends telemetry, for the commands that export it.

use std::io::{self, Write};

use anyhow::Result;
use ravelin_runtime::{Settings, Telemetry};

pub(crate) fn finish(telemetry: &Telemetry) {
    if !telemetry.finish() {
        writeln!(anstream::stderr(), "warning: the collector did not take the last of the telemetry").ok();
    }
}

/// For a command that SIGTERM and SIGINT simply end. They still do, once what is queued has been sent.
#[cfg(unix)]
pub(crate) fn finish_on_signal(telemetry: &Telemetry) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    if telemetry.is_on() {
        let (mut signals, telemetry) =
            (signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?, telemetry.clone());
        std::thread::Builder::new().spawn(move || {
            for signal in &mut signals {
                finish(&telemetry);
                signal_hook::low_level::emulate_default_handler(signal).ok();
            }
        })?;
    }
    Ok(())
}

#[cfg(not(unix))]
pub(crate) fn finish_on_signal(_: &Telemetry) -> io::Result<()> {
    Ok(())
}

/// Runs all of such a command, and finishes however it ends.
pub fn during<T>(settings: &Settings, run: impl FnOnce(&Telemetry) -> Result<T>) -> Result<T> {
    let telemetry = Telemetry::start(settings)?;
    finish_on_signal(&telemetry)?;
    let outcome = run(&telemetry);
    finish(&telemetry);
    outcome
}
