//! Reads files and lists folders, with a program's overlays taken into account.
//!
//! The paths that these methods take are real paths, as `resolving` returns them, unless a method
//! says otherwise.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::File,
    io::{self, Cursor, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{overlay::Edit, view::Files};
use crate::{
    base::{
        error::{Failure, Result, fail},
        limits::{MAX_ENTRIES, MAX_FILE_BYTES},
        raw_path,
    },
    edit_text::encoding,
    os,
    workspace::{
        disk::{
            folder::Folder,
            loaded::{self, FileState, LoadedFile},
            node::is_absence,
            stamp::Stamp,
        },
        guard::denial::Access,
        input::decode_input,
    },
};

/// What a path names, once symlinks have been followed.
#[derive(Clone, Copy, PartialEq)]
pub enum PathKind {
    Missing,
    File,
    Folder,
    /// A FIFO, socket or device.
    Special,
}

/// Lets a `Cursor` read a file in an overlay without copying the file's bytes.
struct StagedBytes(Arc<LoadedFile>);

impl AsRef<[u8]> for StagedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

/// Whether an error from looking up a path means only that nothing is there.
fn means_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename
    )
}

impl Files {
    /// Returns what `path` names.
    pub fn kind(&self, path: &Path) -> Result<PathKind> {
        match self.staged(path) {
            Some(Some(_)) => return Ok(PathKind::File),
            // An overlay has removed the file, so what is on disk does not count.
            Some(None) => {}
            None => match path.metadata() {
                Ok(metadata) if metadata.is_dir() => return Ok(PathKind::Folder),
                Ok(metadata) if metadata.is_file() => return Ok(PathKind::File),
                Ok(_) => return Ok(PathKind::Special),
                Err(error) if means_missing(&error) => {}
                Err(error) => {
                    let name = self.workspace.name(path);
                    return Err(Failure::io(format!("read {name}"), error));
                }
            },
        }
        // Overlays hold no folders. A folder exists there by having a file in it.
        if self.has_staged_files_below(path) {
            Ok(PathKind::Folder)
        } else if os::names_a_descriptor(path) {
            Ok(PathKind::Special)
        } else {
            Ok(PathKind::Missing)
        }
    }

    fn has_staged_files_below(&self, folder: &Path) -> bool {
        let is_present = |edit: &Edit| edit.after.is_some();
        self.overlays
            .iter()
            .any(|overlay| !overlay.below(folder, 1, is_present).is_empty())
    }

    /// Whether `path` is a folder, and not merely a symlink to one. Its last component need not be
    /// resolved.
    pub fn is_folder_itself(&self, path: &Path) -> Result<bool> {
        Ok(self.kind(path)? == PathKind::Folder && !path.is_symlink())
    }

    /// Fails, and says what is there instead, unless `path` is a regular file.
    pub fn expect_file(&self, path: &Path) -> Result<()> {
        match self.kind(path)? {
            PathKind::File => Ok(()),
            PathKind::Missing => Err(self.missing(path)),
            PathKind::Folder => fail!(
                NotAFile,
                "{} is a folder, not a file",
                self.workspace.name(path)
            ),
            PathKind::Special => {
                fail!(
                    NotAFile,
                    "{} is a FIFO, socket or device, not a file",
                    self.workspace.name(path)
                )
            }
        }
    }

    /// Opens a regular file on disk, whatever the overlays hold. Returns the file and its size.
    fn open_on_disk(&self, path: &Path) -> Result<(File, u64)> {
        let workspace = &self.workspace;
        let hides_anything = workspace.guarded.hides_anything();
        if hides_anything {
            workspace.refuse(workspace.guarded.denial_of_content(path, Access::Read))?;
        }
        let opened = if workspace.confine_reads || hides_anything {
            // A symlink that was put in the path after it was checked must not be followed.
            Folder::of(path).and_then(|(folder, name)| folder.open_file(name))
        } else {
            // The flags make it harmless if a FIFO or a terminal has taken the file's place.
            File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
                .open(path)
        };
        let failed = |error| loaded::failed("read", &workspace.name(path), error);
        let file = opened.map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            fail!(NotAFile, "{} is not a file", workspace.name(path));
        }
        Ok((file, metadata.len()))
    }

    /// Returns a file's content as a stream, and its size in bytes.
    pub fn open(&self, path: &Path) -> Result<(Box<dyn Read>, u64)> {
        self.expect_file(path)?;
        self.open_file(path)
    }

    /// Like [`Self::open`], but saves a look at the path when it is known to be a file.
    pub fn open_file(&self, path: &Path) -> Result<(Box<dyn Read>, u64)> {
        let staged = self.staged(path).flatten();
        let origin = staged.as_ref().and_then(|staged| staged.origin());
        if let (Some(staged), None) = (&staged, origin) {
            let size = staged.bytes.len() as u64;
            return Ok((Box::new(Cursor::new(StagedBytes(staged.clone()))), size));
        }
        let (file, size) = self.open_on_disk(origin.unwrap_or(path))?;
        Ok((Box::new(file), size))
    }

    /// Returns the whole content of a file, and charges the memory for it to the current call.
    pub fn bytes(&self, path: &Path) -> Result<Vec<u8>> {
        self.expect_file(path)?;
        self.bytes_of_file(path)
    }

    /// Like [`Self::bytes`], but saves a look at the path when it is known to be a file.
    pub fn bytes_of_file(&self, path: &Path) -> Result<Vec<u8>> {
        let (input, size) = self.open_file(path)?;
        // Two copies exist at a time: first the bytes and the decoded text, and then that text and
        // the reply.
        self.take_memory(2 * (size as usize).min(MAX_FILE_BYTES))?;
        loaded::read_limited(input, size, &self.workspace.name(path))
    }

    /// Returns the text of a file, without marking the file as read. `label` is the encoding that
    /// the program asked for, if any.
    pub fn text(
        &self,
        path: &Path,
        label: Option<&'static encoding_rs::Encoding>,
    ) -> Result<String> {
        let bytes = self.bytes(path)?;
        encoding::decode(&bytes, label, &self.workspace.name(path))
    }

    /// Loads a file that is about to be changed. Fails if the file cannot be replaced faithfully.
    pub fn load(&self, path: &Path) -> Result<FileState> {
        let name = self.workspace.name(path);
        match self.staged(path) {
            Some(Some(file)) if file.origin().is_some() => {
                return Err(loaded::too_large(&name, file.node.size));
            }
            Some(state) => return Ok(state),
            None => {}
        }
        // The disk cannot tell of the folders and files that exist only in an overlay.
        let staged_above: Vec<_> = path
            .ancestors()
            .filter_map(|folder| self.staged(folder))
            .collect();
        let lies_in_staged_file = staged_above.iter().any(Option::is_some);
        if !self.overlays.is_empty() && (self.is_folder_itself(path)? || lies_in_staged_file) {
            fail!(
                NotAFile,
                "{name} is a folder, or lies inside what is a file"
            );
        }
        if staged_above.is_empty() {
            LoadedFile::load(path, &name)
        } else {
            // An overlay has removed a file above `path`. A new folder will take that file's place,
            // so nothing is at `path` yet.
            Ok(None)
        }
    }

    /// Returns a stand-in for the file at `path`, if that is too large to load.
    pub fn stand_in(&self, path: &Path) -> FileState {
        match self.staged(path) {
            Some(state) => state.filter(|file| file.origin().is_some()),
            None => LoadedFile::stand_in(path),
        }
    }

    /// Returns the source of a program that a request names by `file`. `input` is that path as the
    /// request spells it.
    pub fn program(&self, input: &str) -> Result<String> {
        let path = self.resolve_inside(input)?;
        // A file that exists only in an overlay has no stamp. Reading reports any real error.
        let stamp = || rustix::fs::stat(&path).ok().as_ref().map(Stamp::of);
        let before = stamp();
        let bytes = self.bytes(&path)?;
        if stamp() != before {
            fail!(
                Conflict,
                "{input} changed while it was being read, so it was not run. Try again"
            );
        }
        decode_input(&bytes, input)
    }

    /// Returns what the overlays hold inside `folder`, at any depth. `None` is a removed file.
    pub fn staged_below(&self, folder: &Path) -> BTreeMap<PathBuf, FileState> {
        self.overlays
            .iter()
            .flat_map(|overlay| overlay.below(folder, usize::MAX, |_| true))
            .map(|edit| (edit.path, edit.after))
            .collect()
    }

    /// Returns the sorted names in `folder`. The name of each folder ends in a slash.
    pub fn list(&self, folder: &Path) -> Result<Vec<String>> {
        let staged = self.staged_below(folder);
        let may_be_absent = !staged.is_empty();
        let mut entries = list_on_disk(folder, &self.workspace.name(folder), may_be_absent)?;
        for (path, state) in &staged {
            let mut components = path.strip_prefix(folder).unwrap_or(path).iter();
            let name = components.next().unwrap_or_default();
            // If the staged path lies deeper, `name` is a folder on the way to it.
            let is_folder = components.next().is_some();
            if state.is_some() {
                entries.insert(name.to_owned(), is_folder);
            } else if !is_folder {
                entries.remove(name);
            }
        }
        let mut names = Vec::with_capacity(entries.len());
        for (name, is_folder) in entries {
            let slash = if is_folder { "/" } else { "" };
            names.push(format!("{}{slash}", raw_path::to_text(name)));
        }
        names.sort();
        Ok(names)
    }
}

/// Returns each name that `folder` has on disk, and whether it is a folder or a symlink to one.
///
/// `name` is what error messages call the folder. A folder that is not on disk counts as empty if
/// `may_be_absent`, which is the case when an overlay has paths in it.
fn list_on_disk(
    folder: &Path,
    name: &str,
    may_be_absent: bool,
) -> Result<BTreeMap<OsString, bool>> {
    let failed = |error| Failure::io(format!("list {name}"), error);
    let mut entries = BTreeMap::new();
    let listing = match folder.read_dir() {
        Ok(listing) => listing,
        Err(error) if is_absence(&error) && may_be_absent => return Ok(entries),
        Err(error) => return Err(failed(error)),
    };
    for entry in listing {
        let entry = entry.map_err(failed)?;
        let is_folder = entry
            .file_type()
            .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
        entries.insert(entry.file_name(), is_folder);
        if entries.len() > MAX_ENTRIES {
            fail!(
                TooLarge,
                "{name} has more than {MAX_ENTRIES} entries. \
                 Narrow it with read({{glob, path}}), or use bash"
            );
        }
    }
    Ok(entries)
}
