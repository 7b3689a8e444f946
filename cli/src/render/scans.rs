//! What the scanners found, for people.

use ravelin_runtime::{FileReport, ScanFinding, SkillReport, SkillVerdict};

use super::{counted, escape};

pub(crate) fn file(report: &FileReport) -> String {
    format!("{}: {}\n{}", escape::line(&report.path), report.status, findings(&report.findings))
}

pub(crate) fn skill(report: &SkillReport) -> String {
    format!("{}: {}\n{}", escape::line(&report.name), report.verdict, findings(&report.findings))
}

pub(crate) fn tally(reports: &[SkillReport]) -> String {
    let count =
        |verdict| format!("{} {verdict}", reports.iter().filter(|each| each.verdict == verdict).count());
    let counts = [SkillVerdict::Safe, SkillVerdict::Suspicious, SkillVerdict::Malicious].map(count);
    format!("{}: {}\n", counted(reports.len(), "skill"), counts.join(", "))
}

fn findings(findings: &[ScanFinding]) -> String {
    let lines = |ScanFinding {
                     rule, severity, action, message, file, line, evidence, remediation, ..
                 }: &ScanFinding| {
        [
            format!("  {file}:{line}: {message} ({rule}, {action}, {severity})"),
            format!("    > {evidence}"),
            format!("    {remediation}"),
        ]
    };
    findings.iter().flat_map(lines).map(|line| escape::line(&line) + "\n").collect()
}
