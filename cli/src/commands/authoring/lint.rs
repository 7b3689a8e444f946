//! `ravelin lint`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use jsonschema::Validator;
use ravelin_engine::{Code, Compilation, Diagnostic, Span};
use serde_json::{Value, json};

use crate::Status;
use crate::commands::schema::Subject;
use crate::options::Options;
use crate::render::{self, Diagnostics, code_scanning, counted};

const LONGEST_PROBLEM: usize = 200;

#[derive(Args)]
pub(crate) struct Lint {
    /// A rule file or a folder of them [default: the policy in force]
    path: Option<PathBuf>,
    /// Also hold your own declarations to this JSON Schema; `ravelin compile` shows their JSON form
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Exit 1 on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// How to print the faults
    #[arg(long, default_value = "human", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

impl Lint {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let compilation = options.compile(self.path.as_deref())?;
        let faults = faults(&compilation, self.schema.as_deref())?;
        let errors = faults.iter().filter(|fault| fault.code.is_error()).count();
        let warnings = faults.len() - errors;
        let diagnostics = Diagnostics::new(&compilation);
        let described = || faults.iter().map(|fault| diagnostics.describe(fault)).collect::<Vec<_>>();
        let tally = format!("{}, {}", counted(errors, "error"), counted(warnings, "warning"));
        let mut out = io::stdout().lock();
        match if options.json && self.format == Format::Human { Format::Json } else { self.format } {
            Format::Json => render::json_line(
                &mut out,
                &json!({"diagnostics": described(), "errors": errors, "warnings": warnings}),
            )?,
            Format::Sarif => writeln!(out, "{:#}", code_scanning::sarif(&described()))?,
            Format::Github => {
                described()
                    .iter()
                    .try_for_each(|fault| writeln!(out, "{}", code_scanning::annotation(fault)))?;
                writeln!(io::stderr(), "{tally}")?;
            }
            Format::Human => {
                let mut out = anstream::AutoStream::auto(out);
                diagnostics.write(&mut out, &faults)?;
                writeln!(out, "{tally}")?;
            }
        }
        Ok(Status::stopped_if(errors > 0 || (self.deny_warnings && warnings > 0)))
    }
}

/// Every error and warning, in the order of the files.
pub(super) fn faults(compilation: &Compilation, own_schema: Option<&Path>) -> Result<Vec<Diagnostic>> {
    let document = serde_json::to_value(&compilation.document)?;
    let help = "texts must not be blank, and tags have no capitals or spaces; see `ravelin schema policy`";
    let validator = jsonschema::validator_for(&Subject::Policy.schema())?;
    let mut faults = [compilation.diagnostics.clone(), compilation.redundant_rules()].concat();
    faults.extend(schema_faults(compilation, &document, &validator, "the policy schema", help));
    if let Some(path) = own_schema {
        let validator =
            read_schema(path).with_context(|| format!("cannot use the schema {}", path.display()))?;
        let help = "`ravelin compile` prints the JSON that the schema is applied to";
        faults.extend(schema_faults(compilation, &document, &validator, &path.display().to_string(), help));
    }
    faults.sort_by_key(|fault| fault.span);
    Ok(faults)
}

fn read_schema(path: &Path) -> Result<Validator> {
    let schema = serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
    jsonschema::options().should_validate_formats(true).build(&schema).map_err(|error| anyhow!("{error}"))
}

/// Points each fault at its declaration. Those of imported packs are not the author's to mend.
fn schema_faults(
    compilation: &Compilation,
    document: &Value,
    validator: &Validator,
    name: &str,
    help: &str,
) -> Vec<Diagnostic> {
    let fault = |error: jsonschema::ValidationError| {
        let pointer = error.instance_path().as_str();
        let span = compilation.document.locate(pointer).unwrap_or_default();
        // What the compiler found wrong with a declaration need not be said twice.
        let is_known = compilation.diagnostics.iter().any(|known| {
            known.code == Code::MissingClause
                && known.span.file == span.file
                && span.range().contains(&known.span.start)
        });
        let key = pointer.split('/').nth(3);
        // A whole declaration, or the whole policy, is too much to quote.
        let problem = if error.instance().is_object() || error.instance().is_array() {
            error.masked().to_string()
        } else {
            error.to_string()
        };
        let subject = key.map_or("this".to_owned(), |key| format!("`{key}`"));
        let message = format!(
            "{subject} does not fit {name}: {}",
            &problem[..problem.floor_char_boundary(LONGEST_PROBLEM)]
        );
        let span = key.and_then(|key| clause(compilation, span, key)).unwrap_or(span);
        (!is_known && compilation.is_own(span)).then(|| Diagnostic::new(Code::Schema, span, message, help))
    };
    validator.iter_errors(document).filter_map(fault).collect()
}

/// The line of a declaration that gives the JSON key `key`.
fn clause(compilation: &Compilation, declaration: Span, key: &str) -> Option<Span> {
    let is_outcome = matches!(key, "action" | "severity" | "message");
    let gives_key =
        |word: &str| if is_outcome { ravelin_engine::Effect::WORDS.contains(&word) } else { word == key };
    let mut start = declaration.start;
    for line in compilation.sources[declaration.file].text[declaration.range()].split_inclusive('\n') {
        if line.split_whitespace().next().is_some_and(gives_key) {
            return Some(Span {
                start: start + line.len() - line.trim_start().len(),
                end: start + line.trim_end().len(),
                ..declaration
            });
        }
        start += line.len();
    }
    None
}
