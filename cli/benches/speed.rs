//! Speed and memory on the standard packs, as ratios from one run.
//!
//! `cargo bench --bench speed` makes its messages from the project's own prose; `-- FILE` cuts them from a
//! text file. No engine sees a message twice, since a lazy DFA learns a repeated one by heart.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use ravelin_runtime::{Event, Guard, Origin};
use regex::{RegexBuilder, RegexSetBuilder};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RAVELIN: &str = env!("CARGO_BIN_EXE_ravelin");
const MESSAGE_BYTES: usize = 4096;
const MESSAGES: usize = 2000;
/// `RegexSet` is too slow to be given them all.
const SET_MESSAGES: usize = 8;
const PROCESSES: usize = 300;

fn main() -> Result<()> {
    let text = match env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(path) => fs::read_to_string(path)?,
        None => generated_prose(),
    };
    let mut rest = text.as_str();
    let cut = || {
        rest.split_at_checked(rest.ceil_char_boundary(MESSAGE_BYTES))
            .map(|(message, after)| (rest = after, message).1)
    };
    let messages: Vec<_> =
        std::iter::from_fn(cut).take_while(|message| message.len() >= MESSAGE_BYTES).take(MESSAGES).collect();
    if messages.len() < 4 * SET_MESSAGES {
        return Err("the text is too short to give enough distinct messages".into());
    }
    compare_matchers(&messages)?;
    compare_commands()?;
    compare_processes()?;
    report_memory(&messages)
}

/// Words in the order of a first-order Markov chain over the licence and the manual.
fn generated_prose() -> String {
    let prose = [
        include_str!("../../LICENSE"),
        include_str!("../../docs/commands.md"),
        include_str!("../../docs/architecture.md"),
    ];
    let words: Vec<_> = prose.iter().flat_map(|text| text.split_whitespace()).collect();
    let mut followers: HashMap<_, Vec<_>> = HashMap::new();
    words.array_windows().for_each(|[word, next]| followers.entry(*word).or_default().push(*next));
    let (mut random, mut text, mut word) = (fastrand::Rng::with_seed(1), String::new(), "");
    while text.len() < MESSAGES * (MESSAGE_BYTES + 4) {
        word = random.choice(followers.get(word).unwrap_or(&words)).unwrap_or(&"");
        text.extend([word, if word.ends_with('.') && random.bool() { "\n" } else { " " }]);
    }
    text
}

/// Each engine's mean time, in µs, on the second half of `messages`. The first half warms them. They take
/// turns, so that a slow spell of the machine falls on all alike.
fn warm_means<const N: usize>(messages: &[&str], engines: [&dyn Fn(&str); N]) -> [f64; N] {
    const ROUNDS: usize = 8;
    let (warm_up, measured) = messages.split_at(messages.len() / 2);
    engines.iter().for_each(|engine| warm_up.iter().copied().for_each(engine));
    let mut totals = [Duration::ZERO; N];
    for batch in measured.chunks(measured.len().div_ceil(ROUNDS)) {
        for (total, engine) in totals.iter_mut().zip(engines) {
            let start = Instant::now();
            batch.iter().copied().for_each(engine);
            *total += start.elapsed();
        }
    }
    totals.map(|total| total.as_secs_f64() * 1e6 / measured.len() as f64)
}

fn consume<T>(value: T) {
    black_box(value);
}

fn compare_matchers(messages: &[&str]) -> Result<()> {
    // Two copies, so that neither has seen the messages through the other.
    let (policy, guard) = (ravelin_rules::policy()?, Guard::from(ravelin_rules::policy()?));
    let sources: Vec<_> = policy.bare_regexes()?.into_iter().map(|(_, regex)| regex).collect();
    let build =
        |source: &String| RegexBuilder::new(source).size_limit(usize::MAX).nest_limit(u32::MAX).build();
    let regexes = sources.iter().map(build).collect::<std::result::Result<Vec<_>, _>>()?;
    let set = RegexSetBuilder::new(&sources).size_limit(usize::MAX).nest_limit(u32::MAX).build()?;

    let [scan, pipeline, looped] = warm_means(
        messages,
        [
            &|text| consume(policy.bare_scan(text)),
            &|text| consume(guard.judge(&Event::inbound(Origin::Web, text))),
            &|text| regexes.iter().for_each(|regex| consume(regex.find_iter(text).count())),
        ],
    );
    let [in_set] = warm_means(&messages[..2 * SET_MESSAGES], [&|text| consume(set.matches(text))]);
    println!("{} patterns, {} distinct messages of 4 KiB", sources.len(), messages.len());
    println!("  bare scan, with spans   {scan:10.1} µs");
    println!("  whole inbound pipeline  {pipeline:10.1} µs  {:8.2} times the scan", pipeline / scan);
    println!("  loop of regex           {looped:10.1} µs  {:8.1} times the scan", looped / scan);
    println!("  RegexSet, no spans      {in_set:10.1} µs  {:8.0} times the scan", in_set / scan);
    Ok(())
}

/// Everyday commands. `N` is replaced by a number, so that no two are alike.
const COMMANDS: [&str; 16] = [
    "git status --short src/partN",
    "git add -A && git commit -m 'Fix the retry loop in partN'",
    "cargo test --workspace partN 2>&1 | tail -20",
    "ls -la src/partN",
    "cat src/partN/mod.rs",
    "grep -rn 'fn handleN' src --include='*.rs' | head",
    "sed -n 'N,+40p' src/server.py",
    "cd web && npm run build -- --mode stageN",
    "python3 -m pytest tests/test_partN.py -x -q",
    "find . -name '*.py' -path '*partN*' | xargs wc -l",
    "rm -rf build/partN && mkdir -p build/partN",
    "curl -s http://localhost:3000/items/N | jq .name",
    "docker compose logs --tail N web",
    "for f in docs/partN/*.md; do wc -w \"$f\"; done",
    "python3 -c \"import json; print(json.load(open('dataN.json'))['name'])\"",
    "cat > notesN.md <<'EOF'\nThe parser keeps comments.\nEOF",
];

fn compare_commands() -> Result<()> {
    let numbered = COMMANDS.iter().cycle().zip(0..20_000);
    let lines: Vec<_> = numbered.map(|(line, number)| line.replace('N', &number.to_string())).collect();
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into())?;
    let (parser, guard) = (RefCell::new(parser), Guard::standard()?);
    if let Some(line) =
        lines[..COMMANDS.len()].iter().find(|line| !guard.judge(&Event::command(*line)).findings.is_empty())
    {
        return Err(format!("an honest command was flagged: {line}").into());
    }
    let [parsed, judged] = warm_means(
        &lines.iter().map(String::as_str).collect::<Vec<_>>(),
        [&|line| consume(parser.borrow_mut().parse(line, None)), &|line| {
            consume(guard.judge(&Event::command(line)))
        }],
    );
    println!("{} distinct everyday commands", lines.len());
    println!("  tree-sitter-bash alone  {parsed:10.1} µs");
    println!("  whole judgement         {judged:10.1} µs  {:8.1} times the parse", judged / parsed);
    Ok(())
}

fn ravelin(home: &Path) -> Command {
    let mut command = Command::new(RAVELIN);
    command.env_clear().env("HOME", home);
    command
}

fn compare_processes() -> Result<()> {
    const HONEST: [&str; 5] = [
        "Can you move my dentist appointment to Thursday afternoon?",
        "Please summarise the attached report and list the open questions.",
        "The build failed again after the merge; could you look at the logs?",
        "Thanks for the update. I will send the invoice to the client tomorrow.",
        "What is the best way to store these settings in the database?",
    ];
    let home = tempfile::tempdir()?;
    let policy = home.path().join("own.rvl");
    fs::write(&policy, "pack own \"1.0.0\" language 1\nimport std\n")?;
    let mut times: [Vec<Duration>; 4] = Default::default();
    for (number, text) in HONEST.iter().cycle().take(PROCESSES).enumerate() {
        let (mut standard, mut own, mut nothing) =
            (ravelin(home.path()), ravelin(home.path()), Command::new("/bin/true"));
        nothing.env_clear();
        standard.args(["check", "--text", &format!("{text} ({number})")]);
        own.args(standard.get_args()).arg("--policy").arg(&policy);
        let (mut hook, payload) = (ravelin(home.path()), home.path().join("payload.json"));
        let prompt = format!("{text} ({number})");
        let fields =
            serde_json::json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": prompt});
        fs::write(&payload, fields.to_string())?;
        hook.args(["hook", "claude-code"]).stdin(fs::File::open(&payload)?);
        for (times, mut command) in times.iter_mut().zip([nothing, standard, own, hook]) {
            let start = Instant::now();
            if !command.stdout(Stdio::null()).status()?.success() {
                return Err("an honest message was stopped".into());
            }
            times.push(start.elapsed());
        }
    }
    let [nothing, standard, own, hook] =
        times.map(|mut times| times.select_nth_unstable(PROCESSES / 2).1.as_secs_f64() * 1e6);
    println!("a whole process on a short honest message, median of {PROCESSES}");
    println!("  /bin/true               {nothing:10.1} µs");
    println!("  check, standard packs   {standard:10.1} µs  {:8.1} times /bin/true", standard / nothing);
    println!("  check, cached policy    {own:10.1} µs  {:8.1} times /bin/true", own / nothing);
    println!("  hook, standard packs    {hook:10.1} µs  {:8.1} times /bin/true", hook / nothing);
    Ok(())
}

fn report_memory(messages: &[&str]) -> Result<()> {
    let home = tempfile::tempdir()?;
    let mut child = ravelin(home.path()).arg("eval").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut events, verdicts) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    let mut verdicts = BufReader::new(verdicts).lines();
    for event in messages.iter().flat_map(|&text| [Event::inbound(Origin::Web, text), Event::outbound(text)])
    {
        writeln!(events, "{}", serde_json::to_string(&event)?)?;
        verdicts.next().ok_or("eval stopped early")??;
    }
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("not known on this system");
    println!("peak resident memory of eval over the messages, in and out: {}", peak.trim());
    drop(events);
    child.wait()?;
    Ok(())
}
