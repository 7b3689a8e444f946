//! Trains a `scorer` on labelled rows, and prints it as a rule file. Its README describes the method.

mod examples;
mod fitting;
mod rows;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use self::examples::Examples;
use self::rows::Channel;

/// Trains a scorer, and prints it as a rule file. The same rows and options always give the same file.
#[derive(Parser)]
struct Options {
    /// Files of JSON lines with `source`, `label`, `channel` and `text`
    #[arg(required = true)]
    rows: Vec<PathBuf>,
    /// The kind of text that the scorer will judge
    #[arg(long)]
    channel: Channel,
    /// The pack that declares it
    #[arg(long)]
    pack: String,
    /// Its name
    #[arg(long)]
    name: String,
    /// The most terms to keep
    #[arg(long, default_value_t = 8000)]
    terms: usize,
    /// Leave out the sources whose names start with one of these, to measure on them afterwards
    #[arg(long, value_delimiter = ',')]
    without: Vec<String>,
    /// Keep no term with one of these words, which only mark how the rows were made
    #[arg(long, value_delimiter = ',')]
    ignore: Vec<String>,
    /// Starts the random choices
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut rows = rows::read(&options.rows)?;
    rows.retain(|row| !options.without.iter().any(|prefix| row.source.starts_with(prefix)));
    let examples = Examples::new(&rows, options.channel, &options.ignore);
    for is_attack in [true, false] {
        ensure!(
            examples.all.iter().any(|it| it.is_attack == is_attack),
            "the rows must hold both attacks and benign text"
        );
    }
    let model = fitting::fit(&examples, options.terms, options.seed);
    let mut lines = Vec::from_iter(
        model.weights.iter().map(|&(term, weight)| ((weight * 100.0).round() as i32, &examples.terms[term])),
    );
    lines.retain(|&(weight, _)| weight != 0);
    lines.sort_by_key(|&(weight, term)| (-weight, term));

    let mut out = io::BufWriter::new(io::stdout().lock());
    writeln!(out, "pack {} \"1.0.0\" language 1\n", options.pack)?;
    writeln!(
        out,
        "## Written by the trainer, for the channel `{}`. The first line is the bias.",
        options.channel.name()
    )?;
    writeln!(out, "scorer {} = `\n  {:.2}", options.name, model.bias)?;
    lines
        .iter()
        .try_for_each(|(weight, term)| writeln!(out, "  {:.2} {term}", f64::from(*weight) / 100.0))?;
    writeln!(out, "`")?;
    Ok(out.flush()?)
}
