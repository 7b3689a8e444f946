//! What skills cost to scan, first and when unchanged, against reading and hashing the same files on one thread.
//!
//! `cargo bench --bench skills -- FOLDER` takes a folder of real skills.

use std::error::Error;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ravelin_runtime::{Guard, Rescan, Scanner, State};
use sha2::{Digest, Sha256};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 5;
/// A file that has just changed is read again whatever its times say.
const SETTLING: Duration = Duration::from_secs(4);

fn main() -> Outcome {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let given =
        env::args().skip(1).find(|argument| !argument.starts_with('-')).ok_or("name a folder of skills")?;
    // Cargo starts a benchmark in its package's folder, and the shell still knows where the user was.
    let roots = [PathBuf::from(env::var_os("PWD").unwrap_or_default()).join(given)];
    thread::sleep(SETTLING);
    let (mut times, mut bytes, mut skills) = ([const { Vec::new() }; 3], 0, 0);
    for round in 0..ROUNDS {
        let start = Instant::now();
        bytes = read_and_hash(&roots[0])?;
        times[0].push(start.elapsed());
        let guard = Guard::standard()?.with_state(State::at(folder.path().join(format!("state-{round}")))?);
        for times in &mut times[1..] {
            let start = Instant::now();
            let reports = Scanner::new(&guard).scan_skills(&roots, Rescan::Changed)?;
            times.push(start.elapsed());
            skills = reports.len();
        }
    }
    let [plain, first, unchanged] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    let (megabytes, cores) = (bytes as f64 / 1e6, thread::available_parallelism()?);
    println!("{skills} skills, {megabytes:.1} MB, {cores} cores; read and hash: {plain:.0?}");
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
