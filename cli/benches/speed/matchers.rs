//! The matcher beside other engines, and a command's judgement beside its parse.

use ravelin_engine::{Kind, Policy, Source, Timestamp, bench};
use ravelin_runtime::{Event, Guard, Origin};
use regex::{RegexBuilder, RegexSetBuilder};

use crate::Result;
use crate::hyperscan::Hyperscan;
use crate::timing::{Times, time, warm};

/// `RegexSet` is too slow to be given them all.
const SET_MESSAGES: usize = 8;

/// Every engine gets the patterns that events of this kind can be searched for.
pub(crate) fn compare(title: &str, kind: Kind, messages: &[String]) -> Result<()> {
    let (policy, guard) = (ravelin_rules::policy()?, Guard::from(ravelin_rules::policy()?));
    let sources = Vec::from_iter(bench::regexes(&policy, kind)?.into_iter().map(|(_, regex)| regex));
    let build =
        |source: &String| RegexBuilder::new(source).size_limit(usize::MAX).nest_limit(u32::MAX).build();
    let regexes = sources.iter().map(build).collect::<std::result::Result<Vec<_>, _>>()?;
    let set = RegexSetBuilder::new(&sources).size_limit(usize::MAX).nest_limit(u32::MAX).build()?;
    let hyperscan = Hyperscan::start(&sources);
    let event = |text: &str| {
        if kind == Kind::Inbound { Event::inbound(Origin::Web, text) } else { Event::outbound(text) }
    };

    let is_taken = |at: usize| hyperscan.as_ref().is_ok_and(|hyperscan| hyperscan.taken[at]);
    let taken = Vec::from_iter((0..sources.len()).filter(|&at| is_taken(at)).map(|at| &sources[at]));
    let smaller = hyperscan.is_ok().then(|| policy_of(kind, &taken)).transpose()?;
    let scan = |policy: &Policy, text: &str| {
        time(|| bench::scan(policy, kind, text).map_err(|it| println!("  refused: {it}")))
    };

    let [scan, literals, shared, pipeline, looped, in_hyperscan] = warm(
        messages,
        [
            &|text| scan(&policy, text),
            &|text| time(|| bench::sift(&policy, kind, text)),
            &|text| smaller.as_ref().map_or(f64::NAN, |smaller| scan(smaller, text)),
            &|text| time(|| guard.judge(&event(text))),
            &|text| time(|| regexes.iter().map(|regex| regex.find_iter(text).count()).sum::<usize>()),
            &|text| {
                hyperscan.as_ref().ok().and_then(|hyperscan| hyperscan.time(text).ok()).unwrap_or(f64::NAN)
            },
        ],
    );
    let [in_set] = warm(&messages[..2 * SET_MESSAGES], [&|text| time(|| set.matches(text))]);
    println!(
        "{} distinct {title} of 4 KiB, {} {kind} patterns: µs, and times the scan",
        messages.len(),
        sources.len()
    );
    let row = |name: &str, Times { mean, p99, .. }| {
        println!(
            "  {name:34} mean {mean:9.1} {:8.2}   p99 {p99:9.1} {:8.2}",
            mean / scan.mean,
            p99 / scan.p99
        )
    };
    row("bare scan, with spans", scan);
    row("its literal pass alone", literals);
    row("whole judgement", pipeline);
    row("loop of regex, with spans", looped);
    row("RegexSet, no spans", in_set);
    match &hyperscan {
        Ok(_) => {
            row(&format!("Hyperscan, {} of them, ends only", taken.len()), in_hyperscan);
            row("bare scan, of the same ones", shared);
        }
        Err(why) => println!("  Hyperscan is left out: {why}"),
    }
    Ok(())
}

/// A policy with one rule for each regex, so that the literal pass looks for no others.
fn policy_of(kind: Kind, regexes: &[&String]) -> Result<Policy> {
    let escaped = |c: char| {
        if c.is_ascii_graphic() && c != '/' { c.to_string() } else { format!(r"\x{{{:x}}}", u32::from(c)) }
    };
    let file = |(number, regex): (usize, &&String)| {
        let regex = String::from_iter(regex.chars().map(escaped));
        let rule = format!("rule r{number} on {kind} {{ when text matches /{regex}/u  warn low \"Found\" }}");
        Source::new(format!("{number}.rvl"), format!("pack same \"1.0.0\" language 1\n{rule}"))
    };
    let compilation =
        ravelin_engine::compile(regexes.iter().enumerate().map(file).collect(), &[], Timestamp::now());
    let error = compilation.diagnostics.iter().find(|it| it.code.is_error()).map(|it| it.message.clone());
    Ok(compilation.policy.ok_or(error.unwrap_or_default())?)
}

pub(crate) fn compare_commands(lines: &[String]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let rule = "rule r on tool_call { when any command (program == \"halt\")  warn low \"Halts\" }";
    std::fs::write(folder.path().join("one.rvl"), format!("pack one \"1.0.0\" language 1\n{rule}"))?;
    let (parser, guard) = (Guard::open(folder.path())?, Guard::standard()?);
    let [parsed, judged] = warm(
        lines,
        [&|line| time(|| parser.preview(&Event::command(line))), &|line| {
            time(|| guard.judge(&Event::command(line)))
        }],
    )
    .map(|times| times.mean);
    println!("{} distinct honest commands", lines.len());
    println!("  parsing, and one rule   {parsed:10.1} µs");
    println!("  whole judgement         {judged:10.1} µs  {:8.1} times the parse", judged / parsed);
    Ok(())
}
