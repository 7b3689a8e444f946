//! `ravelin bridge`

use anyhow::{Result, ensure};
use clap::Args;
use ravelin_hosts::bridge::{self, VERSION};

use crate::Status;
use crate::options::Options;

#[derive(Args)]
pub(crate) struct Bridge {
    /// The version of the protocol that the caller speaks
    #[arg(long, value_name = "N", default_value_t = VERSION)]
    protocol: u32,
}

impl Bridge {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        ensure!(
            self.protocol == VERSION,
            "the plugin speaks protocol {} and this binary {VERSION}; run `ravelin setup openclaw` again",
            self.protocol
        );
        bridge::run(options).map(|()| Status::Proceed)
    }
}
