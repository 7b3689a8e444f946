//! Signs and verifies through `ssh-keygen`, as git does, so that passphrases, agents and hardware keys all work.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Command, Output};

use tempfile::NamedTempFile;

/// Keeps a signature that was made for something else, such as a commit, from passing for a bundle's.
const NAMESPACE: &str = "ravelin";

/// Whether the text is one signature and no more. `ssh-keygen` would pass over anything after it.
pub(super) fn is_whole(text: &str) -> bool {
    let inside = text.strip_prefix("-----BEGIN SSH SIGNATURE-----\n");
    let inside = inside.and_then(|rest| rest.strip_suffix("\n-----END SSH SIGNATURE-----\n"));
    inside.is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\n".contains(&byte)))
}

pub(super) fn sign(message: &str, key: &Path) -> Result<String, String> {
    let output =
        run(Command::new("ssh-keygen").args(["-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key), message)?;
    let signature = String::from_utf8_lossy(&output.stdout).replace("\r\n", "\n");
    let complaint = || format!("it cannot be signed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Some(signature).filter(|it| output.status.success() && is_whole(it)).ok_or_else(complaint)
}

pub(super) fn verify(message: &str, signature: &str, allowed_signers: &str) -> Result<(), String> {
    let keep = |text| temporary(text).map_err(|error| format!("cannot write a temporary file: {error}"));
    let (signature, signers) = (keep(signature)?, keep(allowed_signers)?);
    let mut command = Command::new("ssh-keygen");
    command.args(["-Y", "verify", "-n", NAMESPACE, "-I", NAMESPACE, "-f"]).arg(signers.path());
    let is_good = run(command.arg("-s").arg(signature.path()), message)?.status.success();
    is_good.then_some(()).ok_or_else(|| "no trusted key signed it, or it was changed since".to_owned())
}

/// Takes public keys, one a line, as in a `.pub` file or an `allowed_signers` file. No error quotes them.
pub(super) fn allowed_signers(keys: &str, file: &Path) -> Result<String, String> {
    let is_kind = |word: &str| ["ssh-", "ecdsa-", "sk-"].iter().any(|start| word.starts_with(start));
    let lines = keys.trim_start_matches('\u{feff}').lines().map(str::trim);
    let signer = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let kind = words.array_windows().position(|[kind, key]| is_kind(kind) && key.starts_with("AAAA"))?;
        // The first word before a key says whose it is, and the rest are options such as an end date.
        Some(format!("* {}\n", words[kind.min(1)..kind + 2].join(" ")))
    };
    let signers: Option<String> =
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(signer).collect();
    let problem = || format!("{} must hold public keys, one a line, as a .pub file does", file.display());
    signers.filter(|signers| !signers.is_empty()).ok_or_else(problem)
}

fn temporary(text: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map(|()| file)
}

fn run(command: &mut Command, input: &str) -> Result<Output, String> {
    let output = temporary(input).and_then(|input| command.stdin(input.into_file()).output());
    output.map_err(|error| format!("cannot run ssh-keygen, which comes with OpenSSH: {error}"))
}
