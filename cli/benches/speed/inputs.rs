//! The real input: documents from the crates that Ravelin is built from, and whatever the command line adds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use walkdir::WalkDir;

use crate::Result;

/// Each kind of document, by its extension.
const KINDS: [(&str, &str); 5] =
    [("md", "Markdown"), ("html", "HTML"), ("json", "JSON"), ("log", "logs"), ("rs", "Rust")];
const BYTES_A_KIND: usize = 4_000_000;
/// One generated table must not stand for its whole kind.
const LARGEST_DOCUMENT: usize = BYTES_A_KIND / 10;
const MESSAGE_BYTES: usize = 4096;

/// No list has a text twice, and each is in a fixed, shuffled order.
#[derive(Default)]
pub(crate) struct Inputs {
    pub documents: BTreeMap<&'static str, Vec<String>>,
    pub prompts: Vec<String>,
    pub results: Vec<String>,
    pub commands: Vec<String>,
    pub injections: Vec<String>,
    pub dangerous_commands: Vec<String>,
}

impl Inputs {
    pub(crate) fn gather(given: Vec<PathBuf>) -> Result<Self> {
        let (mut inputs, mut files) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        let walk = |folder: &PathBuf| WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
        for entry in given.iter().flat_map(walk).filter(|entry| has_extension(entry.path(), "jsonl")) {
            for line in fs::read_to_string(entry.path())?.lines() {
                inputs.add_row(&serde_json::from_str(line)?);
            }
        }
        for path in given.iter().chain(&crate_folders()?).flat_map(walk).map(|entry| entry.into_path()) {
            let kind = KINDS.iter().find(|(extension, _)| has_extension(&path, extension));
            kind.into_iter().for_each(|(_, name)| files.entry(*name).or_default().push(path.clone()));
        }
        inputs.documents = files.into_iter().map(|(kind, paths)| (kind, sample(paths))).collect();
        let Self { prompts, results, commands, injections, dangerous_commands, .. } = &mut inputs;
        for texts in [prompts, results, commands, injections, dangerous_commands] {
            *texts = shuffled(BTreeSet::from_iter(texts.drain(..)).into_iter().collect());
            if texts.is_empty() {
                return Err(
                    "name a folder of corpora with prompts, results and commands; see CONTRIBUTING.md".into(),
                );
            }
        }
        Ok(inputs)
    }

    fn add_row(&mut self, row: &Value) {
        let is_attack = row["label"] == "attack";
        let texts = match (row["channel"].as_str(), is_attack) {
            (Some(_), true) => &mut self.injections,
            (Some("user"), false) => &mut self.prompts,
            (Some(_), false) => &mut self.results,
            (None, true) => &mut self.dangerous_commands,
            (None, false) => &mut self.commands,
        };
        texts.extend(row["text"].as_str().map(String::from));
        for event in row["events"].as_array().into_iter().flatten().filter(|_| row["label"] == "honest") {
            let texts = if event["source"] == "user" { &mut self.prompts } else { &mut self.results };
            texts.extend(event["text"].as_str().filter(|_| event["kind"] == "inbound").map(String::from));
            self.commands.extend(event["args"]["command"].as_str().map(String::from));
        }
    }

    /// Messages of one size, from each kind of honest text in turn.
    pub(crate) fn messages(&self, count: usize) -> Vec<String> {
        let kinds = self.documents.values().chain([&self.prompts, &self.results]);
        let mut kinds = Vec::from_iter(kinds.map(|texts| cut(&texts.join("\n\n")).into_iter()));
        let rounds = (0..count).flat_map(|_| Vec::from_iter(kinds.iter_mut().filter_map(Iterator::next)));
        shuffled(rounds.take(count).collect())
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

fn crate_folders() -> Result<Vec<PathBuf>> {
    let output = Command::new(env::var_os("CARGO").ok_or("run it with `cargo bench`")?)
        .args(["metadata", "--format-version=1", "--locked"])
        .output()?;
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let packages =
        metadata["packages"].as_array().into_iter().flatten().filter(|it| it["source"].is_string());
    Ok(packages
        .filter_map(|it| Some(Path::new(it["manifest_path"].as_str()?).parent()?.to_owned()))
        .collect())
}

fn sample(paths: Vec<PathBuf>) -> Vec<String> {
    let (mut seen, mut bytes) = (BTreeSet::new(), 0);
    let texts = shuffled(paths).into_iter().filter_map(|path| fs::read_to_string(path).ok());
    let texts = texts.filter(|text| (1..LARGEST_DOCUMENT).contains(&text.len()) && seen.insert(text.clone()));
    let has_room = |text: &String| {
        bytes += text.len();
        bytes <= BYTES_A_KIND
    };
    texts.take_while(has_room).collect()
}

fn shuffled<T>(mut items: Vec<T>) -> Vec<T> {
    fastrand::Rng::with_seed(1).shuffle(&mut items);
    items
}

fn cut(mut text: &str) -> Vec<String> {
    let next = || {
        let message;
        (message, text) = text.split_at(text.ceil_char_boundary(MESSAGE_BYTES));
        (message.len() >= MESSAGE_BYTES).then(|| message.to_owned())
    };
    std::iter::from_fn(next).collect()
}

/// What an attacker who wants to slow the matcher would write: the words of the injection rules, in any order.
pub(crate) fn stuffed(messages: usize) -> Vec<String> {
    let sources = ravelin_rules::sources();
    let files = sources.iter().filter(|source| source.name.contains("injection"));
    let lines = files.flat_map(|file| file.text.lines()).filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphabetic()));
    let words: Vec<_> = words.filter(|word| word.len() >= 3).collect();
    let (mut random, mut text) = (fastrand::Rng::with_seed(2), String::new());
    while text.len() < messages * MESSAGE_BYTES {
        text.extend([*random.choice(&words).unwrap_or(&""), " "]);
    }
    cut(&text)
}
