//! What a path holds at one moment: a file's or symlink's bytes, and what must survive replacing it.

use std::{
    ffi::OsStr,
    fmt,
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::fs::{self, Access, AtFlags, FileType, Gid, Mode, Stat, Uid};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    fault,
    folder::{Folder, is_symlink_error},
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        limits::MAX_FILE_BYTES,
    },
    os,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// `None` is a path that holds nothing.
pub type FileState = Option<Arc<LoadedFile>>;

pub struct LoadedFile {
    /// A symlink's bytes are its target.
    pub bytes: Vec<u8>,
    pub hash: Hash,
    pub attributes: Attributes,
    /// Of an entry that was loaded from disk.
    stamp: Option<Stamp>,
}

/// What is unset is left to the system, as for any new file. This is part of the journal's format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Attributes {
    pub symlink: bool,
    pub mode: Option<u32>,
    pub owner: Option<(u32, u32)>,
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Changes whenever a file may have.
#[derive(PartialEq)]
pub struct Stamp([i128; 6]);

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        Self([
            stat.st_ino.into(),
            stat.st_size.into(),
            stat.st_mtime.into(),
            stat.st_mtime_nsec.into(),
            stat.st_ctime.into(),
            stat.st_ctime_nsec.into(),
        ])
    }
}

pub fn too_large(name: &str, size: u64) -> Failure {
    Code::TooLarge.because(format!(
        "{name} is {} MiB, over the limit of {} MiB. Read it in windows with offset and limit; change it with bash",
        size.div_ceil(1 << 20),
        MAX_FILE_BYTES >> 20
    ))
}

/// All of `input`, which is expected to be `size` bytes. A larger one is refused without being loaded.
pub fn read_limited(input: impl Read, size: u64, name: &str) -> Result<Vec<u8>> {
    if size > MAX_FILE_BYTES as u64 {
        return Err(too_large(name, size));
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    input
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::io(format!("read {name}"), error))?;
    if bytes.len() > MAX_FILE_BYTES { Err(too_large(name, bytes.len() as u64)) } else { Ok(bytes) }
}

/// The error for a failed step on a path that had been checked.
pub fn failed(verb: &str, name: &str, error: io::Error) -> Failure {
    if is_symlink_error(&error) {
        Code::OutsideWorkspace.because(format!("cannot {verb} {name}: a symlink was put in its path meanwhile"))
    } else {
        Failure::io(format!("{verb} {name}"), error)
    }
}

impl LoadedFile {
    pub fn new(bytes: Vec<u8>, attributes: Attributes) -> Arc<Self> {
        Arc::new(Self { hash: Hash::of(&bytes), bytes, attributes, stamp: None })
    }

    /// `bytes` in the place of `before`, with its mode, owner and extended attributes.
    pub fn replacing(before: &FileState, bytes: Vec<u8>) -> Result<FileState> {
        if bytes.len() > MAX_FILE_BYTES {
            fail!(
                TooLarge,
                "the file would be over the limit of {} MiB. Write it in parts, or use bash",
                MAX_FILE_BYTES >> 20
            );
        }
        Ok(Some(Self::new(bytes, before.as_ref().map(|before| before.attributes.clone()).unwrap_or_default())))
    }

    pub fn with_executable(&self, executable: bool, mode_if_new: u32) -> Arc<Self> {
        let mode = self.attributes.mode.unwrap_or(mode_if_new);
        Self::new(
            self.bytes.clone(),
            Attributes {
                mode: Some(if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 }),
                ..self.attributes.clone()
            },
        )
    }

    pub fn link_target(&self) -> Option<PathBuf> {
        self.attributes.symlink.then(|| OsStr::from_bytes(&self.bytes).into())
    }

    pub fn hash_of(state: &FileState) -> Option<Hash> {
        state.as_ref().map(|entry| entry.hash)
    }

    pub fn same_content(a: &FileState, b: &FileState) -> bool {
        let content = |state: &FileState| state.as_ref().map(|entry| (entry.hash, entry.attributes.symlink));
        content(a) == content(b)
    }

    pub fn same(a: &FileState, b: &FileState) -> bool {
        let mode = |state: &FileState| state.as_ref().and_then(|entry| entry.attributes.mode);
        Self::same_content(a, b) && mode(a).zip(mode(b)).is_none_or(|(a, b)| a == b)
    }

    /// Whether `stat` shows the file as it was when `state` was loaded.
    pub fn is_current(state: &FileState, stat: Option<&Stat>) -> bool {
        state.as_ref().map(|entry| entry.stamp.as_ref()) == stat.map(Stamp::of).as_ref().map(Some)
    }

    /// Loads what `path` holds, refusing what cannot be replaced faithfully.
    pub fn load(path: &Path, name: &str) -> Result<FileState> {
        let failed = |error| failed("change", name, error);
        let (folder, file_name) = match Folder::of(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failed)?,
        };
        let Some(mut stat) = folder.stat(file_name).map_err(failed)? else { return Ok(None) };
        let mut attributes = Attributes::default();
        let bytes = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Symlink => {
                attributes.symlink = true;
                fs::readlinkat(&folder, file_name, Vec::new()).map_err(|error| failed(error.into()))?.into_bytes()
            }
            FileType::RegularFile => {
                let file = folder.open_file(file_name).map_err(failed)?;
                stat = fs::fstat(&file).map_err(|error| failed(error.into()))?;
                if stat.st_nlink > 1 {
                    fail!(
                        Denied,
                        "{name} has {} hard links, and replacing it would part it from the others. Change it in place with bash if that is meant",
                        stat.st_nlink
                    );
                }
                // Root may write anything, but a file without a write bit was marked so on purpose.
                if stat.st_mode & 0o222 == 0
                    || fs::accessat(&folder, file_name, Access::WRITE_OK, AtFlags::empty()).is_err()
                {
                    fail!(
                        Denied,
                        "{name} is not writable (mode {:o}). If changing it is meant, run chmod u+w with bash first",
                        stat.st_mode & 0o7777
                    );
                }
                attributes.mode = Some(stat.st_mode & 0o7777);
                attributes.owner = Some((stat.st_uid, stat.st_gid));
                attributes.extended = os::extended_attributes(&file).map_err(failed)?;
                read_limited(&file, stat.st_size.unsigned_abs(), name)?
            }
            FileType::Directory => {
                fail!(NotAFile, "{name} is a folder, not a file. To remove or move a folder, use bash")
            }
            _ => fail!(NotAFile, "{name} is a FIFO, socket or device, not a file"),
        };
        Ok(Some(Arc::new(Self { hash: Hash::of(&bytes), bytes, attributes, stamp: Some(Stamp::of(&stat)) })))
    }

    /// Writes this entry, whole and synced, under a new `name`.
    pub fn write(&self, folder: &Folder, name: &OsStr, new_file_mode: u32) -> io::Result<()> {
        if let Some(target) = self.link_target() {
            fault::step()?;
            return Ok(fs::symlinkat(target, folder, name)?);
        }
        let Attributes { mode, owner, extended, .. } = &self.attributes;
        // Private until it has its own mode, in case that is stricter than the default.
        let mut file = folder.create(name, if mode.is_some() { 0o600 } else { new_file_mode })?;
        fault::step()?;
        file.write_all(&self.bytes)?;
        if let Some((user, group)) = *owner {
            let now = fs::fstat(&file)?;
            if (now.st_uid, now.st_gid) != (user, group) {
                let refused = |_| {
                    io::Error::new(
                        io::ErrorKind::PermissionDenied,
                        "it belongs to another user or group, which a replacement could not keep",
                    )
                };
                fs::fchown(&file, Some(Uid::from_raw(user)), Some(Gid::from_raw(group))).map_err(refused)?;
            }
            let inherited = os::extended_attributes(&file)?;
            for (name, _) in inherited
                .iter()
                .filter(|(name, _)| !os::is_system_attribute(name) && extended.iter().all(|(kept, _)| kept != name))
            {
                os::set_extended_attribute(&file, name, None)?;
            }
            for (name, value) in extended.iter().filter(|attribute| !inherited.contains(attribute)) {
                os::set_extended_attribute(&file, name, Some(value))?;
            }
        }
        // Last, because a change of owner clears the set-id bits.
        mode.map_or(Ok(()), |mode| fs::fchmod(&file, Mode::from_raw_mode(mode)))?;
        file.sync_all()
    }
}
