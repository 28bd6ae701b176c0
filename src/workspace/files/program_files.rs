//! One program's view of the files: the disk, under the overlays that it has open.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::{
    overlay::{Change, Overlay},
    seen::Seen,
};
use crate::{
    base::{deadline::Deadline, sync::lock},
    workspace::{disk::loaded::FileState, journal::recorder::Recorder, root::Workspace},
};

/// What one program has read and saved.
#[derive(Default)]
pub struct Ledger {
    pub(super) seen: Mutex<Seen>,
    /// Files in which `replace:true` discards someone else's change, once the write is kept.
    pub(super) discarding: Mutex<BTreeSet<PathBuf>>,
    pub(super) saved: Mutex<BTreeSet<String>>,
}

impl Ledger {
    pub fn saved(&self) -> Vec<String> {
        lock(&self.saved).iter().cloned().collect()
    }
}

#[derive(Clone)]
pub struct Files {
    pub workspace: Arc<Workspace>,
    pub ledger: Arc<Ledger>,
    /// Shared by the programs of a request, which are undone together.
    pub recorder: Arc<Recorder>,
    /// A dry run's overlay, then a checkpoint's. Changes go to the last.
    pub layers: Vec<Arc<Overlay>>,
    pub deadline: Deadline,
}

impl Files {
    pub fn with_layer(&self) -> Self {
        Self { layers: self.layers.iter().cloned().chain([Arc::default()]).collect(), ..self.clone() }
    }

    pub(super) fn under_top_layer(&self) -> (Self, Vec<Change>) {
        let mut below = self.clone();
        let changes = below.layers.pop().map(|top| top.changes()).unwrap_or_default();
        (below, changes)
    }

    /// What an overlay holds at `path`, if any does.
    pub fn staged(&self, path: &Path) -> Option<FileState> {
        self.layers.iter().rev().find_map(|layer| layer.get(path)).map(|change| change.after)
    }
}
