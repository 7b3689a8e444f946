//! Compiles the standard packs, so that no process parses them at start.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ravelin_engine::{Lines, Source, Timestamp, compile};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=packs");
    let (mut sources, mut table) = (Vec::new(), String::new());
    for entry in walkdir::WalkDir::new("packs").sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rvl") {
            let name =
                Path::new("std").join(path.strip_prefix("packs")?).to_string_lossy().replace('\\', "/");
            writeln!(table, "({name:?}, include_str!({:?})),", std::path::absolute(&path)?)?;
            sources.push(Source::new(name, fs::read_to_string(path)?));
        }
    }
    let compilation = compile(sources, &[], Timestamp::UNIX_EPOCH);
    for error in compilation.diagnostics.iter().filter(|diagnostic| diagnostic.code.is_error()) {
        let source = &compilation.sources[error.span.file];
        eprintln!(
            "{}:{}: {} ({})",
            source.name,
            Lines::new(&source.text).number(error.span.start),
            error.message,
            error.help
        );
    }
    let policy = compilation.policy.ok_or("the standard packs do not compile")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("sources.rs"), format!("[{table}]"))?;
    fs::write(out.join("standard.policy"), policy.to_image())?;
    println!("cargo::rustc-env=RAVELIN_STANDARD_DIGEST={}", policy.digest());
    Ok(())
}
