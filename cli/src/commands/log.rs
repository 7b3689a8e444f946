//! `ravelin log`

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use clap::Args;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use ravelin_engine::{Action, Hook};
use ravelin_runtime::{AuditLog, Record};
use wildmatch::WildMatch;

use crate::Status;
use crate::options::{Options, word};
use crate::render::{self, escape};

#[derive(Args)]
pub(crate) struct Log {
    /// Only from this time on: an age such as 2h, a date, or a time in RFC 3339
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,
    /// Only this action
    #[arg(long, ignore_case = true, value_parser = word::<Action>(&Action::WORDS[1..]))]
    action: Option<Action>,
    /// Only where a rule of this pack, id or glob fired
    #[arg(long, value_name = "SELECTOR")]
    rule: Option<String>,
    /// Only this hook
    #[arg(long, ignore_case = true, value_parser = word::<Hook>(Hook::WORDS))]
    hook: Option<Hook>,
    /// Only this session
    #[arg(long)]
    session: Option<String>,
    /// Only the newest N of those
    #[arg(long, value_name = "N")]
    last: Option<usize>,
}

/// A date or a time with no offset is in UTC, as the log is.
fn moment(text: &str) -> Result<Timestamp, String> {
    let age = || {
        Timestamp::now()
            .to_zoned_datetime(TimeZone::UTC)
            .checked_sub(text.parse::<Span>()?)
            .map(|then| then.timestamp())
    };
    let civil = || TimeZone::UTC.to_timestamp(text.replace('/', "-").parse::<DateTime>()?);
    text.parse()
        .or_else(|_| civil())
        .or_else(|_| age())
        .or(Err("write an age such as 2h, or a date with its year first".to_owned()))
}

impl Log {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let folder = options.state()?.folder()?;
        let (mut kept, mut status) = (VecDeque::new(), Status::Proceed);
        for record in AuditLog::new(&folder)
            .records()
            .with_context(|| format!("cannot read the log in {}", folder.display()))?
        {
            match record {
                Ok(record) if self.wants(&record, options) => kept.push_back(record),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    writeln!(io::stderr(), "{}", escape::line(&error.to_string()))?;
                    status = Status::Failed;
                }
                Err(error) => {
                    return Err(error)
                        .with_context(|| format!("cannot read the log in {}", folder.display()));
                }
            }
            kept.drain(..kept.len().saturating_sub(self.last.unwrap_or(usize::MAX)));
        }
        let mut out = BufWriter::new(io::stdout().lock());
        kept.iter().try_for_each(|record| {
            if options.json { render::json_line(&mut out, record) } else { write(&mut out, record) }
        })?;
        out.flush()?;
        Ok(status)
    }

    fn wants(&self, record: &Record, options: &Options) -> bool {
        fn fits<T: PartialEq>(wanted: Option<T>, found: Option<T>) -> bool {
            wanted.is_none() || wanted == found
        }
        let has_rule = |selector: &String| {
            let globs = [WildMatch::new(selector), WildMatch::new(&format!("{selector}.*"))];
            record.rules.iter().any(|rule| globs.iter().any(|glob| glob.matches(rule)))
        };
        self.since.is_none_or(|since| record.time >= since)
            && self.until.is_none_or(|until| record.time < until)
            && self.rule.as_ref().is_none_or(has_rule)
            && fits(self.action, Some(record.action))
            && fits(self.hook, record.hook)
            && fits(self.session.as_ref(), record.session.as_ref())
            && fits(options.agent.as_ref(), record.agent.as_ref())
    }
}

fn write(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let named = [
        ("agent", record.agent.clone()),
        ("session", record.session.clone()),
        ("hook", record.hook.map(|hook| hook.to_string())),
        ("tool", record.tool.clone()),
    ];
    let context: String =
        named.iter().filter_map(|(name, value)| Some(format!(", {name} {}", value.as_ref()?))).collect();
    let rules = Vec::from_iter(record.rules.iter().map(String::as_str)).join(", ");
    let head =
        format!("{:.0}  {:6}  {rules} ({}{context})", record.time, record.action.to_string(), record.kind);
    writeln!(
        out,
        "{}\n  {}\n  > {}",
        escape::line(&head),
        escape::line(&record.reason),
        escape::line(&record.excerpt)
    )
}
