//! Applies edits that `refactor` has worked out to several files, as one change.
//!
//! The files were not locked while the edits were computed. So each is first checked to still hold
//! the text that its edits were made for.

use super::{moves::Move, receipt, revision::Revision};
use crate::{
    base::{
        blocking::blocking,
        error::{Code, Result, fail},
        text,
    },
    commands::{notes::Notes, scope::Scope},
    edit_text::edited::Splicer,
    refactor::{FileEdits, listing},
    search,
    transaction::Transaction,
    workspace::{FileState, Files, paths::Last},
};

/// The most files that a summary names. The rest are counted.
const MAX_NAMED_FILES: usize = 20;
/// The most chars that it has for their names.
const MAX_NAME_CHARS: usize = 500;

/// The name and the revision of each file that a call has changed.
pub type Revisions = Vec<(String, Revision)>;

/// Makes both the `planned` move and the `edits`, whose paths are those after it, or neither.
/// Returns the move's line for the receipt, and the edited files.
///
/// The `checkpoint` may be the program's own, and checkpoints do not nest. So if the edits fail,
/// the move is undone by moving back.
pub fn move_and_apply(
    planned: &Move,
    edits: &[FileEdits],
    checkpoint: &Transaction,
    notes: &Notes,
) -> Result<(String, Revisions)> {
    let moved = planned.make(checkpoint, notes)?;
    match apply(edits, checkpoint) {
        Ok(revisions) => Ok((moved, revisions)),
        Err(failure) => {
            planned.reversed().make(checkpoint, notes)?;
            Err(failure)
        }
    }
}

/// Runs `change` in the program's checkpoint if one is open. Otherwise it gets one of its own,
/// which is rolled back if it fails.
pub async fn in_checkpoint<T, F: Future<Output = Result<T>>>(
    scope: &Scope,
    change: impl FnOnce(Transaction) -> F,
) -> Result<T> {
    if scope.transaction.is_checkpoint() {
        return change(scope.transaction.clone()).await;
    }
    let checkpoint = scope.transaction.begin();
    let notes_before = scope.notes.snapshot_changes();
    let mut outcome = change(checkpoint.clone()).await;
    if outcome.is_ok() {
        let checkpoint = checkpoint.clone();
        outcome = blocking(move || checkpoint.commit()).await.and(outcome);
    }
    if outcome.is_err() {
        scope.notes.restore_changes(notes_before);
        blocking(move || checkpoint.roll_back()).await?;
    }
    outcome
}

/// Makes all of the `edits`, or none of them. Fails if a file would no longer parse.
pub fn apply(edits: &[FileEdits], transaction: &Transaction) -> Result<Revisions> {
    let mut names = Vec::new();
    let mut paths = Vec::new();
    for file in edits {
        let name = transaction.files.workspace.name(&file.path);
        paths.push(
            transaction
                .files
                .resolve_for_changing(&name, Last::Follow)?,
        );
        names.push(name);
    }
    transaction.change(&paths, |before| {
        let mut after = Vec::new();
        let mut revisions = Vec::new();
        for ((file, name), state) in edits.iter().zip(names).zip(before) {
            let revision = revise(file, &name, state)?;
            let files = &transaction.files;
            let text = &revision.edited.text;
            search::update_tree(&file.path, &file.text, text, &files.deadline);
            if let Some(warning) = receipt::find_breakage(&name, Some(&file.text), text, files) {
                fail!(
                    InvalidArgument,
                    "nothing was changed, because {name} would no longer parse as {}\nChoose \
                     another name",
                    warning.how
                );
            }
            after.push(revision.new_state(state)?);
            revisions.push((name, revision));
        }
        Ok((after, revisions))
    })
}

/// Makes the edits of one file, which now holds `state`.
fn revise(file: &FileEdits, name: &str, state: &FileState) -> Result<Revision> {
    // The usual error suggests passing an encoding, which these calls do not take.
    let mut revision = Revision::of(state, None, name).map_err(|_| {
        Code::NotText.because(format!(
            "nothing was changed, because {name} is not UTF-8. Convert it with iconv, or edit it \
             by itself with its {{encoding}}"
        ))
    })?;
    revision.convert_cr_endings();
    if revision.before != *file.text {
        fail!(
            Conflict,
            "nothing was changed, because {name} was changed by someone else meanwhile. \
             Run it again"
        );
    }
    let mut splicer = Splicer::new(&file.text);
    for (bytes, new) in &file.splices {
        splicer.replace(bytes.clone(), new);
    }
    revision.edited = splicer.finish();
    Ok(revision)
}

/// Counts the changes, as in "3 matches in 2 files: a (2), b (1)". There, `noun` is "match".
pub fn summary(revisions: &Revisions, noun: &str) -> String {
    let total = revisions
        .iter()
        .map(|(_, revision)| revision.edited.changes)
        .sum();
    let per_file: Vec<_> = revisions
        .iter()
        .map(|(name, revision)| format!("{name} ({})", revision.edited.changes))
        .collect();
    let named = listing::fitting(&per_file, MAX_NAME_CHARS).clamp(1, MAX_NAMED_FILES);
    format!(
        "{} in {}: {}",
        text::count(total, noun),
        text::count(revisions.len(), "file"),
        text::some_of(per_file, named)
    )
}

/// Checks that the changed files still parse, and returns the warnings to append to the receipt.
pub fn check_syntax(revisions: &Revisions, files: &Files, notes: &Notes) -> String {
    revisions
        .iter()
        .map(|(name, revision)| revision.check_syntax(name, files, notes))
        .collect()
}
