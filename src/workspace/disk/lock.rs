//! Excludes other changes to the same files, across threads and processes.
//!
//! A lock on a file is lost when the file is replaced, and a new file has nothing to lock. So a path is
//! locked as one byte of `/`, at an offset taken from its hash. That needs no lock file and one
//! descriptor, holds for overlapping workspaces, and is released by the kernel if the process dies.

use std::{collections::BTreeMap, fs::File, ops::Range, os::unix::ffi::OsStrExt, path::Path, time::Duration};

use super::hash::Hash;
use crate::{
    base::{
        deadline::Deadline,
        error::{Failure, Result},
    },
    os,
};

/// Each folder has a block of this many offsets, one of which stands for each name in it.
const BLOCK: i64 = 1 << 20;
/// The kernel keeps locks in a list, so many files of one folder take its whole block instead.
const MANY: usize = 8;
/// For the same reason, a commit that would still need more locks than this takes one over everything.
const MAX_RANGES: usize = 2048;

pub struct Lock {
    _folder: File,
}

fn number(path: &Path, bits: u32) -> i64 {
    Hash::of(path.as_os_str().as_bytes()).0[..8]
        .iter()
        .fold(0u64, |number, byte| number << 8 | u64::from(*byte))
        .unbounded_shr(64 - bits) as i64
}

pub fn acquire<'p>(paths: impl IntoIterator<Item = &'p Path>, deadline: &Deadline) -> Result<Lock> {
    let mut blocks: BTreeMap<i64, Vec<Range<i64>>> = BTreeMap::new();
    for path in paths {
        let block = number(path.parent().unwrap_or(path), 42) * BLOCK;
        let byte = block + number(path, BLOCK.ilog2());
        blocks.entry(block).or_default().push(byte..byte + 1);
    }
    let mut ranges: Vec<_> = blocks
        .into_iter()
        .flat_map(
            |(block, bytes)| if bytes.len() > MANY { std::iter::once(block..block + BLOCK).collect() } else { bytes },
        )
        .collect();
    if ranges.len() > MAX_RANGES {
        ranges = std::iter::once(0..i64::MAX).collect();
    }
    wait_for(Path::new("/"), &ranges, deadline)
}

/// Locks a `name` that means something within `folder` alone.
pub fn acquire_name(folder: &Path, name: &str, deadline: &Deadline) -> Result<Lock> {
    let byte = number(Path::new(name), 62);
    wait_for(folder, std::slice::from_ref(&(byte..byte + 1)), deadline)
}

fn wait_for(folder: &Path, ranges: &[Range<i64>], deadline: &Deadline) -> Result<Lock> {
    let failed = |error| Failure::io("lock the file", error);
    let folder = File::open(folder).map_err(failed)?;
    let mut patience = 200;
    while !os::try_lock_ranges(&folder, ranges).map_err(failed)? {
        deadline.check().map_err(|failure| failure.and(" while another program was changing the same file"))?;
        // Random, so that two claimants who gave way to each other do not meet again.
        std::thread::sleep(Duration::from_micros(fastrand::u64(..patience)));
        patience = (patience * 2).min(8_000);
    }
    Ok(Lock { _folder: folder })
}
