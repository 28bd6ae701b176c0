//! Holds a file or a symlink in memory, in the form in which `write` and `edit` change it.

use std::{
    ffi::OsStr,
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{self, Access, AtFlags},
    io::Errno,
};

use super::{
    folder::{Folder, is_symlink_error},
    node::{self, Content, Node, NodeKind},
};
use crate::base::{
    error::{Code, Failure, Result, fail},
    limits::MAX_FILE_BYTES,
};

/// The permissions to read, to write and to execute, each for the owner, the group and others.
const READ_BITS: u32 = 0o444;
const WRITE_BITS: u32 = 0o222;
const EXECUTE_BITS: u32 = 0o111;

/// What a path holds, which is `None` if it holds nothing.
pub type FileState = Option<Arc<LoadedFile>>;

/// A file or a symlink, with its whole content in memory.
///
/// The exception is a *stand-in* for a file that a dry run moves, and that is too large to load.
/// It has no `bytes`, and is read from where the file still lies on disk.
pub struct LoadedFile {
    /// The content of a file, or the target of a symlink.
    pub bytes: Arc<Vec<u8>>,
    /// The metadata, with the size and the hash of `bytes`.
    pub node: Node,
}

/// Returns the failure for a file of `size` bytes, which is too large to be held in memory.
pub fn too_large(name: &str, size: u64) -> Failure {
    Code::TooLarge.because(format!(
        "{name} is {} MiB, over the limit of {} MiB. \
         Read it in windows with offset and limit; change it with bash",
        size.div_ceil(1 << 20),
        MAX_FILE_BYTES >> 20
    ))
}

/// Reads all of `input`, which is expected to have `size` bytes. `name` is for error messages.
///
/// If `size` is over the limit for files, this fails without reading. It also fails as soon as the
/// input turns out to be over that limit.
pub fn read_limited(input: impl Read, size: u64, name: &str) -> Result<Vec<u8>> {
    if size > MAX_FILE_BYTES as u64 {
        return Err(too_large(name, size));
    }
    // The extra byte lets the read find the end of the input without growing the buffer.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    input
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::io(format!("read {name}"), error))?;
    if bytes.len() > MAX_FILE_BYTES {
        Err(too_large(name, bytes.len() as u64))
    } else {
        Ok(bytes)
    }
}

/// Returns the failure for an operation on a path that had been resolved and checked. `verb` names
/// the operation, such as "read".
pub fn failed(verb: &str, name: &str, error: io::Error) -> Failure {
    if is_symlink_error(&error) {
        Code::OutsideWorkspace.because(format!(
            "cannot {verb} {name}: a symlink was put in its path meanwhile"
        ))
    } else {
        Failure::io(format!("{verb} {name}"), error)
    }
}

impl LoadedFile {
    /// Makes a file that holds `bytes`, and has the kind and the other metadata of `like`.
    pub fn new(bytes: impl Into<Arc<Vec<u8>>>, like: Node) -> Arc<Self> {
        let bytes = bytes.into();
        Arc::new(Self {
            node: like.holding(bytes.clone()),
            bytes,
        })
    }

    /// Returns a stand-in for the file at the real `path`, if that is too large to load.
    pub fn stand_in(path: &Path) -> FileState {
        let node = Node::read(path, |_| false).ok()??;
        let is_too_large = node.kind == NodeKind::File && node.size > MAX_FILE_BYTES as u64;
        is_too_large.then(|| {
            Arc::new(Self {
                bytes: Arc::default(),
                node: Node {
                    content: Content::Moving(path.into()),
                    ..node
                },
            })
        })
    }

    /// Returns where the file lies on disk, if this is a stand-in.
    pub fn origin(&self) -> Option<&Path> {
        match &self.node.content {
            Content::Moving(origin) => Some(origin),
            _ => None,
        }
    }

    /// Returns the state in which `bytes` replace the content of `before`. The mode, the owner and
    /// the extended attributes are kept.
    pub fn replacing(before: &FileState, bytes: Vec<u8>) -> Result<FileState> {
        if bytes.len() > MAX_FILE_BYTES {
            fail!(
                TooLarge,
                "the file would be over the limit of {} MiB. Write it in parts, or use bash",
                MAX_FILE_BYTES >> 20
            );
        }
        let node = Node {
            // The stamp belongs to the old file on disk.
            stamp: None,
            ..Self::node_of(before).unwrap_or_default()
        };
        Ok(Some(Self::new(bytes, node)))
    }

    /// Returns this file with its permissions to execute set or cleared. `mode_if_new` is the mode
    /// to start from if the file has none yet.
    pub fn with_executable(&self, executable: bool, mode_if_new: u32) -> Arc<Self> {
        let mode = self.node.mode.unwrap_or(mode_if_new);
        let mode = if executable {
            // Whoever may read the file may now execute it.
            mode | ((mode & READ_BITS) >> 2)
        } else {
            mode & !EXECUTE_BITS
        };
        Arc::new(Self {
            bytes: self.bytes.clone(),
            node: Node {
                mode: Some(mode),
                ..self.node.clone()
            },
        })
    }

    /// Returns the target if this is a symlink.
    pub fn link_target(&self) -> Option<PathBuf> {
        (self.node.kind == NodeKind::Symlink).then(|| OsStr::from_bytes(&self.bytes).into())
    }

    /// Returns the description of what `state` holds, if it holds anything.
    pub fn node_of(state: &FileState) -> Option<Node> {
        state.as_ref().map(|file| file.node.clone())
    }

    /// Whether two states are equal in kind, content and mode.
    pub fn same(a: &FileState, b: &FileState) -> bool {
        node::same(&Self::node_of(a), &Self::node_of(b))
    }

    /// Loads what the real `path` holds on disk, in order to change it. `name` is for error
    /// messages.
    ///
    /// A change puts a new file in the place of the old one, so this fails for anything that cannot
    /// be replaced faithfully in that way.
    pub fn load(path: &Path, name: &str) -> Result<FileState> {
        let failed = |error| failed("change", name, error);
        let (folder, file_name) = match Folder::of(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failed)?,
        };
        let Some((node, file)) = Node::open_in(&folder, file_name).map_err(failed)? else {
            return Ok(None);
        };
        let file = match (node.kind, &node.content) {
            (NodeKind::Symlink, Content::Memory(target)) => {
                return Ok(Some(Self::new(target.clone(), node)));
            }
            // A file that we may not read is described without being opened.
            (NodeKind::File, _) => file.ok_or_else(|| failed(Errno::ACCESS.into()))?,
            (NodeKind::Folder, _) => {
                fail!(NotAFile, "{name} is a folder, not a file")
            }
            _ => fail!(NotAFile, "{name} is a FIFO, socket or device, not a file"),
        };
        check_replaceable(&node, &folder, file_name, name)?;
        let bytes = read_limited(&file, node.size, name)?;
        Ok(Some(Self::new(bytes, node)))
    }
}

/// Fails if the regular file `file_name` in `folder`, which `node` describes, has other hard links
/// or is not writable.
fn check_replaceable(node: &Node, folder: &Folder, file_name: &OsStr, name: &str) -> Result<()> {
    if let Some(stamp) = &node.stamp
        && stamp.links > 1
    {
        fail!(
            Denied,
            "{name} has {} hard links, and replacing it would part it from the others. \
             Change it in place with bash if that is meant",
            stamp.links
        );
    }
    // Root may write anything, but a file without a write bit was marked so on purpose.
    let mode = node.mode.unwrap_or_default();
    let is_writable = mode & WRITE_BITS != 0
        && fs::accessat(folder, file_name, Access::WRITE_OK, AtFlags::empty()).is_ok();
    if !is_writable {
        fail!(
            Denied,
            "{name} is not writable (mode {mode:o}). \
             If changing it is meant, run chmod u+w with bash first"
        );
    }
    Ok(())
}
