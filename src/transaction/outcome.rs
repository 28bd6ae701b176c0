//! Helps to interpret a tracker's answer, for foreground commands and jobs alike.
//!
//! This is where a refusal gets its advice, where a refused command is made ready for a roll-back,
//! and where the answer is rebuilt from the journal if the tracker gave none.

use std::{ffi::OsString, io, path::PathBuf};

use crate::{
    base::{
        error::{Code, Failure, reason_of},
        note::{Note, NoteKind},
        text,
    },
    changes::{NetEffect, Step},
    history::{History, listing},
    journal::{About, PendingCheckpoint, StepFile, clock},
    tracking::{self, TrackRequest, Tracked},
    workspace::Workspace,
};

/// The end of the message for a change that is refused because the journal cannot be written.
pub const NO_JOURNAL_CURE: &str = ", so the change could not be undone and was not made. Free some \
    disk, or set XDG_STATE_HOME to a folder that can be written. With --track off, supernova runs \
    without a journal";

/// How many programs a note about unseen changes names.
const MAX_NAMED_PROGRAMS: usize = 3;
/// How many files, and how many changes to git, the note about a roll-back names.
const MAX_NAMED: usize = 10;

/// Adds to the refusal of a command's change what the caller can do about it.
pub fn with_advice(refusal: Failure) -> Failure {
    const IRREVERSIBLE: &str = "if losing it for good is meant, pass {irreversible:true}";
    match refusal.code {
        Code::TooLarge => refusal.and(format!(
            ", so that change was refused. Raise maxJournalMb, or {IRREVERSIBLE}"
        )),
        Code::Denied => refusal.and(format!(
            ", and that change was refused. Make it readable, or {IRREVERSIBLE}"
        )),
        Code::Io => refusal
            .and(NO_JOURNAL_CURE)
            .and(", and {irreversible:true} lets one command do so"),
        Code::CommandFailed => refusal.prefixed("the command was put back"),
        _ => refusal,
    }
}

/// Moves the `step` of a command that must be put back out of its record, and into the checkpoint
/// that `start` begins there.
pub fn move_to_new_checkpoint(
    request: &TrackRequest,
    step: &mut Step,
    history: &History,
    start: impl FnOnce() -> io::Result<PendingCheckpoint>,
) -> io::Result<PendingCheckpoint> {
    let original = request.step_file()?.refreshed()?;
    let original = original.ok_or(io::ErrorKind::NotFound)?;
    let pending = start()?;
    // The checkpoint becomes a record of its own, whose entry in history must name the command.
    for (began, command) in pending.request().commands() {
        if began == request.began {
            pending.folder.add_command(began, &command);
        }
    }
    let moved = history
        .copy_step(step, &pending.folder)
        .and_then(|()| original.remove());
    if let Err(error) = moved {
        // The first error is the one to report.
        drop(pending.discard());
        return Err(error);
    }
    Ok(pending)
}

/// Returns a note on each part of the `workspace` that the tracker could not cover.
pub fn notes_on_gaps(tracked: &Tracked, workspace: &Workspace) -> Vec<Note> {
    let names = |paths: &[OsString]| {
        let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
        workspace.names(&paths)
    };
    let mut notes = Vec::new();
    if !tracked.unreadable.is_empty() {
        notes.push(format!(
            "{} could not be read, so changes in it are not tracked",
            names(&tracked.unreadable)
        ));
    }
    if !tracked.left_out.is_empty() {
        notes.push(format!(
            "{} is too large for a scan, so changes to it cannot be undone",
            names(&tracked.left_out)
        ));
    }
    if tracked.has_too_deep_refusal {
        notes.push(
            "a change was refused with \"File name too long\", since a path of about 4,000 bytes \
             or more cannot be tracked. To make it all the same, pass {irreversible:true}"
                .into(),
        );
    }
    if !tracked.unseen.is_empty() {
        let programs = tracked
            .unseen
            .iter()
            .map(|program| text::printable(program));
        notes.push(format!(
            "changes by {} could not be seen, and cannot be put back. --track scan would see them",
            text::some_of(programs, MAX_NAMED_PROGRAMS)
        ));
    }
    notes.into_iter().map(Note::info).collect()
}

/// Returns the tracker's `answer`. If it gave none, because it was killed or too slow, the answer
/// is worked out from what it wrote to the journal. The error says why that failed too.
pub fn answer_or_recover(
    answer: Option<Tracked>,
    request: &TrackRequest,
) -> Result<Tracked, String> {
    match answer {
        Some(tracked) => Ok(tracked),
        None => read_from_journal(request)
            .map_err(|error| format!("what a command changed is not known: {}", reason_of(&error))),
    }
}

/// Finishes the step of a command that has just ended, if the tracker did not, and reads it.
fn read_from_journal(request: &TrackRequest) -> io::Result<Tracked> {
    if let Some(file) = find_step_file(request)?
        && !file.is_done()
    {
        tracking::finish_command(&request.journal, file, Some(clock::now()))?;
    }
    let mut tracked = Tracked::nothing(request);
    // Finishing a step renames its file, or removes it if the command changed nothing.
    if let Some(file) = find_step_file(request)? {
        tracked.step = file.read_whole(&request.journal.root)?;
    }
    Ok(tracked)
}

/// Finds the command's step under the name that it has now. Without a journal, there is none.
fn find_step_file(request: &TrackRequest) -> io::Result<Option<StepFile>> {
    match request.step_file() {
        Ok(file) => file.refreshed(),
        Err(_) => Ok(None),
    }
}

/// Returns a note that names what a roll-back `restored`, or `None` if that is nothing.
/// `redo_id` is the ID by which the changes can be brought back, and `about` says who would ask.
pub fn describe_roll_back(
    restored: &Step,
    redo_id: Option<String>,
    about: &About,
    workspace: &Workspace,
) -> Option<Note> {
    let names = listing::folded_names(workspace, &restored.paths);
    let printable_names = names.iter().map(|name| text::printable(name));
    let mut parts = vec![text::some_of(printable_names, MAX_NAMED)];
    let git = listing::git_changes(workspace, &NetEffect::of([restored]));
    if !git.is_empty() {
        parts.push(format!("git: {}", text::some_of(&git, MAX_NAMED)));
    }
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() {
        return None;
    }

    let mut line = parts.join("; ");
    if let Some(id) = redo_id {
        // A server's client can call `redo` in its next program. Anyone else has a shell.
        line += &match about.server {
            Some(_) => format!(" (redo(\"{id}\") brings the changes back)"),
            None => format!(" (`supernova redo {id}` brings the changes back)"),
        };
    }
    Some(Note::new(NoteKind::RollBack, line))
}
