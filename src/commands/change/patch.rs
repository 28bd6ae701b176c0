//! `edit({patch})`: a diff over any number of files, as one change.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use encoding_rs::Encoding;

use super::revision::Revision;
use crate::{
    base::{
        error::{Result, fail},
        text,
    },
    commands::{
        call::{Access, Call, Task},
        form::{Form, Trigger},
        notes::Notes,
        options::{Options, refuse_clipped},
    },
    edit_text::patch::{self, FilePatch},
    workspace::{FileState, Files, PathKind, paths::Last},
};

pub const FORM: Form = Form {
    name: "patch",
    trigger: Trigger::Given,
    options: &["path", "patch", "encoding", "allowReadArtifacts"],
    parse,
    listing: None,
};

/// One file's part of a patch, with the real paths that its names lead to.
struct Part {
    patch: FilePatch,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

fn parse(options: &mut Options) -> Result<Call> {
    options.refuse_view()?;
    let (encoding, text) = (options.edit_encoding()?, options.required_text("patch")?);
    if !options.flag("allowReadArtifacts")? {
        for added in text.lines().filter(|line| line.starts_with('+')) {
            refuse_clipped("edit: patch", added)?;
        }
    }
    let patches = name_files(patch::parse(&text)?, options.text("path")?)?;
    let target = patches.first().and_then(|first| first.new.clone().or(first.old.clone())).unwrap_or_default();
    Ok(Call::resolving(target, move |files| {
        let parts = patches.into_iter().map(|patch| Part::resolve(patch, files)).collect::<Result<Vec<_>>>()?;
        let access = match &parts[..] {
            [Part { patch, new: Some(path), .. }] if patch.old == patch.new => Access::Change(path.clone()),
            _ => Access::ChangeAny,
        };
        Ok(Task::changing(access, move |files, notes| apply(parts, encoding, files, notes)))
    }))
}

/// A `path` beats the names in the patch, which may be those of copies.
fn name_files(mut files: Vec<FilePatch>, path: Option<String>) -> Result<Vec<FilePatch>> {
    let is_unnamed = |file: &FilePatch| file.old.is_none() && file.new.is_none();
    match (path, &mut files[..]) {
        (Some(path), [file]) => {
            let unnamed = is_unnamed(file);
            file.old = Some(path.clone()).filter(|_| unnamed || file.old.is_some());
            file.new =
                if file.renames { file.new.take() } else { Some(path).filter(|_| unnamed || file.new.is_some()) };
        }
        (Some(_), several) => {
            fail!(InvalidArgument, "edit: the patch changes {} files, so leave out path", several.len())
        }
        (None, all) if all.iter().any(is_unnamed) => fail!(
            InvalidArgument,
            "edit: the patch names no file. Pass path, or start it with \"--- a/path\" and \"+++ b/path\""
        ),
        (None, _) => {}
    }
    Ok(files)
}

fn apply(mut parts: Vec<Part>, encoding: Option<&'static Encoding>, files: &Files, notes: &Notes) -> Result<String> {
    for part in &mut parts {
        part.choose_file(files);
    }
    let paths: BTreeSet<_> = parts.iter().flat_map(|part| part.old.iter().chain(&part.new)).cloned().collect();
    let paths = Vec::from_iter(paths);
    let revisions = files.change(&paths, |before| {
        let mut states: BTreeMap<_, _> = paths.iter().zip(before.iter().cloned()).collect();
        let revisions =
            parts.iter().map(|part| part.apply(&mut states, encoding, files)).collect::<Result<Vec<_>>>()?;
        Ok((states.into_values().collect(), revisions))
    })?;
    let receipts = parts.iter().zip(revisions).map(|(part, revision)| part.receipt(revision, files, notes));
    Ok(notes.receipt(receipts.collect::<Vec<_>>().join("\n")))
}

impl Part {
    fn resolve(patch: FilePatch, files: &Files) -> Result<Self> {
        let last = if patch.hunks.is_empty() && patch.old != patch.new { Last::Keep } else { Last::Follow };
        let [old_name, new_name] =
            [&patch.old, &patch.new].map(|name| name.as_deref().map(|name| from_workspace(name, &patch, files)));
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
        Ok(Self { patch, old, new })
    }

    /// Settles what depends on which files exist, now that the changes before this one have been made.
    fn choose_file(&mut self, files: &Files) {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return };
        let is_missing = files.kind(new).is_ok_and(|kind| kind == PathKind::Missing);
        if old == new && self.patch.starts_from_nothing() && is_missing {
            self.old = None;
        } else if !self.patch.renames {
            // `diff -u f.orig f` names two files and means one.
            let meant = Some(if is_missing { old } else { new }.clone());
            (self.old, self.new) = (meant.clone(), meant);
        }
    }

    fn apply<'p>(
        &'p self,
        states: &mut BTreeMap<&'p PathBuf, FileState>,
        encoding: Option<&'static Encoding>,
        files: &Files,
    ) -> Result<Option<Revision>> {
        let name = self.old.as_ref().or(self.new.as_ref()).map(|path| files.workspace.name(path)).unwrap_or_default();
        let mut state = None;
        if let Some(old) = &self.old {
            state = states.insert(old, None).flatten();
            if state.is_none() {
                return Err(files.missing(old));
            }
        }
        if let Some(new) = &self.new
            && states[new].is_some()
        {
            fail!(Conflict, "the patch makes {}, which exists already", files.workspace.name(new));
        }
        let mut revision = None;
        if !self.patch.hunks.is_empty() || self.old.is_none() {
            let change = |text: &str| patch::apply(text, &self.patch.hunks, &name);
            let (after, made) = Revision::make(&state, encoding, &name, change)?;
            if self.new.is_none() && !made.edited.text.is_empty() {
                fail!(
                    NoMatch,
                    "the patch removes {name}, but the file has lines that the patch does not. To remove it anyway, use edit({{path, remove:true}})"
                );
            }
            (state, revision) = (after, Some(made));
        }
        if let Some(new) = &self.new {
            if let (Some(file), Some(executable)) = (&state, self.patch.executable) {
                state = Some(file.with_executable(executable, files.workspace.new_file_mode(new)));
            }
            states.insert(new, state);
        }
        Ok(revision)
    }

    fn receipt(&self, revision: Option<Revision>, files: &Files, notes: &Notes) -> String {
        let [old, new] = [&self.old, &self.new].map(|path| path.as_ref().map(|path| files.workspace.name(path)));
        let Some(old) = old else {
            let lines = revision.map_or(0, |revision| text::line_count(&revision.edited.text));
            return format!("created {} ({})", new.unwrap_or_default(), text::count(lines, "line"));
        };
        notes.move_warning(&old, new.as_deref());
        let Some(new) = new else { return format!("removed {old}") };
        let hunks = text::count(self.patch.hunks.len(), "hunk");
        match revision.map(|revision| revision.receipt(&new, &hunks, notes)) {
            Some(changed) if old == new => changed,
            Some(changed) => format!("moved {old} to {new}\n{changed}"),
            None if old == new => format!("{new}: mode changed"),
            None => format!("moved {old} to {new}"),
        }
    }
}

/// Git's names start at the top of the repository, of which the workspace may be only a part.
fn from_workspace<'n>(name: &'n str, patch: &FilePatch, files: &Files) -> &'n str {
    let root = &files.workspace.root;
    if patch.from_git
        && let Ok(above) = root.strip_prefix(files.workspace.repository())
        && !root.join(above).exists()
        && let Ok(inside) = Path::new(name).strip_prefix(above)
    {
        return inside.to_str().unwrap_or(name);
    }
    name
}
