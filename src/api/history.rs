//! Lists, shows and takes back what requests did, with secrets masked in every answer.
//!
//! These calls block. A sandbox makes them on another thread, and the command line makes them
//! directly, since it needs no worker for them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use crate::{
    base::{
        error::{Failure, Result, fail},
        note::Note,
    },
    history::{self, History, PastRequest, Recovered, Sources, UndoRequest, Undone, diff},
    journal::Direction,
    secrets::{Masking, Secrets},
    workspace::paths::{self, Last},
};

/// Says which requests, and which of their files, a diff, an undo or a redo is about.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection {
    pub(crate) id: Option<String>,
    pub(crate) since: Option<String>,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) force: bool,
}

impl Selection {
    /// Selects the newest request that changed anything. An undo passes over those that are undone.
    pub fn newest() -> Self {
        Self::default()
    }

    /// Selects the request with this ID, or with an ID that starts like this.
    pub fn request(id: impl Into<String>) -> Self {
        Self {
            id: Some(id.into()),
            ..Self::default()
        }
    }

    /// Selects all requests from `when` on, which is an ID, a span (`10m`) or a time (`14:30`).
    pub fn since(when: impl Into<String>) -> Self {
        Self {
            since: Some(when.into()),
            ..Self::default()
        }
    }

    /// Narrows the selection to this file or folder, and any others that are named like this.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Makes an undo or a redo also displace what has changed since. That is kept in the journal.
    pub fn force(mut self) -> Self {
        self.force = true;
        self
    }
}

/// What the command line adds to an undo or a redo.
#[derive(Default)]
pub struct RestoreOptions<'a> {
    /// Whether the result only says what would be done.
    pub dry_run: bool,
    /// A callback that is given the number of finished units of work, and the total number.
    pub progress: Option<&'a dyn Fn(usize, usize)>,
}

/// A diff that is ready to be shown.
pub struct MaskedDiff {
    pub text: String,
    /// Whether a marker stands in for a secret in `text`.
    pub is_masked: bool,
    /// Says what the diff cannot show.
    pub note: Option<Note>,
    /// The requests that it is about, newest first.
    pub requests: Vec<PastRequest>,
}

/// A workspace's history, as someone outside a program sees it.
pub struct MaskedHistory {
    history: History,
    masking: Masking,
    /// What recovery found when this was opened.
    pub recovered: Recovered,
}

impl MaskedHistory {
    /// Deals with any interrupted request first. Unless `may_change`, those are only reported.
    pub fn new(history: History, secrets: Option<Arc<Secrets>>, may_change: bool) -> Self {
        if let Some(secrets) = &secrets {
            secrets.refresh(Instant::now());
        }
        let recovered = history.recover(may_change && !history.workspace.read_only);
        let mut opened = Self {
            history,
            masking: Masking::new(secrets),
            recovered: Recovered::default(),
        };
        opened.recovered = Recovered {
            notes: opened.masked_notes(recovered.notes),
            ..recovered
        };
        opened
    }

    /// Returns the workspace's folder.
    pub fn root(&self) -> &Path {
        &self.history.workspace.root
    }

    /// Lists the requests that changed one of `paths`, or anything if there are none.
    pub fn list(&self, paths: &[PathBuf]) -> Result<Vec<PastRequest>> {
        let mut requests = self.history.list(&self.resolve(paths)?)?;
        self.mask_requests(&mut requests);
        Ok(requests)
    }

    /// Returns what the selected requests did.
    pub fn diff(&self, selection: &Selection) -> Result<MaskedDiff> {
        let learn = |text: &str| self.masking.learn_from_text(text);
        let (diff, mut requests) = self.history.diff(&self.select(selection)?, &learn)?;
        self.mask_requests(&mut requests);
        Ok(self.masked_diff(diff, requests))
    }

    /// Returns the diff that the dry run `planned` would apply.
    pub fn diff_of_plan(&self, planned: &Undone) -> MaskedDiff {
        let sources = Sources::of([&planned.step]);
        let learn = |text: &str| self.masking.learn_from_text(text);
        let workspace = &self.history.workspace;
        let diff = diff::of_changes(&planned.step.paths, &sources, workspace, &learn);
        self.masked_diff(diff, Vec::new())
    }

    /// Carries out an undo or a redo.
    pub fn restore(
        &self,
        direction: Direction,
        selection: &Selection,
        options: RestoreOptions<'_>,
    ) -> Result<Undone> {
        if self.history.workspace.read_only && !options.dry_run {
            fail!(
                Denied,
                "the config sets readOnly, so nothing can be restored"
            );
        }
        if direction == Direction::Redo
            && (selection.since.is_some() || !selection.paths.is_empty())
        {
            fail!(
                InvalidArgument,
                "a redo takes back a whole undo, so it takes only an ID"
            );
        }
        self.expect_clear_target(direction, selection)?;
        let restored = self.history.undo(&UndoRequest {
            direction,
            selection: self.select(selection)?,
            force: selection.force,
            dry_run: options.dry_run,
            progress: options.progress,
        });
        let mask = |text| self.masking.masked(text);
        // A conflict quotes lines of the files, which may hold secrets.
        let mut undone = restored.map_err(|failure| Failure {
            message: mask(failure.message),
            ..failure
        })?;
        self.mask_requests(&mut undone.requests);
        Ok(Undone {
            files: undone.files.into_iter().map(mask).collect(),
            removed: undone.removed.into_iter().map(mask).collect(),
            git: undone.git.into_iter().map(mask).collect(),
            left: undone.left.into_iter().map(mask).collect(),
            notes: self.masked_notes(undone.notes),
            ..undone
        })
    }

    /// Fails if there is no ID, and a change may be meant that the journal does not list. That is
    /// one which has just been recovered, or which an older release is still making.
    fn expect_clear_target(&self, direction: Direction, selection: &Selection) -> Result<()> {
        if selection.id.is_some() {
            return Ok(());
        }
        let verb = direction.verb();
        if self.recovered.has_settled && selection.since.is_none() {
            fail!(
                Conflict,
                "the newest change was interrupted, so {verb} stops there. \
                 For an older request, pass its id from `supernova history`"
            );
        }
        if let Some(id) = self.recovered.running_elsewhere.last() {
            fail!(
                Conflict,
                "cannot {verb} {id}: it is still running. Try again when it has ended"
            );
        }
        Ok(())
    }

    /// Returns the real paths that are meant. Relative ones start at the workspace.
    fn resolve(&self, given: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let resolve = |path: &PathBuf| {
            let spelled = self.root().join(path);
            let real = paths::real(&spelled, Last::Keep, |link| link.read_link().ok());
            self.history
                .workspace
                .expect_inside(real.unwrap_or(spelled))
        };
        given.iter().map(resolve).collect()
    }

    fn select(&self, selection: &Selection) -> Result<history::Selection> {
        Ok(history::Selection {
            id: selection.id.clone(),
            since: selection.since.clone(),
            paths: self.resolve(&selection.paths)?,
            asker: None,
        })
    }

    fn mask_requests(&self, requests: &mut [PastRequest]) {
        for PastRequest { summary, .. } in requests {
            for source in summary.commands.iter_mut().chain([&mut summary.program]) {
                self.masking.learn_from_source(source);
                self.masking.mask(source);
            }
            let names = summary.files.iter_mut().map(|file| &mut file.name);
            for text in names.chain(&mut summary.git).chain(&mut summary.problem) {
                self.masking.mask(text);
            }
        }
    }

    fn masked_notes(&self, mut notes: Vec<Note>) -> Vec<Note> {
        for note in &mut notes {
            self.masking.mask(&mut note.text);
        }
        notes
    }

    fn masked_diff(&self, mut diff: diff::Diff, requests: Vec<PastRequest>) -> MaskedDiff {
        MaskedDiff {
            is_masked: self.masking.mask_diff(&mut diff.text),
            text: diff.text,
            note: self.masked_notes(Vec::from_iter(diff.note)).pop(),
            requests,
        }
    }
}
