//! Lints the policies of the open files, and keeps the editor's list of faults in step.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use lsp_server::Notification;
use lsp_types::notification::{Notification as _, PublishDiagnostics};
use lsp_types::{Diagnostic, DiagnosticSeverity, NumberOrString, PublishDiagnosticsParams, Uri};
use ravelin_engine::{Policy, Timestamp};
use ravelin_runtime::Mask;

use super::positions::Positions;
use super::transport;
use super::workspace::{Extent, Files, Workspace};
use crate::commands::authoring::lint;
use crate::render::{Diagnostics, escape};

#[derive(Default)]
pub(super) struct Linter {
    policies: BTreeMap<Extent, Linted>,
    /// What the editor was last told, by the file's name.
    published: BTreeMap<String, PublishDiagnosticsParams>,
}

struct Linted {
    files: Files,
    /// The last one that compiled, which knows the user's own secrets.
    policy: Option<Policy>,
    faults: BTreeMap<String, Vec<Diagnostic>>,
}

impl Linter {
    pub(super) fn mask(&self, extent: &Extent) -> Mask<'_> {
        Mask::new(self.policies.get(extent).and_then(|linted| linted.policy.as_ref()))
    }

    pub(super) fn refresh(&mut self, workspace: &Workspace) -> Result<()> {
        let mut known = std::mem::take(&mut self.policies);
        for extent in workspace.buffers.keys().map(|name| workspace.extent(name)).collect::<BTreeSet<_>>() {
            let files = workspace.files(&extent);
            let linted = match known.remove(&extent) {
                Some(linted) if linted.files == files => linted,
                stale => lint(files, stale.and_then(|linted| linted.policy))?,
            };
            self.policies.insert(extent, linted);
        }
        self.publish(workspace)
    }

    fn publish(&mut self, workspace: &Workspace) -> Result<()> {
        let mut stale = std::mem::take(&mut self.published);
        for (extent, linted) in &self.policies {
            for (name, faults) in &linted.faults {
                let version = workspace.buffers.get(name).map(|buffer| buffer.version);
                let is_shown =
                    if version.is_some() { workspace.extent(name) == *extent } else { !faults.is_empty() };
                let Some(uri) = workspace.uri(name).filter(|_| is_shown) else { continue };
                let problems = linted.files.problems.iter().filter(|_| version.is_some());
                let problems = problems.map(|problem| fault(&Mask::default().apply(problem), true));
                let diagnostics = problems.chain(faults.iter().cloned()).collect();
                self.published.insert(name.clone(), PublishDiagnosticsParams::new(uri, diagnostics, version));
            }
        }
        for (name, now) in &self.published {
            match stale.remove(name) {
                Some(before) if before == *now => continue,
                Some(before) if before.uri != now.uri => clear(before.uri)?,
                _ => {}
            }
            transport::send(Notification::new(PublishDiagnostics::METHOD.to_owned(), now))?;
        }
        stale.into_values().try_for_each(|before| clear(before.uri))
    }
}

fn clear(uri: Uri) -> Result<()> {
    let nothing = PublishDiagnosticsParams::new(uri, Vec::new(), None);
    transport::send(Notification::new(PublishDiagnostics::METHOD.to_owned(), nothing))
}

fn lint(files: Files, last_sound: Option<Policy>) -> Result<Linted> {
    let compilation = ravelin_engine::compile(files.own.clone(), &files.standard, Timestamp::now());
    let (describer, mask) = (Diagnostics::new(&compilation), Mask::new(last_sound.as_ref()));
    let positions: Vec<_> = files.own.iter().map(|source| Positions::new(&source.text)).collect();
    let mut faults = vec![Vec::new(); files.own.len()];
    for found in lint::faults(&compilation, None)? {
        let described = describer.describe(&found);
        let message = mask.apply(&format!("{}\n{}", described.message, described.help));
        let code = Some(NumberOrString::String(described.code));
        if let Some(positions) = positions.get(found.span.file) {
            let range = positions.range(found.span.range());
            faults[found.span.file].push(Diagnostic {
                range,
                code,
                ..fault(&message, found.code.is_error())
            });
        } else if let Some(first) = faults.first_mut() {
            // A fault in an imported pack stops this policy too.
            first.push(Diagnostic { code, ..fault(&format!("{}: {message}", described.location), true) });
        }
    }
    let faults = files.own.iter().map(|source| source.name.to_string()).zip(faults).collect();
    Ok(Linted { files, policy: compilation.policy.or(last_sound), faults })
}

/// At the start of the file.
fn fault(message: &str, is_error: bool) -> Diagnostic {
    Diagnostic {
        severity: Some(if is_error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        source: Some("ravelin".to_owned()),
        message: escape::lines(message),
        ..<_>::default()
    }
}
