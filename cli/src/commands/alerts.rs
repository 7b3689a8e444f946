//! `ravelin alerts`

use anyhow::Result;
use clap::Args;
use ravelin_runtime::Alert;
use serde_json::json;

use crate::Status;
use crate::options::Options;
use crate::render::escape;

#[derive(Args)]
pub(crate) struct Alerts {
    /// Deliver the transient alerts, so that nobody gets them again
    #[arg(long)]
    drain: bool,
}

impl Alerts {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let state = options.state()?;
        let alerts = if self.drain { state.alerts().drain() } else { state.alerts().pending() }?;
        let lines =
            |alert: &Alert| format!("{}\n  {}\n", escape::line(&alert.subject), escape::line(&alert.message));
        super::print(match alerts.as_slice() {
            _ if options.json => format!("{}\n", json!({"alerts": alerts})),
            [] => "no alerts\n".to_owned(),
            alerts => alerts.iter().map(lines).collect(),
        })
    }
}
