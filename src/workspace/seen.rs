//! What a reader knows of files, to tell its own changes from someone else's.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{entry::Hash, overlay::Change};

const MAX_FILES: usize = 50_000;

#[derive(Default)]
pub struct Seen {
    files: HashMap<PathBuf, Known>,
    reads: u64,
}

struct Known {
    /// The content that was read, or that the reader's own changes have made of it.
    content: Hash,
    order: u64,
}

impl Seen {
    pub fn read(&mut self, path: &Path, content: Hash) {
        self.reads += 1;
        if self.files.len() >= MAX_FILES {
            let oldest_kept = self.reads - MAX_FILES as u64 / 2;
            self.files.retain(|_, known| known.order >= oldest_kept);
        }
        self.files.insert(path.to_owned(), Known { content, order: self.reads });
    }

    /// The reader made `change`. That teaches it nothing if the file was already not as it had read.
    pub fn changed(&mut self, change: &Change) {
        match (self.files.get_mut(&change.path), &change.before, &change.after) {
            (Some(known), Some(before), Some(after)) if known.content == before.hash => known.content = after.hash,
            (Some(_), None, _) | (Some(_), _, None) => _ = self.files.remove(&change.path),
            _ => {}
        }
    }

    /// The reader itself wrote all that the file now holds.
    pub fn overwrote(&mut self, path: &Path, content: Hash) {
        self.files.entry(path.to_owned()).and_modify(|known| known.content = content);
    }

    pub fn content(&self, path: &Path) -> Option<Hash> {
        self.files.get(path).map(|known| known.content)
    }
}
