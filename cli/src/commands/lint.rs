//! `ravelin lint`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use ravelin_engine::{Code, Compilation, Diagnostic};
use serde_json::json;

use super::schema::Subject;
use crate::Status;
use crate::options::Options;
use crate::render::{self, Diagnostics, counted};

#[derive(Args)]
pub(crate) struct Lint {
    /// A rule file or a folder of them [default: the policy in force]
    path: Option<PathBuf>,
    /// Exit 1 on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// How to print the faults
    #[arg(long, default_value = "human")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    Json,
}

impl Lint {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let compilation = options.compile(self.path.as_deref())?;
        let mut faults = [compilation.diagnostics.clone(), schema_faults(&compilation)?].concat();
        faults.sort_by_key(|fault| fault.span);
        let errors = faults.iter().filter(|fault| fault.code.is_error()).count();
        let warnings = faults.len() - errors;
        let diagnostics = Diagnostics::new(&compilation);
        if options.json || self.format == Format::Json {
            let described: Vec<_> = faults.iter().map(|fault| diagnostics.describe(fault)).collect();
            render::json_line(
                &mut io::stdout().lock(),
                &json!({"diagnostics": described, "errors": errors, "warnings": warnings}),
            )?;
        } else {
            let mut out = anstream::stdout().lock();
            diagnostics.write(&mut out, &faults)?;
            writeln!(out, "{}, {}", counted(errors, "error"), counted(warnings, "warning"))?;
        }
        Ok(Status::stopped_if(errors > 0 || (self.deny_warnings && warnings > 0)))
    }
}

/// Validates the policy's JSON form, and points each fault at its declaration.
fn schema_faults(compilation: &Compilation) -> Result<Vec<Diagnostic>> {
    let validator = jsonschema::validator_for(&Subject::Policy.schema())?;
    let document = serde_json::to_value(&compilation.document)?;
    let faults = validator.iter_errors(&document).filter_map(|error| {
        let pointer = error.instance_path().as_str();
        let span = compilation.document.locate(pointer).unwrap_or_default();
        // What the compiler found wrong with a declaration need not be said twice.
        let is_known = compilation.diagnostics.iter().any(|known| {
            known.code == Code::MissingClause
                && known.span.file == span.file
                && span.range().contains(&known.span.start)
        });
        let clause = pointer.split('/').nth(3).unwrap_or(pointer);
        let help =
            "texts must not be blank, and tags have no capitals or spaces; see `ravelin schema policy`";
        (!is_known).then(|| {
            Diagnostic::new(
                Code::Schema,
                span,
                format!("`{clause}` does not fit the policy schema: {error}"),
                help,
            )
        })
    });
    Ok(faults.collect())
}
