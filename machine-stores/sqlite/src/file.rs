//! The file that a store has open, which its path may come to name no longer.

use std::path::{Path, PathBuf};

use machine_runtime::store::{StoreError, StoreErrorKind};

#[derive(Clone)]
pub(crate) struct OpenFile {
    path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl OpenFile {
    pub fn at(path: PathBuf) -> Self {
        Self { identity: identity(&path), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In WAL mode SQLite goes on with a deleted file, and reports commits that nobody will ever read.
    pub fn check(&self) -> Result<(), StoreError> {
        if identity(&self.path) == self.identity {
            return Ok(());
        }
        let message = format!("{} was replaced or removed while it was open; restart to use it", self.path.display());
        Err(StoreError::new(StoreErrorKind::Configuration, message))
    }
}

/// The file is not opened for this, since closing it would release SQLite's locks.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Windows lets nobody replace a file that SQLite has open.
#[cfg(not(unix))]
fn identity(_: &Path) -> Option<(u64, u64)> {
    None
}
