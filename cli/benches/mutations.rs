//! How often `diff` can settle a small edit to a regex of the standard packs.
//!
//! `cargo bench --bench mutations -- [SEED]` drops an alternative or tightens a bound in 200 of them, one at a
//! time, and prints each edit that got no witness.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::time::Instant;

use ravelin_engine::{Shift, Source, Timestamp, compile, diff};
use regex::Regex;
use regex_syntax::ast::{self, Ast, RepetitionKind, RepetitionRange};

const MUTATIONS: usize = 200;

/// A stretch of a file, and what to put there.
type Edit = (Range<usize>, String);

fn main() -> Result<(), Box<dyn Error>> {
    let seed = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let (sources, now, mut random) =
        (ravelin_rules::sources(), Timestamp::now(), fastrand::Rng::with_seed(seed));
    let mut regexes = regexes(&sources)?;
    random.shuffle(&mut regexes);
    let (old, mut tally, mut times) = (compile(sources.clone(), &[], now), BTreeMap::new(), Vec::new());
    for (file, edits) in regexes {
        let Some((range, replacement)) = random.choice(edits) else { continue };
        let (mut mutated, start) = (sources.clone(), Instant::now());
        mutated[file].text.to_mut().replace_range(range.clone(), &replacement);
        let Some(diff) = diff(&old, &compile(mutated, &[], now), now, &|_| Vec::new()) else { continue };
        times.push(start.elapsed());
        let outcome = match () {
            _ if diff.changes.iter().any(|change| change.witness.is_some()) => "witness",
            _ if diff.changes.iter().all(|change| change.effect == Shift::Neutral) => "proved neutral",
            _ => "undecided",
        };
        *tally.entry(outcome).or_insert(0) += 1;
        if outcome != "witness" {
            let Source { name, text } = &sources[file];
            let line = text[..range.start].lines().count();
            println!(
                "{outcome}: {name}:{line}, bytes {range:?}: {:?} → {replacement:?}",
                &text[range.clone()]
            );
        }
        if times.len() == MUTATIONS {
            break;
        }
    }
    times.sort();
    println!("{tally:?}");
    println!(
        "compiling and comparing: median {:.2?}, slowest {:.2?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    Ok(())
}

/// The file of a regex, and the edits that it allows.
type Editable = (usize, Vec<Edit>);

fn regexes(sources: &[Source]) -> Result<Vec<Editable>, Box<dyn Error>> {
    let literal = Regex::new(
        r"(?s)(?:pattern \w+ =|match(?:es|ing)?) /((?:\\.|\[\^?\]?(?:\\.|[^\]])*\]|[^/\\\[])+)/([a-z]*)",
    )?;
    let splice = Regex::new(r"\{\{([\w.]+)\}\}")?;
    let mut all = Vec::new();
    for (file, source) in sources.iter().enumerate() {
        for found in literal.captures_iter(&source.text) {
            let mut parser =
                ast::parse::ParserBuilder::new().ignore_whitespace(found[2].contains('x')).build();
            let (mut edits, start) = (Vec::new(), found.get(1).map_or(0, |body| body.start()));
            collect(&parser.parse(&splice.replace_all(&found[1], "(?:$1)"))?, start, &mut edits);
            all.push((file, edits));
        }
    }
    Ok(all)
}

fn collect(tree: &Ast, base: usize, edits: &mut Vec<Edit>) {
    match tree {
        Ast::Alternation(choice) => {
            let starts: Vec<_> = choice.asts.iter().map(|part| base + part.span().start.offset).collect();
            let ends: Vec<_> = choice.asts.iter().map(|part| base + part.span().end.offset).collect();
            edits.push((starts[0]..starts[1], String::new()));
            edits.extend(ends.array_windows().map(|&[from, to]| (from..to, String::new())));
            choice.asts.iter().for_each(|part| collect(part, base, edits));
        }
        Ast::Repetition(repetition) => {
            let tighter = match repetition.op.kind {
                RepetitionKind::Range(RepetitionRange::AtLeast(least)) => Some(format!("{{{},}}", least + 1)),
                RepetitionKind::Range(RepetitionRange::Bounded(least, most)) if most > least => {
                    Some(format!("{{{least},{}}}", most - 1))
                }
                _ => None,
            };
            let span = base + repetition.op.span.start.offset..base + repetition.op.span.end.offset;
            edits.extend(tighter.map(|bound| (span, bound + if repetition.greedy { "" } else { "?" })));
            collect(&repetition.ast, base, edits);
        }
        Ast::Concat(sequence) => sequence.asts.iter().for_each(|part| collect(part, base, edits)),
        Ast::Group(group) => collect(&group.ast, base, edits),
        _ => {}
    }
}
