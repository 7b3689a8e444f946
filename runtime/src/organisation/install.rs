//! Puts a bundle in force, unless anything is wrong with it.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use ravelin_engine::Policy;

use super::{BUNDLE, Bundle, IMAGE, Organisation, SIGNERS, bundle, signature};
use crate::{Error, Settings, image, private, web};

const DOWNLOAD_TIME: Duration = Duration::from_secs(120);
/// The signature vouches for a bundle, so it may come from wherever its host points.
const MOST_REDIRECTS: u32 = 5;

/// What is in force after an installation.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Installed {
    /// The bundle's version.
    pub version: String,
    /// Its policy's digest.
    pub policy: String,
    /// Whether it replaced another, or none.
    pub changed: bool,
}

impl Organisation {
    /// Verifies the bundle in a file or at a URL, tests it and swaps it in. The keys in the file `trust` take the place
    /// of those trusted so far. After an error, the policy in force is as it was.
    pub fn install(&self, source: &str, trust: Option<&Path>) -> Result<Installed, Error> {
        let read = |file: &Path| {
            fs::read_to_string(file).map_err(|source| Error::Read { path: file.into(), source })
        };
        let given = trust.map(|file| signature::allowed_signers(&read(file)?, file).map_err(Error::Bundle));
        let (given, bytes) = (given.transpose()?, fetch(source)?);
        let remembered = self.folder.join(SIGNERS);
        if given.is_none() && super::is_absent(&remembered) {
            return Err(Error::Bundle("no key is trusted yet; give the public key with --trust".to_owned()));
        }
        let unwritable = |source| Error::Write { path: self.folder.clone(), source };
        let _lock = self.lock().map_err(unwritable)?;
        let is_installed = self.bytes().ok().flatten().is_some_and(|installed| installed == bytes);
        let mut signers = given.map_or_else(|| read(&remembered), Ok)?;
        // An installed bundle may have retired the very key that signed it.
        if !is_installed || trust.is_some() {
            let (line, signature) = bundle::split(&bytes).map_err(Error::Bundle)?;
            signature::verify(line, signature, &signers).map_err(Error::Bundle)?;
        }
        let bundle = Bundle::parse(&bytes).map_err(Error::Bundle)?;
        let (changed, image) = (self.is_news(&bundle)?, self.image(bytes.clone().into()));
        let (has_image, compiled) =
            (image.is_some(), || bundle.compile().map(|(policy, _)| policy).map_err(Error::Bundle));
        let policy =
            if changed { self.runnable(bundle.test()?)? } else { image.map_or_else(compiled, Ok)? };
        signers = bundle.signers.clone().unwrap_or(signers);

        // The image names its bundle by a checksum, so between these steps a guard compiles the old bundle.
        if !has_image {
            self.replace(IMAGE, &image::with_key(&policy, crc32fast::hash(&bytes))).map_err(unwritable)?;
        }
        if !is_installed {
            self.replace(BUNDLE, &bytes).map_err(unwritable)?;
        }
        self.replace(SIGNERS, signers.as_bytes()).map_err(unwritable)?;
        Ok(Installed { version: bundle.version(), policy: policy.digest().to_owned(), changed })
    }

    /// Fails for a bundle that would take the policy back. Any can replace one that is damaged.
    fn is_news(&self, bundle: &Bundle) -> Result<bool, Error> {
        let Ok(Some(installed)) = self.bundle() else { return Ok(true) };
        let (new, old) = (bundle.version(), installed.version());
        match bundle.version.cmp(&installed.version) {
            Ordering::Greater => Ok(true),
            Ordering::Equal if bundle.sha256 == installed.sha256 => Ok(false),
            Ordering::Equal => {
                Err(format!("it differs from the installed version {old}; raise a pack's version"))
            }
            Ordering::Less => Err(format!("its version {new} is older than the installed {old}")),
        }
        .map_err(Error::Bundle)
    }

    /// A rule that needs a judge would have a machine without one deny everything.
    fn runnable(&self, policy: Policy) -> Result<Policy, Error> {
        match policy.judge_only_rule(None) {
            Some(rule) if Settings::default().overruled()?.judge.is_none() => Err(Error::Bundle(format!(
                "the rule {} needs a judge, and {} names none",
                rule.id,
                self.settings().display()
            ))),
            _ => Ok(policy),
        }
    }

    /// Waits for any other installation. Users cannot open the file, and so cannot hold up an update.
    fn lock(&self) -> io::Result<File> {
        if !self.folder.exists() {
            fs::create_dir_all(&self.folder)?;
            private::set_mode(&self.folder, 0o755)?;
        }
        let lock = private::appending().open(self.folder.join("install.lock"))?;
        lock.lock().map(|()| lock)
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        private::set_mode(file.path(), 0o644)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(name)).map(drop).map_err(|error| error.error)
    }
}

fn fetch(source: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let mut read = |reader: &mut dyn Read| reader.take(2 * bundle::LARGEST as u64).read_to_end(&mut bytes);
    if let Some(url) = web::url(source) {
        // The rest of the URL may hold a token.
        let failed = |problem: String| {
            Error::Bundle(format!("the download from {} failed: {problem}", web::origin(&url)))
        };
        let request = web::agent(&url, web::system_roots()).get(&url).config();
        let request = request.max_redirects(MOST_REDIRECTS).timeout_global(Some(DOWNLOAD_TIME)).build();
        let response = request.call().map_err(|error| failed(error.to_string().replace(source, "")))?;
        if !response.status().is_success() {
            return Err(failed(format!("status {}", response.status().as_u16())));
        }
        read(&mut response.into_body().into_reader()).map_err(|error| failed(error.to_string()))?;
    } else {
        let unreadable = |error| Error::Read { path: source.into(), source: error };
        File::open(source).and_then(|mut file| read(&mut file)).map_err(unreadable)?;
    }
    Ok(bytes)
}
