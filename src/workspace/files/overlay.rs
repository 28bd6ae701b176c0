//! Changes held in memory: a checkpoint's until it is published, a dry run's for good.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::{
    base::{
        error::{Result, fail},
        sync::lock,
    },
    workspace::disk::{
        loaded::{FileState, LoadedFile},
        transition::Transition,
    },
};

/// What one checkpoint or dry run may hold, counting each file before and after.
const MAX_BYTES: usize = 1 << 30;

#[derive(Clone)]
pub struct Change {
    pub path: PathBuf,
    pub before: FileState,
    pub after: FileState,
}

impl Change {
    pub fn changes_something(&self) -> bool {
        !LoadedFile::same(&self.before, &self.after)
    }

    pub fn transition(&self) -> Transition {
        Transition::new(self.path.clone(), LoadedFile::node_of(&self.before), LoadedFile::node_of(&self.after))
    }

    fn bytes(&self) -> usize {
        self.before.iter().chain(&self.after).map(|entry| entry.bytes.len()).sum()
    }
}

#[derive(Default)]
pub struct Overlay(Mutex<Staged>);

#[derive(Default)]
struct Staged {
    changes: BTreeMap<PathBuf, Change>,
    bytes: usize,
}

impl Overlay {
    pub fn get(&self, path: &Path) -> Option<Change> {
        lock(&self.0).changes.get(path).cloned()
    }

    /// The changes to paths inside `folder`, at any depth, up to `limit` of them that `wanted` accepts.
    pub fn below(&self, folder: &Path, limit: usize, wanted: impl Fn(&Change) -> bool) -> Vec<Change> {
        let staged = lock(&self.0);
        let inside = staged
            .changes
            .range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded))
            .take_while(|(path, _)| path.starts_with(folder));
        inside.map(|(_, change)| change).filter(|change| wanted(change)).take(limit).cloned().collect()
    }

    /// Each path keeps the `before` of its first change.
    pub fn stage(&self, changes: Vec<Change>) -> Result<()> {
        let mut staged = lock(&self.0);
        if staged.bytes + changes.iter().map(Change::bytes).sum::<usize>() > MAX_BYTES {
            fail!(
                TooLarge,
                "a checkpoint or dry run can hold {} MiB of files. Make the change in parts",
                MAX_BYTES >> 20
            );
        }
        for mut change in changes {
            if let Some(earlier) = staged.changes.remove(&change.path) {
                staged.bytes -= earlier.bytes();
                change.before = earlier.before;
            }
            staged.bytes += change.bytes();
            staged.changes.insert(change.path.clone(), change);
        }
        Ok(())
    }

    /// Once its changes are on disk.
    pub fn clear(&self) {
        *lock(&self.0) = Staged::default();
    }

    pub fn changes(&self) -> Vec<Change> {
        self.below(Path::new("/"), usize::MAX, Change::changes_something)
    }
}
