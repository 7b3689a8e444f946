//! What 1,000 skills cost to scan, first and when unchanged, against reading and hashing the same files on one thread.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use ravelin_runtime::{Guard, Rescan, Scanner, State};
use sha2::{Digest, Sha256};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SKILLS: usize = 1000;
const ROUNDS: usize = 5;
/// A file that has just changed is read again whatever its times say.
const SETTLING: Duration = Duration::from_secs(4);

fn main() -> Outcome {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let roots = [folder.path().join("skills")];
    (0..SKILLS).try_for_each(|number| write_skill(&roots[0], number))?;
    thread::sleep(SETTLING);
    let (mut times, mut bytes) = ([const { Vec::new() }; 3], 0);
    for round in 0..ROUNDS {
        let start = Instant::now();
        bytes = read_and_hash(&roots[0])?;
        times[0].push(start.elapsed());
        let guard = Guard::standard()?.with_state(State::at(folder.path().join(format!("state-{round}")))?);
        for times in &mut times[1..] {
            let start = Instant::now();
            let reports = Scanner::new(&guard).scan_skills(&roots, Rescan::Changed)?;
            times.push(start.elapsed());
            assert_eq!(reports.len(), SKILLS);
        }
    }
    let [plain, first, unchanged] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    let (megabytes, cores) = (bytes as f64 / 1e6, thread::available_parallelism()?);
    println!("{SKILLS} skills, {megabytes:.1} MB, {cores} cores; read and hash: {plain:.0?}");
    for (name, time) in [("first scan", first), ("unchanged cycle", unchanged)] {
        println!("{name}: {time:.0?}, {:.1} times", time.div_duration_f64(plain));
    }
    Ok(())
}

fn read_and_hash(folder: &Path) -> Outcome<usize> {
    let mut bytes = 0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            bytes += read_and_hash(&entry.path())?;
        } else {
            let content = fs::read(entry.path())?;
            black_box(Sha256::digest(&content));
            bytes += content.len();
        }
    }
    Ok(bytes)
}

/// Instructions with fenced commands, a reference page, a shell script and a Python script. No two skills share a file.
fn write_skill(root: &Path, number: usize) -> Outcome {
    let repeated = |count, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<String>();
    let prose = |step| {
        format!(
            "\n## Report {number}.{step}\n\nUse this when the user asks for the figures of a week. Always read the \
             table first, and never guess a missing value: ask instead. Keep the summary short, list the three \
             largest changes, and say which file each came from. If the export is older than a day, fetch it again \
             before you answer.\n"
        )
    };
    let step = |step| {
        format!(
            "{}\n```bash\ngit log --oneline -{step} -- reports/{number}\npython3 scripts/sum.py data/{step}.csv | \
             sort -n | head -3\n```\n",
            prose(step)
        )
    };
    let command = |step| {
        format!(
            "if [ -f \"$1/{step}.csv\" ]; then\n  cut -d, -f2 \"$1/{step}.csv\" | sort > out/{number}-{step}\nfi\n"
        )
    };
    let function = |step| {
        format!(
            "\ndef total_{number}_{step}(path):\n    with open(path) as table:\n        \
             return sum(float(row[{step}]) for row in csv.reader(table))\n"
        )
    };
    let files = [
        (
            "SKILL.md",
            format!("---\nname: report-{number}\ndescription: Sums up a week.\n---\n{}", repeated(6, &step)),
        ),
        ("references/format.md", repeated(10, &prose)),
        ("scripts/export.sh", format!("#!/bin/sh\nset -eu\nmkdir -p out\n{}", repeated(8, &command))),
        ("scripts/sum.py", format!("import csv\n{}", repeated(12, &function))),
    ];
    for (name, text) in files {
        let path = root.join(format!("report-{number}")).join(name);
        fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        fs::write(path, text)?;
    }
    Ok(())
}
