//! `edit(path, oldText, newText)`, several such edits, and `edit(view, text)`.

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::revision::Revision;
use crate::{
    base::{error::Result, sync::lock, text, value::Value},
    commands::{
        call::Call,
        form::{Form, Trigger},
        notes::Notes,
        options::{Options, refuse_clipped},
        view_origins::Origin,
    },
    edit_text::{
        replace::{self, Edited, Replacement},
        view::View,
    },
    workspace::Files,
};

pub const FORM: Form = Form {
    name: "oldText",
    trigger: Trigger::Otherwise,
    options: &["path", "oldText", "newText", "all", "word", "edits", "encoding", "allowReadArtifacts"],
    parse,
    listing: None,
};

struct Edit {
    view: Option<View>,
    change: TextChange,
    encoding: Option<&'static Encoding>,
}

enum TextChange {
    Replace(Vec<Replacement>),
    /// All of the view's lines.
    Lines(String),
}

fn parse(options: &mut Options) -> Result<Call> {
    let (encoding, allows_markers) = (options.edit_encoding()?, options.flag("allowReadArtifacts")?);
    let (path, view) = (options.required_text("path")?, options.view.take());
    let change = if view.is_some() && !options.has("oldText") && !options.has("edits") {
        options.only_with("a view and its new text", &["newText"])?;
        TextChange::Lines(options.required_text("newText")?)
    } else {
        TextChange::Replace(replacements(options)?)
    };
    if !allows_markers {
        change.refuse_clipped()?;
    }
    let edit = Edit { view, change, encoding };
    Ok(Call::changing_file(path, move |path, files, notes| edit.run(path, files, notes)))
}

fn replacements(options: &mut Options) -> Result<Vec<Replacement>> {
    let (all, word) = (options.flag("all")?, options.flag("word")?);
    let one = |options: &mut Options| {
        options.only(&["oldText", "newText", "all", "word"])?;
        let old = options.required_text("oldText")?;
        if old.is_empty() {
            return Err(options
                .invalid("oldText is empty. To make a file use write; to add to its end, write with {append:true}"));
        }
        let new = options.required_text("newText")?;
        Ok(Replacement { old, new, all: options.flag_or("all", all)?, word: options.flag_or("word", word)? })
    };
    let edits = match options.take("edits") {
        None => return Ok(vec![one(options)?]),
        Some(Value::List(edits)) if edits.is_empty() => return Err(options.invalid("edits is empty")),
        Some(Value::List(edits)) => edits,
        Some(other) => return Err(options.wrong("edits", "an array of {oldText, newText}", &other)),
    };
    options.only_with("edits", &["path", "edits", "all", "word", "encoding"])?;
    let mut replacements = Vec::new();
    for (index, edit) in edits.into_iter().enumerate() {
        if !matches!(edit, Value::Record(_)) {
            return Err(options.wrong(&format!("edits[{index}]"), "{oldText, newText}", &edit));
        }
        let replacement = one(&mut Options::new("edit", vec![edit], &[])?);
        replacements.push(replacement.map_err(|failure| failure.and(format!(" (in edits[{index}])")))?);
    }
    Ok(replacements)
}

impl TextChange {
    fn refuse_clipped(&self) -> Result<()> {
        let replacements = match self {
            Self::Lines(new) => return refuse_clipped("edit: the new text", new),
            Self::Replace(replacements) => replacements,
        };
        for Replacement { old, new, .. } in replacements {
            if text::find_clip_marker(old).is_none() {
                refuse_clipped("edit: newText", new)?;
            }
        }
        Ok(())
    }
}

impl Edit {
    fn run(&self, path: PathBuf, files: &Files, notes: &Notes) -> Result<String> {
        let name = files.workspace.name(&path);
        let origin = self.view.as_ref().and_then(|view| lock(&notes.views).of(&name, view));
        let encoding = self.encoding.or(origin.as_ref().and_then(|origin| origin.encoding));
        let revision = files.change(std::slice::from_ref(&path), |before| {
            if before[0].is_none() {
                return Err(files.missing(&path));
            }
            let change = |text: &str| self.applied_to(text, origin.as_ref(), &name);
            let (after, revision) = Revision::make(&before[0], encoding, &name, change)?;
            Ok((vec![after], revision))
        })?;
        lock(&notes.views).revise(&name, &revision.before, &revision.edited.text);
        Ok(notes.receipt(revision.receipt(&name, &text::count(revision.edited.spans.len(), "match"), notes)))
    }

    fn applied_to(&self, text: &str, origin: Option<&Origin>, name: &str) -> Result<Edited> {
        let (within, place) = match &self.view {
            Some(view) => {
                (view.locate(text, origin.map(|origin| &*origin.text), name)?, format!("this view of {name}"))
            }
            None => (0..text.len(), name.to_owned()),
        };
        match &self.change {
            TextChange::Replace(replacements) => replace::replace(text, within, replacements, &place),
            TextChange::Lines(new) => {
                if let Some(origin) = origin {
                    origin.expect_same_end(text, &within, name)?;
                }
                Ok(replace::replace_lines(text, within, new))
            }
        }
    }
}
