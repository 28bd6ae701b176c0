//! Remembers the content that a reader has found in each file, by its hash.
//!
//! The reader is one program, or a whole server. `staleness` uses this record to tell the reader's
//! own changes from someone else's.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Mutex,
};

use rustc_hash::FxHashMap;

use crate::workspace::disk::hash::Hash;

/// The most files that are remembered. At this number, all but the most recently read are
/// forgotten.
const MAX_FILES: usize = 50_000;

/// The files whose content one reader knows.
#[derive(Default)]
pub struct Seen {
    files: FxHashMap<PathBuf, Known>,
    /// How many reads have been recorded.
    reads: u64,
}

/// What one program has read.
#[derive(Default)]
pub struct ProgramReads {
    /// The content that the program found in each file.
    pub seen: Mutex<Seen>,
    /// The files in which the program has chosen, with `replace:true`, to discard someone else's
    /// change. A file stays here until the write is saved.
    pub discarding: Mutex<BTreeSet<PathBuf>>,
}

/// What a reader knows of one file.
struct Known {
    /// The content that was read, or that the reader's own changes have made of it. This is `None`
    /// if the file was read from a checkpoint or a dry run, and was not on disk.
    content: Option<Hash>,
    /// The value of [`Seen::reads`] when the file was last read.
    read_number: u64,
    comments: Comments,
}

/// What a reader has been given of the comments in a JSON file.
#[derive(Clone, Copy, Default)]
pub struct Comments {
    /// Whether a read has parsed the file, and dropped its comments.
    pub were_dropped: bool,
    /// Whether a read has given the file's text.
    pub were_shown: bool,
}

impl Seen {
    /// Records that the reader found `content` at `path`.
    pub fn record_read(&mut self, path: &Path, content: Option<Hash>) {
        self.reads += 1;
        if self.files.len() >= MAX_FILES {
            let oldest_kept = self.reads - MAX_FILES as u64 / 2;
            self.files
                .retain(|_, known| known.read_number >= oldest_kept);
        }
        let known = Known {
            content,
            read_number: self.reads,
            comments: self.comments(path),
        };
        self.files.insert(path.to_owned(), known);
    }

    /// Adds what the latest read of `path` did with its comments to what earlier ones did.
    pub fn record_comments(&mut self, path: &Path, were_dropped: bool) {
        if let Some(known) = self.files.get_mut(path) {
            known.comments.were_dropped |= were_dropped;
            known.comments.were_shown |= !were_dropped;
        }
    }

    /// Returns what the reads of `path` have done with its comments.
    pub fn comments(&self, path: &Path) -> Comments {
        let known = self.files.get(path);
        known.map(|known| known.comments).unwrap_or_default()
    }

    /// Records that the reader itself changed `path` from `before` to `after`.
    ///
    /// If the reader knew the content before, it knows the content after. If its read was stale, it
    /// stays stale, unless the change created the file. That file is forgotten, as is a removed
    /// one.
    pub fn record_change(&mut self, path: &Path, before: Option<Hash>, after: Option<Hash>) {
        let Some(known) = self.files.get_mut(path) else {
            return;
        };
        if after.is_some() && known.content == before {
            known.content = after;
        } else if before.is_none() || after.is_none() {
            self.files.remove(path);
        }
    }

    /// Records that the reader itself wrote all that the file now holds, so that an earlier read is
    /// no longer stale. A file that was never read is not added.
    pub fn record_overwrite(&mut self, path: &Path, content: Option<Hash>) {
        if let Some(known) = self.files.get_mut(path) {
            known.content = content;
        }
    }

    /// Returns the content that the reader believes `path` to have, or `None` if it has not read
    /// the file. `Some(None)` means that the file was not on disk when it was read.
    pub fn content(&self, path: &Path) -> Option<Option<Hash>> {
        self.files.get(path).map(|known| known.content)
    }
}
