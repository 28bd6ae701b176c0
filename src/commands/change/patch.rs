//! A patch over several files, as one change.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use super::edit::Revision;
use crate::{
    base::{
        error::{Result, fail},
        text,
    },
    commands::notes::Notes,
    edit_text::patch::{self, FilePatch},
    workspace::{Files, PathKind, paths::Last},
};

pub fn apply(
    patches: &[FilePatch],
    encoding: Option<&'static Encoding>,
    files: &Files,
    notes: &Notes,
) -> Result<String> {
    let sides = patches.iter().map(|patch| sides(patch, files)).collect::<Result<Vec<_>>>()?;
    let mut paths: Vec<_> = sides.iter().flatten().flatten().cloned().collect();
    paths.sort();
    paths.dedup();
    let revisions = files.change(&paths, |before| {
        let (mut states, mut revisions) = (before.to_vec(), Vec::new());
        let index = |path: &PathBuf| paths.partition_point(|other| other < path);
        for (patch, [old, new]) in patches.iter().zip(&sides) {
            let name = old.iter().chain(new).map(|path| files.workspace.name(path)).next().unwrap_or_default();
            let mut state = old.as_ref().map(|old| states[index(old)].take().ok_or_else(|| files.missing(old))).transpose()?;
            if let Some(taken) = new.as_ref().filter(|new| states[index(new)].is_some()) {
                fail!(Conflict, "the patch makes {}, which exists already", files.workspace.name(taken));
            }
            let mut revision = None;
            if !patch.hunks.is_empty() || old.is_none() {
                let (after, made) = Revision::make(&state, encoding, &name, |text| patch::apply(text, &patch.hunks, &name))?;
                if new.is_none() && !made.edited.text.is_empty() {
                    fail!(NoMatch, "the patch removes {name}, but the file has lines that the patch does not. To remove it anyway, use edit({{path, remove:true}})");
                }
                (state, revision) = (after, Some(made));
            }
            if let Some(new) = new {
                states[index(new)] = state.map(|entry| patch.executable.map_or(entry.clone(), |executable| entry.with_executable(executable, files.workspace.new_file_mode(new))));
            }
            revisions.push(revision);
        }
        Ok((states, revisions))
    })?;

    let receipts = patches.iter().zip(&sides).zip(revisions).map(|((patch, sides), revision)| {
        let names = sides.each_ref().map(|path| path.as_ref().map(|path| files.workspace.name(path)));
        if let [Some(old), new] = &names {
            notes.move_warning(old, new.as_deref());
        }
        match (names, revision) {
            ([Some(old), None], ..) => format!("removed {old}"),
            ([None, Some(new)], Some(revision)) => {
                format!("created {new} ({})", text::count(text::line_count(&revision.edited.text), "line"))
            }
            ([Some(old), Some(new)], revision) => {
                let moved = (old != new).then(|| format!("moved {old} to {new}"));
                let changed =
                    revision.map(|revision| revision.receipt(&new, &text::count(patch.hunks.len(), "hunk"), notes));
                moved
                    .into_iter()
                    .chain(changed)
                    .reduce(|moved, changed| format!("{moved}\n{changed}"))
                    .unwrap_or(format!("{new}: mode changed"))
            }
            _ => String::new(),
        }
    });
    Ok(receipts.collect::<Vec<_>>().join("\n"))
}

/// The real paths before and after.
fn sides(patch: &FilePatch, files: &Files) -> Result<[Option<PathBuf>; 2]> {
    let last = if patch.hunks.is_empty() && patch.old != patch.new { Last::Keep } else { Last::Follow };
    let root = &files.workspace.root;
    let above = root
        .strip_prefix(files.workspace.repository())
        .ok()
        .filter(|above| patch.from_git && !root.join(above).exists());
    let [old_name, new_name] = [&patch.old, &patch.new].map(|name| {
        name.as_deref()
            .map(|name| above.and_then(|above| Path::new(name).strip_prefix(above).ok()?.to_str()).unwrap_or(name))
    });
    let resolve = |name: Option<&str>| name.map(|name| files.resolve_for_changing(name, last)).transpose();
    let (old, new) = (resolve(old_name)?, resolve(new_name)?);
    if let (Some(name), Some(path)) = (old_name, &old)
        && (patch.renames || patch.new.is_none())
        && files.resolve(name, Last::Keep)? != *path
    {
        fail!(
            InvalidArgument,
            "{name} is a symlink, which a patch with hunks cannot remove or move. Use edit({{path, remove:true}}) or moveTo"
        );
    }
    let is_missing = |path: &PathBuf| files.kind(path).is_ok_and(|kind| kind == PathKind::Missing);
    Ok(match (old, new) {
        (Some(old), Some(new)) if old == new && patch.starts_from_nothing() && is_missing(&new) => [None, Some(new)],
        // `diff -u f.orig f` names two files and means one.
        (Some(old), Some(new)) if !patch.renames => {
            let meant = if is_missing(&new) { old } else { new };
            [Some(meant.clone()), Some(meant)]
        }
        (old, new) => [old, new],
    })
}
