//! Notes incidents in the agent's daily memory file.

use std::io::{self, Write};
use std::path::Path;

use super::Record;
use crate::{private, regular};

/// The agent reads this file back, so a line holds only the policy's words and none of the event's.
pub(super) fn append(workspace: &Path, record: &Record) -> io::Result<()> {
    let (folder, time) = (workspace.join("memory"), record.time.to_string());
    let path = folder.join(format!("{}.md", time.get(..10).unwrap_or_default()));
    // The agent can write here, and so could aim the guard's own write at any file.
    if folder.is_symlink() || path.symlink_metadata().is_ok_and(|file| !file.is_file()) {
        return Err(io::Error::other(format!("{} is a link, or is in one", path.display())));
    }
    private::create_folder(&folder)?;
    let source = record.source.map(|source| format!(" from {source}")).unwrap_or_default();
    let rules = Vec::from_iter(record.rules.iter().map(String::as_str)).join(", ");
    let clock = time.get(11..16).unwrap_or_default();
    let line = format!(
        "\n- {clock} UTC, Ravelin: {} on {}{source}, by {rules}. `ravelin log` has the details.\n",
        record.action, record.kind
    );
    regular::open(&path, &mut private::appending())?.write_all(line.as_bytes())
}
