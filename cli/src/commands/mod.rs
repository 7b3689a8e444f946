//! One module for each command.

mod alerts;
mod allow;
#[cfg(feature = "authoring")]
mod authoring;
mod bridge;
mod bundle;
mod check;
mod compile;
mod eval;
mod filter;
mod gate;
mod hook;
mod log;
mod mcp;
mod rules;
mod sanitize;
mod scan;
mod schema;
mod serve;
mod session;
mod setup;
mod spend;
mod watch;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Subcommand};
use ravelin_hosts::install_gate;

pub(crate) use self::hook::Hook;
use crate::options::Options;
use crate::{Cli, Status};

// Building every command's arguments would cost a hook more than its judgement. They are added last, so a doc
// comment on a struct of arguments would replace the command's own line below.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Judge text, and show each finding on it
    Check(check::Check),
    /// Judge JSON Lines of events, and print one verdict a line
    Eval(eval::Eval),
    /// Print untrusted text made safe for a model, or nothing if it is blocked
    Sanitize(sanitize::Sanitize),
    /// Print a reply with its secrets redacted
    Gate(gate::Gate),
    /// Guard an MCP server that speaks on standard input and output
    Mcp(mcp::Mcp),
    /// Print text that hardens a system prompt
    Prompt,
    /// Judge events over HTTP, for programs and LiteLLM, with a playground for rules
    Serve(serve::Serve),
    /// Check, count and report model calls against the limits
    #[command(subcommand)]
    Spend(spend::Spend),
    /// Let one stopped call through, or draft an exception for it
    Allow(allow::Allow),
    /// Show or clear a session's labels
    #[command(subcommand)]
    Session(session::Session),
    /// Check identity files and skills for poison
    #[command(subcommand)]
    Scan(scan::Scan),
    /// Scan identity files and skills in cycles
    Watch(watch::Watch),
    /// Show what the scanners and serious verdicts have raised
    Alerts(alerts::Alerts),
    /// Judge a skill or plugin that OpenClaw is about to install
    InstallGate,
    /// Answer the OpenClaw plugin, on standard input and output
    Bridge(bridge::Bridge),
    /// Show the audit log, count it, or ship it to a collector
    Log(log::Log),
    /// Answer a coding agent's hook: judge the tool call, prompt or tool result on standard input
    Hook(Hook),
    /// Put the guard in front of an agent
    Setup(setup::Setup),
    /// Undo `setup`
    Uninstall(setup::Uninstall),
    /// Prove that the guard is live, or say why it is not
    Doctor(setup::Doctor),
    #[cfg(feature = "authoring")]
    #[command(flatten)]
    Authoring(authoring::Command),
    /// Sign a policy for an organisation's machines, or install one
    #[command(subcommand)]
    Bundle(bundle::Bundle),
    /// Print a policy as JSON
    Compile(compile::Compile),
    /// List the rules of the policy
    Rules(rules::Rules),
    /// Print a JSON Schema
    Schema {
        /// Which one
        of: schema::Subject,
    },
    /// Print a completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        match self {
            Self::Check(check) => check.run(options),
            Self::Eval(eval) => eval.run(options),
            Self::Sanitize(sanitize) => sanitize.run(options),
            Self::Gate(gate) => gate.run(options),
            Self::Mcp(mcp) => mcp.run(options),
            Self::Serve(serve) => serve.run(options),
            Self::Spend(spend) => spend.run(options),
            Self::Allow(allow) => allow.run(options),
            Self::Session(session) => session.run(options),
            Self::Scan(scan) => scan.run(options),
            Self::Watch(watch) => watch.run(options),
            Self::Alerts(alerts) => alerts.run(options),
            // It always exits 0: the host blocks on any other status too, but then does not show the reason.
            Self::InstallGate => {
                print(format!("{}\n", install_gate::answer(|| options.guard(Default::default()))))
            }
            Self::Bridge(bridge) => bridge.run(options),
            Self::Log(log) => log.run(options),
            Self::Hook(hook) => Ok(hook.run(options)),
            Self::Setup(setup) => setup.run(options),
            Self::Uninstall(uninstall) => uninstall.run(options),
            Self::Doctor(doctor) => doctor.run(options),
            #[cfg(feature = "authoring")]
            Self::Authoring(command) => command.run(options),
            Self::Bundle(bundle) => bundle.run(options),
            Self::Compile(compile) => compile.run(options),
            Self::Rules(rules) => rules.run(options),
            Self::Prompt if options.json => {
                print(format!("{}\n", serde_json::json!({"text": ravelin_rules::HARDENING_PROMPT})))
            }
            Self::Prompt => print(ravelin_rules::HARDENING_PROMPT),
            Self::Schema { of } => print(format!("{:#}\n", of.schema())),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "ravelin", &mut script);
                print(script)
            }
        }
    }
}

/// Unlike `print!`, it returns an error when the reader has gone.
fn print(output: impl AsRef<[u8]>) -> Result<Status> {
    let mut out = io::stdout().lock();
    out.write_all(output.as_ref())?;
    out.flush()?;
    Ok(Status::Proceed)
}
