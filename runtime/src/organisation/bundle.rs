//! A policy's sources as one signed file: a line of JSON, and then an SSH signature of that line.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, str};

use ravelin_engine::{Compilation, Context, Lines, Policy, Source, Span, Timestamp};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::signature;
use crate::{Error, Lock, Mask, digest, policy_files};

const FORMAT: u32 = 1;
/// The file in a policy's folder that lists the keys which may sign its later bundles.
const SIGNERS: &str = "signers";
pub(super) const LARGEST: usize = 64 << 20;

/// Texts by their paths below a folder. They are never unpacked.
type Files = BTreeMap<String, String>;

/// What an organisation signs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bundle {
    format: u32,
    /// The versions of its own packs, the highest first. Two such lists are ordered as words in a dictionary are.
    pub(super) version: Vec<Version>,
    /// The hash of all the other fields.
    pub(super) sha256: String,
    pub(super) signers: Option<String>,
    sources: Files,
    /// The standard packs, so that every machine has the same ones.
    lock: Files,
}

impl Bundle {
    /// Packs the policy at `path`, with its lock or else the built-in standard packs.
    pub fn of(path: &Path) -> Result<Self, Error> {
        let (sources, lock) = (policy_files::read(path)?, Lock::of(path));
        let standard = lock.read()?.unwrap_or_else(ravelin_rules::sources);
        let root = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let packs = BTreeMap::from_iter(sources.iter().filter_map(Source::pack));
        let mut version = Vec::from_iter(packs.into_values().filter_map(|it| Version::parse(it).ok()));
        version.sort_by(|a, b| b.cmp(a));

        let file = root.join(SIGNERS);
        let keys = (!super::is_absent(&file)).then(|| fs::read_to_string(&file)).transpose();
        let keys = keys.map_err(|source| Error::Read { path: file.clone(), source })?;
        let signers =
            keys.map(|keys| signature::allowed_signers(&keys, &file)).transpose().map_err(Error::Bundle)?;
        let (sources, lock) = (files(sources, root), files(standard, lock.folder()));
        let bundle = Self { format: FORMAT, version, sha256: String::new(), signers, sources, lock };
        Ok(Self { sha256: bundle.hash(), ..bundle })
    }

    /// The signed file. `key` is an OpenSSH private key, or the public half of one that an agent holds.
    pub fn sign(&self, key: &Path) -> Result<String, Error> {
        let line = format!("{}\n", json!(self));
        if line.len() > LARGEST {
            return Err(Error::Bundle("it would be over the limit of 64 MiB".to_owned()));
        }
        signature::sign(&line, key).map(|signature| line + &signature).map_err(Error::Bundle)
    }

    /// The versions of its packs, the highest first.
    pub fn version(&self) -> String {
        Vec::from_iter(self.version.iter().map(Version::to_string)).join(", ")
    }

    /// Compiles it, and runs its examples and scenarios.
    pub fn test(&self) -> Result<Policy, Error> {
        let (policy, mut compilation) = self.compile().map_err(Error::Bundle)?;
        compilation.policy = Some(policy);
        let outcomes = compilation.run_tests(&Context::at(Timestamp::now()));
        if let Some((span, failure)) = outcomes.into_iter().find_map(|it| Some((it.span, it.failure?))) {
            return Err(Error::Bundle(format!("a test fails at {}", at(&compilation, span, &failure))));
        }
        compilation.policy.ok_or(Error::Bundle("it does not compile".to_owned()))
    }

    /// Its own files, and the standard packs that they import from.
    pub(crate) fn sources(&self) -> [Vec<Source>; 2] {
        [("organisation", &self.sources), ("std", &self.lock)].map(|(folder, files)| {
            files.iter().map(|(name, text)| Source::new(format!("{folder}/{name}"), text.clone())).collect()
        })
    }

    pub(super) fn compile(&self) -> Result<(Policy, Compilation), String> {
        let [sources, standard] = self.sources();
        let mut compilation = ravelin_engine::compile(sources, &standard, Timestamp::now());
        let Some(policy) = compilation.policy.take() else {
            let first = compilation.diagnostics.iter().find(|it| it.code.is_error());
            let first = first.map(|it| at(&compilation, it.span, &it.message)).unwrap_or_default();
            return Err(format!("it does not compile: {first}"));
        };
        Ok((policy, compilation))
    }

    /// Reads the signed line, without looking at the signature.
    pub(super) fn parse(file: &[u8]) -> Result<Self, String> {
        let fields: Value = serde_json::from_str(split(file)?.0).or(Err("its first line is not JSON"))?;
        if fields["format"] != FORMAT {
            return Err(format!("it is not of format {FORMAT}, which is the one that this Ravelin reads"));
        }
        let bundle: Self = serde_json::from_value(fields).or(Err("a field is missing or wrong"))?;
        let escapes = |name: &String| {
            name.contains(['\\', ':']) || name.split('/').any(|it| ["", ".", ".."].contains(&it))
        };
        if bundle.sources.keys().chain(bundle.lock.keys()).any(escapes) {
            return Err("the path of a file in it leaves its folder".to_owned());
        }
        if bundle.sha256 != bundle.hash() || bundle.sources.is_empty() {
            return Err("its files are not those that were packed".to_owned());
        }
        Ok(bundle)
    }

    fn hash(&self) -> String {
        digest::sha256(json!([self.version, self.signers, self.sources, self.lock]).to_string())
    }
}

/// The signed line, and the signature.
pub(super) fn split(file: &[u8]) -> Result<(&str, &str), String> {
    let text = str::from_utf8(file).unwrap_or_default();
    let parts = text.split_at(text.find('\n').map_or(0, |end| end + 1));
    match parts {
        _ if signature::is_whole(parts.1) => Ok(parts),
        _ if text.contains("SIGNATURE-----\r\n") => {
            Err("its line ends were changed; copy it as a binary file".to_owned())
        }
        _ => Err("it is no bundle, or was cut short or changed".to_owned()),
    }
}

/// The same on every checkout, whatever git did to the line ends.
fn files(sources: Vec<Source>, root: &Path) -> Files {
    let file = |Source { name, text }: Source| {
        let path = Path::new(&*name);
        let below = path.strip_prefix(root).or_else(|_| path.strip_prefix("std")).unwrap_or(path);
        let name = Vec::from_iter(below.iter().map(|part| part.to_string_lossy().replace(['\\', ':'], "_")))
            .join("/");
        (name, text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    };
    sources.into_iter().map(file).collect()
}

fn at(compilation: &Compilation, span: Span, message: &str) -> String {
    let source = &compilation.sources[span.file];
    let (name, line) =
        (source.name.trim_start_matches("organisation/"), Lines::new(&source.text).number(span.start));
    Mask::default().apply(&format!("{name}:{line}: {message}"))
}
