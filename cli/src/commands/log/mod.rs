//! `ravelin log`

mod counts;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use clap::Args;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use ravelin_engine::{Action, Hook};
use ravelin_runtime::{AuditLog, FindingStatus, Noted, Record, Recording};
use wildmatch::WildMatch;

use crate::Status;
use crate::options::{Options, word};
use crate::render::{self, counted, escape};

#[derive(Args)]
pub(crate) struct Log {
    /// Only from this time on: an age such as 2h, a date, or a time in RFC 3339
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,
    /// Only this action
    #[arg(long, ignore_case = true, value_parser = word::<Action>(Action::WORDS))]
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
    /// Count them by this field, the most frequent first
    #[arg(long, value_name = "FIELD", ignore_case = true, value_parser = counts::FIELDS, conflicts_with = "events")]
    by: Option<String>,
    /// Print the whole events that `audit.record` kept, as a corpus; with --ship, send them too
    #[arg(long)]
    events: bool,
    /// Send what is new to the collector in the settings, as OTLP
    #[arg(long, conflicts_with_all = ["since", "until", "action", "rule", "hook", "session", "last", "by"])]
    ship: bool,
}

/// What the options choose by.
struct Facets<'e> {
    time: Timestamp,
    action: Action,
    rules: &'e BTreeSet<String>,
    hook: Option<&'e str>,
    session: Option<&'e str>,
    agent: Option<&'e str>,
}

impl<'e> Facets<'e> {
    fn of_record(Record { time, action, rules, hook, session, agent, .. }: &'e Record) -> Self {
        let (hook, session, agent) = (hook.map(Into::into), session.as_deref(), agent.as_deref());
        Self { time: *time, action: *action, rules, hook, session, agent }
    }

    fn of_recording(Recording { event, recorded, .. }: &'e Recording) -> Self {
        let [hook, session, agent] = ["hook", "session", "agent"].map(|key| event[key].as_str());
        Self { time: recorded.time, action: recorded.action, rules: &recorded.rules, hook, session, agent }
    }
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
        let (log, mut out) = (AuditLog::new(&folder), BufWriter::new(io::stdout().lock()));
        if self.ship {
            return self.ship(&log, options);
        }
        let is_whole = if self.events {
            self.print_events(&log, options, &mut out)
        } else {
            self.print(&log, options, &mut out)
        };
        out.flush()?;
        match is_whole {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(error.into()),
            other => other.with_context(|| format!("cannot read the log in {}", folder.display())),
        }
        .map(|is_whole| if is_whole { Status::Proceed } else { Status::Failed })
    }

    fn ship(&self, log: &AuditLog, options: &Options) -> Result<Status> {
        let shipped = log.ship(&options.settings()?, self.events)?;
        if options.json {
            return super::print(format!("{}\n", serde_json::json!(shipped)));
        }
        let parts =
            [(shipped.records, "record"), (shipped.events, "event"), (shipped.unreadable, "unreadable line")];
        let [records, events, unreadable] = parts.map(|(count, noun)| counted(count, noun));
        super::print(format!("shipped {records} and {events}; passed over {unreadable}\n"))
    }

    fn print(&self, log: &AuditLog, options: &Options, out: &mut impl Write) -> io::Result<bool> {
        let (mut kept, mut questions) = (Vec::<Record>::new(), HashMap::new());
        let is_whole = each(log.records(), |record| {
            // An approval repeats the record of its question, and the two are shown as one.
            match record.id.as_ref().and_then(|id| questions.get(id)).and_then(|&at: &usize| kept.get_mut(at))
            {
                Some(question) => question.approved = question.approved.max(record.approved),
                None if self.wants(Facets::of_record(&record), options) => {
                    questions.extend(
                        record.id.clone().filter(|_| record.approved.is_some()).map(|id| (id, kept.len())),
                    );
                    kept.push(record);
                }
                None => {}
            }
            Ok(())
        })?;
        let kept = &kept[kept.len().saturating_sub(self.last.unwrap_or(usize::MAX))..];
        match &self.by {
            Some(field) => counts::write(out, kept, &field.to_lowercase(), options.json)?,
            None if options.json => kept.iter().try_for_each(|record| render::json_line(out, record))?,
            None => kept.iter().try_for_each(|record| write(out, record))?,
        }
        Ok(is_whole)
    }

    fn print_events(&self, log: &AuditLog, options: &Options, out: &mut impl Write) -> io::Result<bool> {
        let (mut newest, mut is_empty) = (VecDeque::new(), true);
        let is_whole = each(log.recordings(), |recording| {
            is_empty = false;
            match self.last {
                _ if !self.wants(Facets::of_recording(&recording), options) => {}
                None => render::json_line(out, &recording)?,
                Some(most) => {
                    newest.push_back(recording);
                    newest.drain(..newest.len().saturating_sub(most));
                }
            }
            Ok(())
        })?;
        if is_empty {
            writeln!(
                io::stderr(),
                "no event has been recorded; `audit.record = true` in the settings turns that on"
            )?;
        }
        newest.iter().try_for_each(|recording| render::json_line(out, recording)).map(|()| is_whole)
    }

    fn wants(&self, entry: Facets, options: &Options) -> bool {
        fn fits<T: PartialEq>(wanted: Option<T>, found: Option<T>) -> bool {
            wanted.is_none() || wanted == found
        }
        let has_rule = |selector: &String| {
            let globs = [WildMatch::new(selector), WildMatch::new(&format!("{selector}.*"))];
            entry.rules.iter().any(|rule| globs.iter().any(|glob| glob.matches(rule)))
        };
        self.since.is_none_or(|since| entry.time >= since)
            && self.until.is_none_or(|until| entry.time < until)
            && self.rule.as_ref().is_none_or(has_rule)
            && fits(self.action, Some(entry.action))
            && fits(self.hook.map(Into::into), entry.hook)
            && fits(self.session.as_deref(), entry.session)
            && fits(options.agent.as_deref(), entry.agent)
    }
}

/// Names each line that cannot be read on standard error, and says whether there was none.
fn each<T>(
    entries: impl Iterator<Item = io::Result<T>>,
    mut visit: impl FnMut(T) -> io::Result<()>,
) -> io::Result<bool> {
    let mut is_whole = true;
    for entry in entries {
        match entry {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                writeln!(io::stderr(), "{}", escape::line(&error.to_string()))?;
                is_whole = false;
            }
            entry => visit(entry?)?,
        }
    }
    Ok(is_whole)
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
    let describe = |rule: &String| match record.findings.iter().find(|noted| noted.rule == *rule) {
        Some(Noted { status, action, .. }) if *status != FindingStatus::Enforced => {
            format!("{rule} [{status}, would {action}]")
        }
        _ => rule.clone(),
    };
    let rules = Vec::from_iter(record.rules.iter().map(describe)).join(", ");
    let context = context + if record.approved == Some(true) { ", approved" } else { "" };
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
