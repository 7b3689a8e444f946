//! What is said of each kind of work. All that leaves the process is chosen here, and it is only Ravelin's words, the
//! policy's rule ids, digests and numbers: never a text, a path, or a name from an event.

use std::collections::BTreeSet;
use std::time::Instant;

use opentelemetry::KeyValue;
use opentelemetry::trace::SpanKind;
use ravelin_engine::{Action, Body, Effect, Event, Verdict};
use ureq::http::Uri;

use super::Telemetry;
use super::span::Outcome;
use crate::judge::Answer;
use crate::judging::{Failure, JUDGE_UNAVAILABLE, STATE_UNAVAILABLE};
use crate::{Alert, Cycle, FileStatus, SkillReport, SkillVerdict, WorkspaceFile, web};

const MOST_RULES_NAMED: usize = 10;

type Judgement = Result<Verdict, Box<Failure>>;

impl Telemetry {
    pub(crate) fn hook(&self, event: &Event, judge: impl FnOnce() -> Judgement) -> Judgement {
        let Some(recorder) = &self.0 else { return judge() };
        let hook: &'static str = event.hook.map_or_else(|| event.kind().into(), Into::into);
        let span = recorder.begin(format!("ravelin.hook.{hook}"), SpanKind::Internal);
        let judgement = judge();
        let verdict = judgement.as_ref().unwrap_or_else(|failure| &failure.verdict);
        let mut attributes = vec![KeyValue::new("hook", hook)];
        if let Some(source) = verdict.source_of(event) {
            attributes.push(KeyValue::new("source", <&str>::from(source)));
        }
        recorder.metrics.text_length.record(length(event) as u64, &attributes);
        attributes.push(KeyValue::new("verdict", <&str>::from(verdict.action)));
        attributes.push(KeyValue::new("policy", verdict.policy.clone()));
        recorder.metrics.scans.add(1, &attributes);
        if verdict.action == Action::Block {
            recorder.metrics.blocks.add(1, &attributes);
        }
        attributes.extend(rules(verdict.findings.iter().filter(|it| it.flags()).map(|it| &it.rule)));
        let has_failed = judgement.is_err() || verdict.findings.iter().any(|it| is_outage(&it.rule));
        span.end(Outcome::of(has_failed, verdict.action > Action::Allow), attributes);
        judgement
    }

    pub(crate) fn judge_call(
        &self,
        endpoint: &Uri,
        is_detector: bool,
        call: impl FnOnce() -> Answer,
    ) -> Answer {
        let Some(recorder) = &self.0 else { return call() };
        let name = if is_detector { "ravelin.api.check_detector" } else { "ravelin.api.check_policy" };
        let (span, start) = (recorder.begin(name, SpanKind::Client), Instant::now());
        let answer = call();
        let outcome = Outcome::of(answer.is_err(), answer == Ok(true));
        let mut attributes =
            vec![KeyValue::new("endpoint", web::origin(endpoint)), KeyValue::new("verdict", outcome.word())];
        recorder.metrics.api_duration.record(start.elapsed().as_secs_f64(), &attributes);
        attributes.extend(answer.err().map(|why| KeyValue::new("error", why.to_string())));
        span.end(outcome, attributes);
        answer
    }

    pub(crate) fn file_cycle(&self, policy: &str, cycle: &mut Cycle, scan: impl FnOnce(&mut Cycle)) {
        let Some(recorder) = &self.0 else { return scan(cycle) };
        let span = recorder.begin("ravelin.file_scanner.cycle", SpanKind::Internal);
        scan(cycle);
        let files = cycle.files.as_deref().unwrap_or_default();
        recorder.metrics.files_monitored.record(files.len() as u64, &[]);
        let findings = || files.iter().flat_map(|file| &file.report.findings);
        let flagging = rules(findings().filter(|it| it.action > Effect::Note).map(|it| &it.rule));
        let is_lost =
            |file: &WorkspaceFile| matches!(file.report.status, FileStatus::Violation | FileStatus::Missing);
        let has_failed = !cycle.errors.is_empty() || findings().any(|it| is_outage(&it.rule));
        let outcome = Outcome::of(has_failed, flagging.is_some() || files.iter().any(is_lost));
        span.end(outcome, of_scan(policy, outcome.word()).chain(flagging).collect());
    }

    pub(crate) fn skill_cycle(&self, policy: &str, cycle: &mut Cycle, scan: impl FnOnce(&mut Cycle)) {
        let Some(recorder) = &self.0 else { return scan(cycle) };
        let span = recorder.begin("ravelin.skill_scanner.cycle", SpanKind::Internal);
        let earlier_errors = cycle.errors.len();
        scan(cycle);
        let flagged = cycle.skills.iter().flatten().filter(|it| it.verdict != SkillVerdict::Safe).count();
        // A scan that failed must not look as if the flagged skills had gone.
        if let Some(skills) = &cycle.skills {
            recorder.metrics.skills_monitored.record(skills.len() as u64, &[]);
            recorder.metrics.skills_flagged.record(flagged as u64, &[]);
        }
        let mut findings = cycle.skills.iter().flatten().flat_map(|skill| &skill.findings);
        let has_failed = cycle.errors.len() > earlier_errors || findings.any(|it| is_outage(&it.rule));
        let outcome = Outcome::of(has_failed, flagged > 0);
        span.end(outcome, of_scan(policy, outcome.word()).collect());
    }

    pub(crate) fn skill(&self, policy: &str, analyze: impl FnOnce() -> SkillReport) -> SkillReport {
        let Some(recorder) = &self.0 else { return analyze() };
        let span = recorder.begin("ravelin.skill_scanner.analyze", SpanKind::Internal);
        let report = analyze();
        let flagging = rules(report.findings.iter().filter(|it| it.action > Effect::Note).map(|it| &it.rule));
        let attributes = of_scan(policy, report.verdict.into()).chain(flagging);
        let has_failed = report.findings.iter().any(|it| is_outage(&it.rule));
        let outcome = Outcome::of(has_failed, report.verdict != SkillVerdict::Safe);
        span.end(outcome, attributes.chain([KeyValue::new("skill", report.id.clone())]).collect());
        report
    }

    pub(crate) fn injected(&self, alerts: &[Alert]) {
        let Some(recorder) = &self.0 else { return };
        for alert in alerts {
            recorder.metrics.alerts_injected.add(1, &[KeyValue::new("source", <&str>::from(alert.source))]);
        }
    }
}

fn of_scan(policy: &str, verdict: &'static str) -> impl Iterator<Item = KeyValue> + use<> {
    [KeyValue::new("policy", policy.to_owned()), KeyValue::new("verdict", verdict)].into_iter()
}

fn rules<'r>(ids: impl Iterator<Item = &'r String>) -> Option<KeyValue> {
    let ids = Vec::from_iter(BTreeSet::from_iter(ids).into_iter().take(MOST_RULES_NAMED).map(String::as_str));
    (!ids.is_empty()).then(|| KeyValue::new("rules", ids.join(",")))
}

fn is_outage(rule: &str) -> bool {
    matches!(rule, JUDGE_UNAVAILABLE | STATE_UNAVAILABLE)
}

/// In bytes. A tool call's text is its arguments as JSON.
fn length(event: &Event) -> usize {
    match &event.body {
        Body::ToolCall { args, .. } => serde_json::to_vec(args).map_or(0, |json| json.len()),
        Body::ModelCall { prompt, .. } => prompt.as_ref().map_or(0, String::len),
        _ => event.text().map_or(0, str::len),
    }
}
