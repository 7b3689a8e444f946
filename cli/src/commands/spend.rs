//! `ravelin spend`

use std::io::{self, Write};

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Subcommand};
use ravelin_engine::state::{Intent, dollars, duration};
use ravelin_engine::{Body, Event, Verdict, limits};
use ravelin_runtime::{Stats, Usage, in_dollars};
use serde_json::{Value, json};

use crate::Status;
use crate::options::Options;
use crate::render::{self, escape};

const BAR_WIDTH: u64 = 20;

#[derive(Subcommand)]
pub(crate) enum Spend {
    /// Ask whether a model call may go ahead, and count nothing
    Check(Call),
    /// Count a call that has happened
    Record(Call),
    /// Ask and count in one atomic step, and print an id to settle the call by
    Reserve(Call),
    /// Put a reserved call's real usage in place of its estimate
    Settle {
        /// What `reserve` printed
        id: String,
        #[command(flatten)]
        tokens: Tokens,
    },
    /// Show each caller's use, and how full each limit is
    Stats,
    /// Forget every count and reservation
    Reset,
}

#[derive(Args)]
pub(crate) struct Call {
    /// The part of the agent that makes the call
    #[arg(long)]
    caller: String,
    /// The model's id
    #[arg(long)]
    model: String,
    #[command(flatten)]
    tokens: Tokens,
    /// The prompt, to notice repeats by. Only its hash is kept
    #[arg(long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// The run that the call is part of
    #[arg(long, value_name = "ID")]
    run: Option<String>,
}

#[derive(Args)]
pub(crate) struct Tokens {
    /// Input tokens, apart from cached ones
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count())]
    tokens: u64,
    /// Output tokens
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count())]
    output_tokens: Option<u64>,
    /// Input tokens that were read from the provider's cache
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count())]
    cached_tokens: Option<u64>,
}

fn count() -> RangedU64ValueParser {
    (0..=limits::TOKENS).into()
}

impl From<Call> for Event {
    fn from(Call { caller, model, tokens, prompt, run }: Call) -> Self {
        let Tokens { tokens: input_tokens, output_tokens, cached_tokens } = tokens;
        Body::ModelCall { model, caller, input_tokens, output_tokens, cached_tokens, prompt, run }.into()
    }
}

impl Spend {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = match self {
            Self::Check(_) | Self::Record(_) | Self::Reserve(_) => options.stateful_guard()?,
            _ => options.open(Default::default())?.with_state(options.state()?),
        };
        let spend = ravelin_runtime::Spend::new(&guard);
        let (json, text) = match self {
            Self::Check(call) => return show(options, spend.judge(&call.into(), Intent::Check)?, None),
            Self::Record(call) => return show(options, spend.judge(&call.into(), Intent::Record)?, None),
            Self::Reserve(call) => {
                return spend.reserve(&call.into()).map(|(verdict, id)| show(options, verdict, id))?;
            }
            Self::Settle { id, tokens: Tokens { tokens, output_tokens, cached_tokens } } => {
                let cost = spend.settle(&id, Usage { input_tokens: tokens, output_tokens, cached_tokens })?;
                (json!({"id": id, "cost_usd": in_dollars(cost)}), format!("settled at {}\n", dollars(cost)))
            }
            Self::Stats => {
                spend.stats(options.profile.as_deref()).map(|stats| (stats.to_json(), table(&stats)))?
            }
            Self::Reset => {
                guard.state().store().reset().map(|()| (json!({"reset": true}), "reset\n".to_owned()))?
            }
        };
        super::print(if options.json { format!("{json}\n") } else { text })
    }
}

fn show(options: &Options, mut verdict: Verdict, reservation: Option<String>) -> Result<Status> {
    let mut out = io::stdout().lock();
    if options.json {
        verdict.id = reservation.map(Value::from);
        render::json_line(&mut out, &verdict)?;
    } else {
        verdict.findings.iter().try_for_each(|finding| {
            writeln!(out, "{}: {}", finding.action, escape::line(&finding.message))
        })?;
        writeln!(
            out,
            "{}{}",
            verdict.action,
            reservation.map(|id| format!(", reserved as {id}")).unwrap_or_default()
        )?;
    }
    Ok(options.status(verdict.action))
}

fn table(stats: &Stats) -> String {
    let names = stats
        .callers
        .keys()
        .map(|name| escape::line(name))
        .chain(stats.windows.iter().map(|(id, ..)| id.clone()));
    let width = names.map(|name| name.chars().count()).max().unwrap_or(0).max("caller".len());
    let mut lines = vec![format!("{:width$}  {:>8}  {:>12}  {:>12}", "caller", "calls", "tokens", "cost")];
    for (name, [calls, tokens, cost]) in &stats.callers {
        lines.push(format!(
            "{:width$}  {calls:8}  {tokens:12}  {:>12}",
            escape::line(name),
            format!("${:.4}", in_dollars(*cost))
        ));
    }
    lines.push(String::new());
    for (id, limit, used) in &stats.windows {
        let full = used.saturating_mul(BAR_WIDTH).div_ceil(limit.highest().max(1)).min(BAR_WIDTH) as usize;
        let bar = "█".repeat(full) + &"░".repeat(BAR_WIDTH as usize - full);
        let window = limit.window.map(|window| format!(" in {}", duration(window))).unwrap_or_default();
        lines.push(format!(
            "{id:width$}  {bar}  {} of {}{window}",
            limit.show(*used),
            limit.show(limit.highest())
        ));
    }
    lines.join("\n") + "\n"
}
