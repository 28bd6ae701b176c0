//! What POSIX lacks for files.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    ops::Range,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::Path,
};

use rustix::{buffer::spare_capacity, fs, io::Errno};

/// Opens a folder to look names up in, without needing the right to list it.
pub const SEARCH_ONLY: fs::OFlags = fs::OFlags::PATH;
/// The kernel's limit, for the list of names and for each value.
const ATTRIBUTE_BYTES: usize = 64 * 1024;

pub fn extended_attributes(file: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut names = match fs::flistxattr_query(file) {
        Ok(0) | Err(Errno::NOTSUP) => return Ok(Vec::new()),
        Ok(_) => Vec::with_capacity(ATTRIBUTE_BYTES),
        Err(error) => return Err(error.into()),
    };
    fs::flistxattr(file, spare_capacity(&mut names))?;
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names
        .map(|name| {
            let mut value = Vec::with_capacity(ATTRIBUTE_BYTES);
            fs::fgetxattr(file, name, spare_capacity(&mut value))?;
            value.shrink_to_fit();
            Ok((name.to_vec(), value))
        })
        .collect()
}

/// Sets an attribute, or removes it when there is no value.
pub fn set_extended_attribute(file: &File, name: &[u8], value: Option<&[u8]>) -> io::Result<()> {
    Ok(match value {
        Some(value) => fs::fsetxattr(file, name, value, fs::XattrFlags::empty()),
        None => fs::fremovexattr(file, name),
    }?)
}

/// Claims `ranges` of a folder for as long as it stays open, unless someone else has claimed any.
///
/// A folder cannot be opened for writing, so it takes shared locks only. Each claimant locks first
/// and then looks for others: of two that race, at least one sees the other and gives way.
pub fn try_lock_ranges(folder: &File, ranges: &[Range<i64>]) -> io::Result<bool> {
    let request = |command, kind: i32, range: &Range<i64>| {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start,
            l_len: range.end - range.start,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and `lock` outlives the call.
        match unsafe { libc::fcntl(folder.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(i32::from(lock.l_type)),
        }
    };
    for range in ranges {
        request(libc::F_OFD_SETLK, libc::F_RDLCK, range)?;
        if request(libc::F_OFD_GETLK, libc::F_WRLCK, range)? != libc::F_UNLCK {
            // A length of zero means the whole file.
            request(libc::F_OFD_SETLK, libc::F_UNLCK, &(0..0))?;
            return Ok(false);
        }
    }
    Ok(true)
}

/// POSIX can only read it by setting it, which another thread would see.
pub fn umask() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    digits.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o022)
}

/// Whether the system gives new files this extended attribute by itself, and may not let it be removed.
pub fn is_system_attribute(name: &[u8]) -> bool {
    name.starts_with(b"security.")
}

/// Renames, and fails if `to` exists. `None` if the file system cannot, as NFS and some FUSE ones.
pub fn rename_exclusively(from: (impl AsFd, &OsStr), to: (impl AsFd, &OsStr)) -> Option<io::Result<()>> {
    match fs::renameat_with(from.0, from.1, to.0, to.1, fs::RenameFlags::NOREPLACE) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => None,
        renamed => Some(renamed.map_err(Into::into)),
    }
}

/// Whether a resolved path stands for an open pipe or socket, as `/dev/stdin` may. It names no real file.
pub fn names_a_descriptor(path: &Path) -> bool {
    path.starts_with("/proc") && path.parent().is_some_and(|parent| parent.ends_with("fd"))
}

pub fn make_fifo(folder: impl AsFd, name: &OsStr, mode: u32) -> io::Result<()> {
    Ok(fs::mknodat(folder, name, fs::FileType::Fifo, fs::Mode::from_raw_mode(mode), 0)?)
}

/// Opens a path in one call, and fails if any part of it is a symlink. The system may not be able to.
pub fn open_without_symlinks(path: &Path, flags: fs::OFlags) -> rustix::io::Result<OwnedFd> {
    fs::openat2(fs::CWD, path, flags, fs::Mode::empty(), fs::ResolveFlags::NO_SYMLINKS)
}
