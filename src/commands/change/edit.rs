//! `edit`, in every form but a checkpoint.

use encoding_rs::Encoding;

use super::receipt;
use crate::{
    base::{
        error::{Code, Result},
        sync::lock,
        text,
        value::Value,
    },
    commands::notes::Notes,
    edit_text::{
        encoding::Codec,
        patch::FilePatch,
        replace::{self, Edited, Replacement},
        view::View,
    },
    workspace::{FileState, Files, LoadedFile, PathKind, paths::Last},
};

pub enum Edit {
    Text { path: String, view: Option<View>, change: TextChange, encoding: Option<&'static Encoding> },
    Patch { files: Vec<FilePatch>, encoding: Option<&'static Encoding> },
    Remove { path: String },
    Move { path: String, to: String },
}

pub enum TextChange {
    Replace(Vec<Replacement>),
    /// All of the view's lines.
    Lines(String),
}

/// One file's text before and after, for its receipt.
pub struct Revision {
    before: String,
    pub edited: Edited,
}

impl Revision {
    /// Changes the text of `entry`, keeping its encoding.
    pub fn make(
        entry: &FileState,
        encoding: Option<&'static Encoding>,
        name: &str,
        change: impl FnOnce(&str) -> Result<Edited>,
    ) -> Result<(FileState, Self)> {
        let bytes = entry.as_ref().map_or(&[][..], |entry| &entry.bytes);
        let codec = if bytes.is_empty() { Codec::fresh(encoding) } else { Codec::detect(bytes, encoding) };
        let before = if bytes.is_empty() { String::new() } else { codec.decode_reversibly(bytes, name)? };
        let edited = change(&before)?;
        let after = if before.starts_with('\u{feff}') { &edited.text } else { codec.without_second_bom(&edited.text) };
        Ok((LoadedFile::replacing(entry, codec.encode(after)?)?, Self { before, edited }))
    }

    pub fn receipt(&self, name: &str, summary: &str, notes: &Notes) -> String {
        let unchanged = if self.before == self.edited.text { ", unchanged" } else { "" };
        format!(
            "{name}: {summary}{unchanged}{}{}",
            receipt::new_lines(&self.edited),
            receipt::check(name, Some(&self.before), &self.edited.text, notes)
        )
    }
}

impl Edit {
    pub fn target(&self) -> &str {
        match self {
            Self::Text { path, .. } | Self::Remove { path } | Self::Move { path, .. } => path,
            Self::Patch { files, .. } => {
                files.first().and_then(|file| file.new.as_deref().or(file.old.as_deref())).unwrap_or_default()
            }
        }
    }

    /// The path, if this changes one file's content and nothing else.
    pub fn only_file(&self) -> Option<&str> {
        match self {
            Self::Text { path, .. } => Some(path),
            Self::Patch { files, .. } if matches!(&files[..], [file] if file.old == file.new) => Some(self.target()),
            _ => None,
        }
    }

    pub fn run(self, files: &Files, notes: &Notes) -> Result<Value> {
        let receipt = match self {
            Self::Text { path, view, change, encoding } => change_text(&path, view, &change, encoding, files, notes),
            Self::Patch { files: patches, encoding } => super::patch::apply(&patches, encoding, files, notes),
            Self::Remove { path } => remove(&path, files, notes),
            Self::Move { path, to } => rename(&path, &to, files, notes),
        }?;
        notes.receipt(&receipt);
        Ok(receipt.into())
    }
}

fn change_text(
    input: &str,
    view: Option<View>,
    change: &TextChange,
    encoding: Option<&'static Encoding>,
    files: &Files,
    notes: &Notes,
) -> Result<String> {
    let path = files.resolve_for_changing(input, Last::Follow)?;
    let name = files.workspace.name(&path);
    let origin = view.as_ref().and_then(|view| lock(&notes.views).of(&name, view));
    let encoding = encoding.or(origin.as_ref().and_then(|origin| origin.encoding));
    let revision = files.change(std::slice::from_ref(&path), |before| {
        before[0].as_ref().ok_or_else(|| files.missing(&path))?;
        let (after, revision) = Revision::make(&before[0], encoding, &name, |text| {
            let within = view.as_ref().map_or(Ok(0..text.len()), |view| {
                view.locate(text, origin.as_ref().map(|origin| &*origin.text), &name)
            })?;
            match change {
                TextChange::Replace(replacements) => replace::replace(
                    text,
                    within,
                    replacements,
                    &if view.is_some() { format!("this view of {name}") } else { name.clone() },
                ),
                TextChange::Lines(new) => {
                    origin.iter().try_for_each(|origin| origin.expect_same_end(text, &within, &name))?;
                    Ok(replace::replace_lines(text, within, new))
                }
            }
        })?;
        Ok((vec![after], revision))
    })?;
    lock(&notes.views).revise(&name, &revision.before, &revision.edited.text);
    Ok(revision.receipt(&name, &text::count(revision.edited.spans.len(), "match"), notes))
}

fn remove(input: &str, files: &Files, notes: &Notes) -> Result<String> {
    let path = files.resolve_for_changing(input, Last::Keep)?;
    files.change(std::slice::from_ref(&path), |before| {
        before[0].as_ref().map(|_| (vec![None], ())).ok_or_else(|| files.missing(&path))
    })?;
    let name = files.workspace.name(&path);
    notes.move_warning(&name, None);
    Ok(format!("removed {name}"))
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
    Ok(format!("moved {from_name} to {to_name}"))
}
