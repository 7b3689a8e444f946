//! Hyperscan, in a process of its own, since calling it from Rust would take `unsafe`.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind, Look};
use regex_syntax::utf8::Utf8Sequences;
use sha2::{Digest, Sha256};

use crate::Result;

pub(crate) struct Hyperscan {
    child: Child,
    answers: RefCell<Lines<BufReader<ChildStdout>>>,
    /// For each pattern, whether it could compile it.
    pub taken: Vec<bool>,
}

impl Hyperscan {
    /// Compiling takes it minutes, so the result is kept in the target folder.
    pub(crate) fn start(regexes: &[String]) -> Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let (source, program) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/hyperscan.c"), folder.join("hyperscan"));
        if !Command::new("cc").args(["-O2", source, "-lhs", "-o"]).arg(&program).output()?.status.success() {
            return Err("it needs Debian's libhyperscan-dev".into());
        }
        let mut patterns = String::new();
        for regex in regexes {
            patterns +=
                &(pcre(&regex_syntax::ParserBuilder::new().nest_limit(u32::MAX).build().parse(regex)?)
                    + "\n");
        }
        let name: String =
            Sha256::digest(&patterns).iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        let (list, database) =
            (folder.join(format!("{name}.patterns")), folder.join(format!("{name}.compiled")));
        std::fs::write(&list, patterns)?;
        let mut child = Command::new(program)
            .args([list, database])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut answers = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        let taken = answers.next().ok_or("it could not compile the patterns")??;
        Ok(Self { child, answers: answers.into(), taken: taken.chars().map(|flag| flag == '1').collect() })
    }

    /// The µs that its scan took, by its own clock.
    pub(crate) fn time(&self, text: &str) -> Result<f64> {
        self.child
            .stdin
            .as_ref()
            .ok_or("no pipe")?
            .write_all(format!("{}\n{text}", text.len()).as_bytes())?;
        Ok(self.answers.borrow_mut().next().ok_or("it stopped")??.parse()?)
    }
}

impl Drop for Hyperscan {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.child.wait().ok();
    }
}

/// The pattern on bytes, where Hyperscan is at its best. Outside ASCII it is only nearly the same.
fn pcre(hir: &Hir) -> String {
    let each = |parts: &[Hir]| parts.iter().map(pcre).collect::<Vec<_>>();
    match hir.kind() {
        HirKind::Empty => String::new(),
        HirKind::Literal(literal) => literal.0.iter().map(|byte| format!(r"\x{byte:02x}")).collect(),
        HirKind::Class(Class::Unicode(unicode)) => class(unicode),
        HirKind::Class(Class::Bytes(bytes)) => {
            bytes.to_unicode_class().as_ref().map(class).unwrap_or_default()
        }
        HirKind::Look(Look::Start) => r"\A".into(),
        HirKind::Look(Look::End) => r"\z".into(),
        HirKind::Look(Look::StartLF | Look::StartCRLF) => "(?m:^)".into(),
        HirKind::Look(Look::EndLF | Look::EndCRLF) => "(?m:$)".into(),
        HirKind::Look(Look::WordAscii) => r"\b".into(),
        HirKind::Look(Look::WordAsciiNegate) => r"\B".into(),
        HirKind::Look(_) => String::new(),
        HirKind::Capture(capture) => pcre(&capture.sub),
        HirKind::Concat(parts) => each(parts).concat(),
        HirKind::Alternation(parts) => format!("(?:{})", each(parts).join("|")),
        HirKind::Repetition(repeat) => {
            let most = repeat.max.map(|most| most.to_string()).unwrap_or_default();
            format!("(?:{}){{{},{most}}}", pcre(&repeat.sub), repeat.min)
        }
    }
}

/// A wide class takes any byte outside ASCII, and a narrow one with some ASCII in it takes only that.
fn class(class: &ClassUnicode) -> String {
    const WIDE: usize = 1000;
    let range = |first: u8, last: u8| format!(r"\x{first:02x}-\x{last:02x}");
    let ascii = class.iter().filter(|part| part.start().is_ascii());
    let ascii: String = ascii.map(|part| range(part.start() as u8, part.end().min('\x7f') as u8)).collect();
    if class.iter().map(|part| part.len()).sum::<usize>() > WIDE {
        return format!("[{ascii}{}]", range(0x80, 0xff));
    }
    if !ascii.is_empty() {
        return format!("[{ascii}]");
    }
    let sequences = class.iter().flat_map(|part| Utf8Sequences::new(part.start(), part.end()));
    let spelled = sequences
        .map(|bytes| bytes.into_iter().map(|byte| format!("[{}]", range(byte.start, byte.end))).collect());
    format!("(?:{})", spelled.collect::<Vec<String>>().join("|"))
}
