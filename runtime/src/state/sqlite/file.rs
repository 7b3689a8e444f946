//! Opens the database, or makes it. A file that is there and is not ours is never written to.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use rusqlite::{Connection, OpenFlags};

use crate::state::other_format;
use crate::{private, regular};

pub(super) type Error = Box<dyn std::error::Error>;

/// "RVLN".
const APPLICATION: u32 = 0x5256_4c4e;
const FORMAT: u32 = 1;

/// `None` if there is no database yet, unless it `may_create` one.
pub(super) fn open(path: &Path, may_create: bool) -> Result<Option<Connection>, Error> {
    // SQLite opens the files beside the database too, and would wait on a pipe.
    for extension in ["db", "db-journal", "db-wal", "db-shm"] {
        regular::check(&path.with_extension(extension))?;
    }
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && may_create => create(path)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        // SQLite would take it for a new database, and delete the log beside it.
        Ok(file) if file.len() == 0 => {
            return Err("the file is empty, so it is damaged; it was left as it is".into());
        }
        Err(error) => return Err(error.into()),
        Ok(_) => {}
    }
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    // `Shared` does the waiting.
    connection.busy_timeout(Duration::ZERO)?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION, FORMAT) => {}
        (APPLICATION, found) => return Err(other_format(found, FORMAT).into()),
        _ => return Err("it is not a Ravelin database; it was left as it is".into()),
    }
    // A budget that a power cut gives back is no budget.
    connection.pragma_update(None, "synchronous", "FULL")?;
    Ok(Some(connection))
}

/// It is made under another name, so that racing processes see a whole database or none.
fn create(path: &Path) -> Result<(), Error> {
    let folder = path.parent().ok_or("it has no folder")?;
    private::create_folder(folder)?;
    let staging = tempfile::Builder::new().prefix(".new").tempfile_in(folder)?.into_temp_path();
    let connection = Connection::open(&staging)?;
    let versions = format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};");
    connection.execute_batch(&format!("BEGIN; {versions} {} COMMIT;", include_str!("schema.sql")))?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.close().map_err(|(_, error)| error)?;
    match staging.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error.into()),
        _ => Ok(()),
    }
}
