//! The matcher beside other engines, and a command's judgement beside its parse.

use ravelin_engine::{Kind, bench};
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
    let (numbers, sources): (Vec<_>, Vec<_>) = bench::regexes(&policy, kind)?.into_iter().unzip();
    let build =
        |source: &String| RegexBuilder::new(source).size_limit(usize::MAX).nest_limit(u32::MAX).build();
    let regexes = sources.iter().map(build).collect::<std::result::Result<Vec<_>, _>>()?;
    let set = RegexSetBuilder::new(&sources).size_limit(usize::MAX).nest_limit(u32::MAX).build()?;
    let hyperscan = Hyperscan::start(&sources);
    let event = |text: &str| {
        if kind == Kind::Inbound { Event::inbound(Origin::Web, text) } else { Event::outbound(text) }
    };

    let scan_only = |text: &str, is_wanted: &dyn Fn(usize) -> bool| {
        time(|| bench::scan_only(&policy, kind, text, is_wanted).map_err(|it| println!("  refused: {it}")))
    };
    let is_taken = |pattern| {
        let peer = hyperscan.as_ref().ok().zip(numbers.binary_search(&pattern).ok());
        peer.is_some_and(|(hyperscan, at)| hyperscan.taken[at])
    };

    let [scan, literals, shared, pipeline, looped, in_hyperscan] = warm(
        messages,
        [
            &|text| scan_only(text, &|_| true),
            &|text| scan_only(text, &|_| false),
            &|text| scan_only(text, &is_taken),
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
            let count = numbers.iter().filter(|&&pattern| is_taken(pattern)).count();
            row(&format!("Hyperscan, {count} of them, ends only"), in_hyperscan);
            row("bare scan, of the same ones", shared);
        }
        Err(why) => println!("  Hyperscan is left out: {why}"),
    }
    Ok(())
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
