//! A verdict, with each finding shown on the text.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use miette::{MietteDiagnostic, Severity};
use ravelin_engine::{Action, Body, Effect, Event, Finding, Verdict};
use ravelin_runtime::Mask;

use super::excerpt::{self, Quotable};
use super::{counted, escape};
use crate::input::Input;

/// More than a person will read. `--json` has them all.
const FINDINGS_SHOWN: usize = 50;

/// The text of an event that its findings are shown on.
pub(crate) fn shown_text(event: &Event) -> &str {
    match &event.body {
        Body::ToolCall { args, .. } => args.get("command").and_then(|it| it.as_str()),
        _ => event.text(),
    }
    .unwrap_or_default()
}

pub(crate) fn write_findings(
    out: &mut impl Write,
    verdict: &Verdict,
    input: &Input,
    mask: Mask,
) -> io::Result<()> {
    let span = |finding: &Finding| finding.span.map(|[start, end]| start..end);
    let mut secrets = Vec::new();
    if verdict.findings.iter().any(|finding| finding.span.is_some()) {
        secrets = mask.spans(&input.text);
        secrets.extend(
            verdict.findings.iter().filter(|finding| finding.action == Effect::Redact).filter_map(span),
        );
    }
    let quotable = Quotable::new(input.path.as_deref().unwrap_or("text"), &input.text, secrets);
    for finding in verdict.findings.iter().take(FINDINGS_SHOWN) {
        let severity = match finding.action {
            Effect::Ask | Effect::Block if !finding.shadow => Severity::Error,
            Effect::Warn | Effect::Redact if !finding.shadow => Severity::Warning,
            _ => Severity::Advice,
        };
        let shadow = if finding.shadow { "would " } else { "" };
        let layer = finding.layer.map(|layer| format!(", {layer} policy")).unwrap_or_default();
        let message = format!(
            "{} ({shadow}{}, {}{layer})",
            escape::line(&finding.message),
            finding.action,
            finding.severity
        );
        let mut report = MietteDiagnostic::new(message).with_code(&finding.rule).with_severity(severity);
        report.help = finding.fix.as_deref().map(escape::line);
        let is_in_input = matches!(finding.field.as_deref(), Some("text" | "args.command"));
        excerpt::write(
            out,
            report,
            span(finding).filter(|_| is_in_input).map(|span| quotable.excerpt(span)),
        )?;
    }
    match verdict.findings.len().saturating_sub(FINDINGS_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "and {}; --json lists them all\n", counted(more, "more finding")),
    }
}

/// One line: the action and its reason.
pub(crate) fn write_summary(out: &mut impl Write, verdict: &Verdict, input: &Input) -> io::Result<()> {
    let colour = match verdict.action {
        Action::Allow => AnsiColor::Green,
        Action::Warn | Action::Redact => AnsiColor::Yellow,
        Action::Ask | Action::Block => AnsiColor::Red,
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let file = input.path.as_deref().map(|path| escape::line(path) + ": ").unwrap_or_default();
    let reason =
        verdict.reason.as_deref().map(|reason| format!(": {}", escape::line(reason))).unwrap_or_default();
    writeln!(out, "{file}{style}{}{style:#}{reason}", verdict.action)
}
