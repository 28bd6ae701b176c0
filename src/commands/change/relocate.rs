//! `edit({path, remove:true})` and `edit({path, moveTo})`. Either may change what other paths mean, so it runs alone.

use crate::{
    base::error::{Code, Result},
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
