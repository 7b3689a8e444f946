//! The output of `check --explain`.

use std::io::{self, Write};

use anstyle::Style;
use ravelin_engine::{Clause, Explanation, Link, Part};
use ravelin_runtime::Mask;

use super::{counted, escape};

const HEADING: Style = Style::new().bold();
/// The rule's source, just above, has the whole of a longer clause.
const LONGEST_CLAUSE: usize = 90;

/// The fields of a command or a URL that only say again what others do. `--json` has them.
const REPEATED: [&str; 6] = ["args", "subcommand", "line", "written", "authority", "payload"];
/// `--json` has all of them.
const MOST_TERMS: usize = 8;

pub(crate) fn write(out: &mut impl Write, explanation: &Explanation, mask: Mask) -> io::Result<()> {
    let profiles = if explanation.profiles.is_empty() {
        "none, so every loaded rule applies".to_owned()
    } else {
        explanation.profiles.join(" extends ")
    };
    writeln!(out, "{HEADING}profile{HEADING:#} {profiles}")?;
    writeln!(out, "{HEADING}chain{HEADING:#}   {}", chain(&explanation.chain, explanation.report_only))?;
    if let Some(mode) = explanation.mode {
        writeln!(out, "{HEADING}inbound{HEADING:#} {mode}")?;
    }
    for Part { kind, fields, .. } in &explanation.parts {
        let shown = fields.iter().filter(|(name, _)| !REPEATED.contains(&name.as_str()));
        let line = Vec::from_iter(shown.map(|(name, value)| format!("{name}={value}"))).join(" ");
        writeln!(out, "{HEADING}{kind:7}{HEADING:#} {}", escape::line(&mask.apply(&line)))?;
    }
    for rule in &explanation.rules {
        writeln!(out, "\n{HEADING}{}{HEADING:#} at {}", rule.rule, escape::line(&rule.location))?;
        for line in escape::lines(&mask.apply(&rule.source)).lines() {
            writeln!(out, "  │ {line}")?;
        }
        for clause in &rule.clauses {
            writeln!(out, "  {}{}", "  ".repeat(clause.depth), describe(clause, mask))?;
            for (term, weight) in clause.terms.iter().take(MOST_TERMS) {
                writeln!(out, "  {}  {weight:+6.2} {}", "  ".repeat(clause.depth), escape::line(term))?;
            }
        }
        if let Some(why) = rule.silent {
            writeln!(out, "  no finding: {why}")?;
        }
        for reason in &rule.excused {
            writeln!(out, "  excused: {}", escape::line(&mask.apply(reason)))?;
        }
    }
    writeln!(out)
}

/// Each link down to the one that wins, and then those that it overrules.
pub(crate) fn chain(links: &[Link], is_report_only: bool) -> String {
    let winner = links.iter().position(|link| link.wins);
    let describe = |(at, link): (usize, &Link)| match (&link.gives, link.wins) {
        (Some(gives), true) => Some(format!("✓ {}: {}", link.name, escape::line(gives))),
        // The last link is the default, which all the others overrule.
        (Some(_), false) if at + 1 == links.len() => None,
        (Some(gives), false) => Some(format!("(overrules {}: {})", link.name, escape::line(gives))),
        (None, _) => winner.is_none_or(|winner| at < winner).then(|| format!("✗ {}", link.name)),
    };
    let ends = [winner.is_none().then_some("✓ every rule"), is_report_only.then_some("report only")];
    let words =
        links.iter().enumerate().filter_map(describe).chain(ends.into_iter().flatten().map(String::from));
    Vec::from_iter(words).join("  ")
}

fn describe(clause: &Clause, mask: Mask) -> String {
    let mut text = escape::line(&mask.apply(&clause.text).split_whitespace().collect::<Vec<_>>().join(" "));
    if text.len() > LONGEST_CLAUSE {
        text.replace_range(text.floor_char_boundary(LONGEST_CLAUSE).., "…");
    }
    let detail = match (clause.value, clause.matches) {
        (Some(value), _) => format!("  (is {})", (value * 1000.0).round() / 1000.0),
        (None, 0) => String::new(),
        (None, matches) => format!("  ({})", counted(matches, "match")),
    };
    format!("{} {text}{detail}", if clause.held { "✓" } else { "✗" })
}
