//! Holds the guarded files that a command has removed, so that the guard never causes their loss.
//!
//! Many tools replace a file by removing it and writing it anew. The guard allows the first step
//! and refuses the second, so it has to put the old file back.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::base::log::OrLog;

/// The most bytes that are held for one command. Hooks and settings are far smaller.
const MAX_BYTES: u64 = 16 << 20;

/// A guarded file, as it was when it was removed.
#[derive(Clone)]
pub struct RemovedFile {
    path: PathBuf,
    bytes: Vec<u8>,
    permissions: Permissions,
    /// Whether git removed it, in order to write what a commit holds.
    is_checked_out: bool,
}

/// The files of one command, oldest first.
#[derive(Default)]
pub struct RemovedFiles {
    files: Vec<RemovedFile>,
    bytes: u64,
}

impl RemovedFiles {
    /// Reads the file at `path`, which is about to be removed.
    pub fn add(&mut self, path: &Path, is_checked_out: bool) {
        if let Ok(found) = path.symlink_metadata()
            && found.is_file()
            && self.bytes + found.len() <= MAX_BYTES
            && let Some(bytes) = fs::read(path).or_log("read a guarded file")
        {
            self.bytes += found.len();
            self.files.push(RemovedFile {
                path: path.into(),
                bytes,
                permissions: found.permissions(),
                is_checked_out,
            });
        }
    }

    /// Returns the last file that was removed from `path`, if nothing has taken its place.
    pub fn missing_at(&self, path: &Path) -> Option<&RemovedFile> {
        let last = self.files.iter().rfind(|file| file.path == path)?;
        path.symlink_metadata().is_err().then_some(last)
    }

    /// Returns what `path` held when the command began, if a checkout has replaced that.
    pub fn before_checkout(&self, path: &Path) -> Option<&RemovedFile> {
        let first = self.files.iter().find(|file| file.path == path)?;
        first.is_checked_out.then_some(first)
    }
}

impl RemovedFile {
    /// Whether its path holds the same bytes again.
    pub fn is_back(&self) -> bool {
        self.path.is_file() && fs::read(&self.path).is_ok_and(|bytes| bytes == self.bytes)
    }

    /// Makes the file again, in place of whatever its path holds.
    pub fn put_back(&self) -> io::Result<()> {
        // This process is not confined, so it must not follow a symlink that the command has made.
        let folder = self.path.parent().unwrap_or(&self.path);
        if folder.canonicalize()? != folder {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        if self.path.symlink_metadata().is_ok() {
            fs::remove_file(&self.path)?;
        }
        let mut file = File::create_new(&self.path)?;
        file.write_all(&self.bytes)?;
        file.set_permissions(self.permissions.clone())
    }
}
