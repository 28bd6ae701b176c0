//! Journals the commits of one request, so that they can be undone together.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::{
    format::{Header, Purpose},
    store::{MAX_BYTES, OpenRecord, new_request_id},
};
use crate::{
    base::{
        error::{Failure, Result},
        sync::lock,
        text,
    },
    workspace::{commit::plan::Plan, disk::lock::Lock, root::Workspace},
};

pub struct Recorder {
    summary: String,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    id: Option<String>,
    /// Keeps `undo` off a request that may yet change more.
    running: Option<Lock>,
    commits: usize,
    bytes: u64,
    /// Files whose content from before the request is stored already.
    stored: HashSet<PathBuf>,
    not_undoable: Option<String>,
}

impl Recorder {
    pub fn new(program: &str) -> Self {
        Self {
            summary: text::shorten(&text::head(program, 400).split_whitespace().collect::<Vec<_>>().join(" "), 100)
                .into(),
            progress: Mutex::default(),
        }
    }

    pub fn undoing(request: &str) -> Self {
        Self {
            summary: String::new(),
            progress: Mutex::new(Progress { id: Some(request.into()), ..Progress::default() }),
        }
    }

    /// `None` if there is nothing to recover or undo, or if the journal cannot be written: the change then goes
    /// ahead unrecorded.
    pub fn begin(&self, workspace: &Workspace, plan: &Plan, purpose: Purpose) -> Result<Option<OpenRecord>> {
        let may_roll_back = plan.files.len() > 1 || purpose != Purpose::Change;
        // A scratch folder that is not kept is lost in a crash anyway.
        let scratch = workspace.scratch.kept().filter(|_| may_roll_back);
        let recorded_path = |path: &Path| {
            if workspace.is_scratch(path) {
                scratch.map(|_| path.to_owned())
            } else {
                path.strip_prefix(&workspace.root).ok().map(Path::to_owned)
            }
        };
        let (mut header, contents) = {
            let mut progress = lock(&self.progress);
            let id = progress.id.get_or_insert_with(new_request_id).clone();
            Header::new(&id, &self.summary, purpose, plan, recorded_path, |file| {
                may_roll_back || (progress.not_undoable.is_none() && !progress.stored.contains(&file.path))
            })
        };
        header.scratch = scratch.map(Path::to_owned);
        if header.files.is_empty() && purpose != Purpose::Undo {
            return Ok(None);
        }
        let is_atomic = header.is_atomic();
        match workspace.journal.open(header, &contents) {
            Ok(record) => Ok(Some(record)),
            Err(error) if purpose == Purpose::Undo => Err(Failure::io("write to the journal", error)),
            Err(error) => {
                let risk = if is_atomic { "" } else { ", and a crash could have left them half made" };
                self.give_up(workspace, format!("the journal cannot be written ({error}){risk}"));
                Ok(None)
            }
        }
    }

    /// Fails only if the record is still open.
    pub fn close(&self, workspace: &Workspace, record: OpenRecord) -> io::Result<()> {
        let mut progress = lock(&self.progress);
        if progress.not_undoable.is_some() || !record.header.is_history() {
            return record.remove();
        }
        if progress.running.is_none() && record.header.purpose != Purpose::Undo {
            progress.running = workspace.journal.claim(&record.header.request);
        }
        let closed = workspace.journal.close(&record, progress.commits);
        progress.commits += 1;
        progress.bytes += closed.as_ref().unwrap_or(&0);
        progress.stored.extend(record.header.files.iter().map(|file| workspace.root.join(&file.path)));
        let too_large = progress.bytes > MAX_BYTES && record.header.purpose != Purpose::Undo;
        drop(progress);
        match closed {
            Ok(_) if too_large => self.give_up(
                workspace,
                format!("they replace more than the {} MiB that the journal holds", MAX_BYTES >> 20),
            ),
            Ok(_) => {}
            Err(error) => {
                self.give_up(workspace, format!("the journal cannot be written ({error})"));
                record.remove()?;
            }
        }
        Ok(())
    }

    /// Undoing part of a request would be worse than undoing none of it.
    fn give_up(&self, workspace: &Workspace, reason: String) {
        let mut progress = lock(&self.progress);
        if progress.not_undoable.is_none() {
            progress.not_undoable = Some(reason);
            let records = progress.id.as_ref().and_then(|id| workspace.journal.done().remove(id));
            records.into_iter().flatten().for_each(|record| _ = fs::remove_file(record.path));
        }
    }

    pub fn not_undoable(&self) -> Option<String> {
        lock(&self.progress)
            .not_undoable
            .as_ref()
            .map(|reason| format!("note: this request's changes are not undoable: {reason}"))
    }

    pub fn has_recorded(&self) -> bool {
        lock(&self.progress).commits > 0
    }
}
