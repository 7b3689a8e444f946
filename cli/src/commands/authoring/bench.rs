//! `ravelin bench`

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use ravelin_engine::bench::rule_by_rule;
use ravelin_engine::{Context, Event, Policy};
use ravelin_runtime::{EventLines, Guard, GuardOptions, Line};
use serde::Serialize;

use crate::commands::check::Kind;
use crate::options::Options;
use crate::render::counted;
use crate::{Status, input};

/// A policy is decoded as events need it, so this share of a long input is judged before the clock starts.
const WARM_UP_DIVISOR: usize = 4;
const FEWEST_FOR_WARM_UP: usize = 500;

#[derive(Args)]
pub(crate) struct Bench {
    /// Read text in place of events: each file is one message, or each line one command
    #[arg(long = "as", value_name = "KIND", ignore_case = true)]
    kind: Option<Kind>,
    /// How many rules to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Files of events, one JSON object a line
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
}

/// Times are in microseconds for one event.
#[derive(Serialize)]
struct Report<'p> {
    events: usize,
    warm_up_events: usize,
    events_per_second: f64,
    p50_us: f64,
    p99_us: f64,
    slowest_us: f64,
    /// Reading, cleaning and the literal pass.
    shared: Cost,
    rules: Vec<RuleCost<'p>>,
    policy: &'p str,
}

#[derive(Serialize)]
struct Cost {
    mean_us: f64,
    share: f64,
}

#[derive(Serialize)]
struct RuleCost<'p> {
    id: &'p str,
    #[serde(flatten)]
    cost: Cost,
}

impl Bench {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = options.open(GuardOptions { replay: true, ..<_>::default() })?;
        let mut events = Vec::new();
        for path in &self.files {
            events.extend(
                self.read(path, &guard).with_context(|| format!("cannot read {}", input::describe(path)))?,
            );
        }
        ensure!(!events.is_empty(), "there are no events to judge");
        // The guard would add it, but the rules are timed on the policy alone.
        for event in events.iter_mut().filter(|event| event.agent.is_none()) {
            event.agent.clone_from(&options.agent);
        }
        let warm_up = if events.len() < FEWEST_FOR_WARM_UP { 0 } else { events.len() / WARM_UP_DIVISOR };

        let mut times: Vec<_> =
            events.iter().map(|event| time(&guard, event)).collect::<Vec<_>>().split_off(warm_up);
        times.sort_unstable();
        let policy = guard.policy();
        let (shared, mut rules) = costs(policy, &options.context(policy)?, events.split_at(warm_up));
        rules.truncate(self.top);

        let percentile = |percent: usize| micros(times[(times.len() * percent).div_ceil(100) - 1]);
        let report = Report {
            events: times.len(),
            warm_up_events: warm_up,
            events_per_second: times.len() as f64 / times.iter().sum::<Duration>().as_secs_f64(),
            p50_us: percentile(50),
            p99_us: percentile(99),
            slowest_us: percentile(100),
            shared,
            rules,
            policy: policy.digest(),
        };
        super::print(if options.json {
            serde_json::to_string(&report)? + "\n"
        } else {
            report.for_people()?
        })
    }

    fn read(&self, path: &std::path::Path, guard: &Guard) -> Result<Vec<Event>> {
        let reader = input::open(path)?;
        let Some(kind) = self.kind else {
            let (mut lines, mut events) = (EventLines::new(reader), Vec::new());
            while let Some(line) = lines.next() {
                match line? {
                    Line::Event(event) => events.push(*event),
                    Line::Refused { refusal, .. } => bail!("line {}: {refusal}", lines.number()),
                    Line::Invalid { problem, .. } => {
                        let problem = ravelin_hosts::render::shortened(guard.mask().apply(&problem));
                        bail!("line {}: {problem}; for plain text, use --as", lines.number())
                    }
                }
            }
            return Ok(events);
        };
        let text = input::read_text(reader)?;
        ensure!(text.len() <= ravelin_engine::limits::EVENT_BYTES, "it is over the size limit of 16 MiB");
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
        let texts = if kind == Kind::Command { lines.collect() } else { vec![text.as_str()] };
        texts.into_iter().map(|text| kind.event(None, text)).collect()
    }
}

fn time(guard: &Guard, event: &Event) -> Duration {
    let start = Instant::now();
    black_box(guard.judge(event));
    start.elapsed()
}

/// The work that the rules share, and each rule's own, the dearest first.
fn costs<'p>(
    policy: &'p Policy,
    context: &Context,
    (warm_up, measured): (&[Event], &[Event]),
) -> (Cost, Vec<RuleCost<'p>>) {
    warm_up.iter().for_each(|event| rule_by_rule(policy, event, context, |_| ()));
    let mut totals = BTreeMap::<Option<&str>, Duration>::new();
    for event in measured {
        let mut start = Instant::now();
        rule_by_rule(policy, event, context, |rule| {
            let spent = start.elapsed();
            *totals.entry(rule.map(|rule| rule.id.as_str())).or_default() += spent;
            start = Instant::now();
        });
    }
    let all = micros(totals.values().sum()).max(f64::MIN_POSITIVE);
    let cost = |total| Cost { mean_us: micros(total) / measured.len() as f64, share: micros(total) / all };
    let shared = cost(totals.remove(&None).unwrap_or_default());
    let rules = totals.into_iter().filter_map(|(id, total)| Some(RuleCost { id: id?, cost: cost(total) }));
    let mut rules: Vec<_> = rules.collect();
    rules.sort_by(|a, b| b.cost.share.total_cmp(&a.cost.share));
    (shared, rules)
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

impl Report<'_> {
    fn for_people(&self) -> Result<String> {
        let Self { events_per_second, p50_us, p99_us, slowest_us, .. } = self;
        let start = match self.warm_up_events {
            0 => "from a cold start".to_owned(),
            events => format!("after {events} to warm up"),
        };
        let mut text = format!(
            "{}, {start}: {events_per_second:.0} a second on one core\n",
            counted(self.events, "event")
        );
        writeln!(
            text,
            "p50 {p50_us:.0} µs, p99 {p99_us:.0} µs, slowest {slowest_us:.0} µs\n\n  µs each  share"
        )?;
        let rules = self.rules.iter().map(|rule| (rule.id, &rule.cost));
        for (name, Cost { mean_us, share }) in
            [("(reading, cleaning and the literal pass)", &self.shared)].into_iter().chain(rules)
        {
            writeln!(text, "{mean_us:9.1}  {:4.0}%  {name}", 100.0 * share)?;
        }
        Ok(text)
    }
}
