//! Publishing changes to disk, all or none.
//!
//! The record goes to the journal first. Then every new file is written beside its place, so that a
//! full disk stops the commit before anything has changed, and only then are they renamed into place.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::plan::{Plan, make_folder, place};
use crate::{
    base::error::{Code, Failure, Result},
    workspace::{
        disk::{
            folder::Folder,
            loaded::failed,
            lock::{self, cleanup_deadline},
        },
        files::overlay::Change,
        journal::{format::Purpose, recorder::Recorder, store::OpenRecord},
        root::Workspace,
    },
};

/// Changes that are on disk, with their record still open.
pub struct Published {
    changes: Vec<Change>,
    plan: Plan,
    record: Option<OpenRecord>,
}

/// The caller holds the files' locks, and loaded each `before` under them.
pub fn publish(
    workspace: &Workspace,
    mut changes: Vec<Change>,
    dropped_folders: Vec<PathBuf>,
    purpose: Purpose,
    recorder: &Recorder,
) -> Result<Published> {
    // A moved file is never in neither place.
    changes.sort_by_key(|change| change.after.is_none());
    let plan = Plan::new(&changes, dropped_folders);
    let record = recorder.begin(workspace, &plan, purpose)?;
    let mut published = Published { changes, plan, record };

    let mut placed = 0;
    match published.write_and_place(workspace, &mut placed) {
        Ok(()) => Ok(published),
        Err(failure) => {
            let cleaned = published.plan.remove_temps();
            published.plan.files.truncate(placed);
            published.reverse(workspace, cleaned).map_err(|(uncertain, _)| uncertain.prefixed(&failure))?;
            Err(failure)
        }
    }
}

impl Published {
    fn write_and_place(&self, workspace: &Workspace, placed: &mut usize) -> Result<()> {
        for path in &self.plan.made_folders {
            make_folder(workspace, path).map_err(|error| failed("make the folder", &workspace.name(path), error))?;
        }
        let steps = || self.changes.iter().zip(&self.plan.files).map(|(change, file)| (change, OsStr::new(&file.temp)));
        let cannot_write = |path: &Path, error| failed("write", &workspace.name(path), error);
        for (Change { path, after, .. }, temp) in steps() {
            let Some(after) = after else { continue };
            Folder::of(path)
                .and_then(|(folder, _)| after.write(&folder, temp, workspace.new_modes(path).0))
                .map_err(|error| cannot_write(path, error))?;
        }
        for (Change { path, before, after }, temp) in steps() {
            if !place(path, before, after.is_some().then_some(temp)).map_err(|error| cannot_write(path, error))? {
                return Err(Code::Conflict.because(format!(
                    "{} was changed by someone else just now, so nothing was written. Try again",
                    workspace.name(path)
                )));
            }
            *placed += 1;
        }
        self.plan.sync_folders();
        Ok(())
    }

    pub fn keep(mut self, workspace: &Workspace, recorder: &Recorder) -> Result<Vec<Change>> {
        self.plan.drop_folders();
        match self.record.take().map_or(Ok(()), |record| recorder.close(workspace, record)) {
            Ok(()) => Ok(self.changes),
            Err(error) => Err(Code::Uncertain.because(format!("the files were changed, but the journal could not be told ({error}), so the next start may put them back"))),
        }
    }

    pub fn put_back(self, workspace: &Workspace) -> Result<(), (Failure, Vec<PathBuf>)> {
        // If the wait runs out, the check just before each rename still protects others' changes.
        let _lock = lock::acquire(self.plan.files.iter().map(|file| file.path.as_path()), &cleanup_deadline());
        self.reverse(workspace, true)
    }

    fn reverse(self, workspace: &Workspace, cleaned: bool) -> Result<(), (Failure, Vec<PathBuf>)> {
        let mut leftovers = self.plan.restore(workspace);
        let tidy = self.plan.remove_made_folders() && cleaned;
        let Some(failure) = leftovers.settle(workspace, &self.plan, self.record, tidy) else { return Ok(()) };
        leftovers.changed_by_others.extend(leftovers.failed.into_iter().map(|(path, _)| path));
        Err((failure, leftovers.changed_by_others))
    }
}
