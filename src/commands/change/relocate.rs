//! `edit({path, remove:true})` and `edit({path, moveTo})`. Either may change what other paths mean, so it runs alone.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        error::{Code, Result, fail},
        text,
    },
    commands::{
        call::{Access, Call, Task},
        form::{Form, Trigger},
        notes::Notes,
        options::Options,
    },
    workspace::{Files, PathKind, paths::Last},
};

pub const REMOVE: Form =
    Form { name: "remove", trigger: Trigger::Switch, options: &["path", "remove"], parse: parse_remove, listing: None };
pub const MOVE: Form =
    Form { name: "moveTo", trigger: Trigger::Given, options: &["path", "moveTo"], parse: parse_move, listing: None };

fn parse_remove(options: &mut Options) -> Result<Call> {
    options.flag("remove")?;
    options.refuse_view()?;
    let path = options.required_text("path")?;
    Ok(Call::new(path.clone(), Task::changing(Access::ChangeAny, move |files, notes| remove(&path, files, notes))))
}

fn parse_move(options: &mut Options) -> Result<Call> {
    options.refuse_view()?;
    let (path, to) = (options.required_text("path")?, options.required_text("moveTo")?);
    Ok(Call::new(path.clone(), Task::changing(Access::ChangeAny, move |files, notes| rename(&path, &to, files, notes))))
}

fn remove(input: &str, files: &Files, notes: &Notes) -> Result<String> {
    if let Some(folder) = as_folder(input, files)? {
        return relocate_folder(&folder, None, files, notes);
    }
    let path = files.resolve_for_changing(input, Last::Keep)?;
    files.change(std::slice::from_ref(&path), |before| match before {
        [None] => Err(files.missing(&path)),
        _ => Ok((vec![None], ())),
    })?;
    let name = files.workspace.name(&path);
    notes.move_warning(&name, None);
    Ok(notes.receipt(format!("removed {name}")))
}

fn rename(input: &str, to: &str, files: &Files, notes: &Notes) -> Result<String> {
    if let Some(folder) = as_folder(input, files)? {
        return relocate_folder(&folder, Some(&new_place(&folder, to, files)?), files, notes);
    }
    let paths = [files.resolve_for_changing(input, Last::Keep)?, files.resolve_for_changing(to, Last::Keep)?];
    let [from_name, to_name] = paths.each_ref().map(|path| files.workspace.name(path));
    if paths[0] == paths[1] && files.kind(&paths[0])? != PathKind::Missing {
        return Err(Code::Conflict.because(format!("{to_name} is the file's own path. Give moveTo its new one")));
    }
    let taken = || {
        Code::Conflict.because(format!(
            "{to_name} exists, and a move never overwrites. Remove it first, or give the full new path of the file"
        ))
    };
    if files.kind(&paths[1])? != PathKind::Missing && files.kind(&paths[0])? != PathKind::Missing {
        return Err(taken());
    }
    files.change(&paths, |before| match before {
        [None, _] => Err(files.missing(&paths[0])),
        [moved, None] => Ok((vec![None, moved.clone()], ())),
        _ => Err(taken()),
    })?;
    notes.move_warning(&from_name, Some(&to_name));
    Ok(notes.receipt(format!("moved {from_name} to {to_name}")))
}

/// The folder that `input` names, if it names one.
fn as_folder(input: &str, files: &Files) -> Result<Option<PathBuf>> {
    let input = if input.ends_with("://") || input == "/" { input } else { input.trim_end_matches('/') };
    let path = files.resolve(input, Last::Keep)?;
    if path == files.workspace.root {
        fail!(Denied, "the workspace itself cannot be removed or moved");
    }
    if !files.is_folder_itself(&path).unwrap_or(false) {
        return Ok(None);
    }
    let folder = files.resolve_for_changing(input, Last::Keep)?;
    refuse_git(&folder, files)?;
    Ok(Some(folder))
}

fn refuse_git(path: &Path, files: &Files) -> Result<()> {
    if path.strip_prefix(&files.workspace.root).is_ok_and(|inside| inside.iter().any(|step| step == ".git")) {
        fail!(Denied, "{} is git's own, and edit does not remove or move it", files.workspace.name(path));
    }
    Ok(())
}

fn new_place(folder: &Path, to: &str, files: &Files) -> Result<PathBuf> {
    let path = files.resolve_for_changing(to.trim_end_matches('/'), Last::Keep)?;
    let (from, to) = (files.workspace.name(folder), files.workspace.name(&path));
    refuse_git(&path, files)?;
    if files.kind(&path)? != PathKind::Missing || path.is_symlink() {
        fail!(
            Conflict,
            "{to} exists, and a move never overwrites. Remove it first, or give the folder's full new path"
        );
    }
    if path.starts_with(folder) {
        fail!(InvalidArgument, "{from} cannot move into itself. Move it to another name first, and from there to {to}");
    }
    Ok(path)
}

fn relocate_folder(folder: &Path, to: Option<&Path>, files: &Files, notes: &Notes) -> Result<String> {
    let (moved, name) = (files.relocate_folder(folder, to)?, |path: &Path| files.workspace.name(path));
    for file in &moved {
        let new_name = to.zip(file.strip_prefix(folder).ok()).map(|(to, inside)| name(&to.join(inside)));
        notes.move_warning(&name(file), new_name.as_deref());
    }
    let count = text::count(moved.len(), "file");
    Ok(notes.receipt(match to {
        Some(to) => format!("moved {}/ to {}/ ({count})", name(folder), name(to)),
        None => format!("removed {}/ ({count})", name(folder)),
    }))
}
