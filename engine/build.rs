//! Fingerprints the engine's source, so that a policy compiled by one build is never read by another.

use sha2::{Digest, Sha256};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut hasher = Sha256::new();
    for entry in walkdir::WalkDir::new("src").sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            hasher.update(std::fs::read(entry.path())?);
        }
    }
    let fingerprint: String = hasher.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=RAVELIN_ENGINE_FINGERPRINT={fingerprint}");
    println!("cargo::rerun-if-changed=src");
    Ok(())
}
