//! The many ways to call `edit`.

use super::edit::{Edit, TextChange};
use crate::{
    base::{
        error::{Result, fail},
        value::Value,
    },
    commands::args::{Bytes, Options, refuse_clipped},
    edit_text::{patch, replace::Replacement, view::View},
};

const OPTIONS: [&str; 11] = [
    "path",
    "oldText",
    "newText",
    "all",
    "word",
    "edits",
    "patch",
    "remove",
    "moveTo",
    "encoding",
    "allowReadArtifacts",
];

impl Edit {
    pub fn parse(mut args: Vec<Value>) -> Result<Self> {
        let view = args.first_mut().map(take_view).transpose()?.flatten();
        let positional: &[_] = match (args.get(1), args.get(2)) {
            (Some(Value::List(_)), _) => &["path", "edits"],
            (Some(Value::Text(_)), None | Some(Value::Record(_))) if view.is_some() => &["path", "newText"],
            _ => &["path", "oldText", "newText"],
        };
        let positional = if matches!(args.get(1), Some(Value::Record(_))) { &positional[..1] } else { positional };
        let mut options = Options::new("edit", args, positional)?;
        options.only(&OPTIONS)?;
        let removes = options.flag("remove")?;
        if view.is_some() && (removes || options.has("moveTo") || options.has("patch")) {
            return Err(options.invalid("remove, moveTo and patch take a path, not a view"));
        }
        if removes {
            options.only_with("remove", &["path"])?;
            return Ok(Self::Remove { path: options.required_text("path")? });
        }
        if options.has("moveTo") {
            options.only_with("moveTo", &["path", "moveTo"])?;
            return Ok(Self::Move { path: options.required_text("path")?, to: options.required_text("moveTo")? });
        }
        let Bytes::Text(encoding) = options.encoding()? else {
            return Err(options.invalid("base64 is for read and write: edit changes text"));
        };
        let allows_markers = options.flag("allowReadArtifacts")?;
        let guard = |name: &str, new: &str| if allows_markers { Ok(()) } else { refuse_clipped(name, new) };
        if options.has("patch") {
            options.only_with("patch", &["path", "patch"])?;
            let patch = options.required_text("patch")?;
            patch.lines().filter(|line| line.starts_with('+')).try_for_each(|added| guard("edit: patch", added))?;
            return Ok(Self::Patch { files: name_files(patch::parse(&patch)?, options.text("path")?)?, encoding });
        }
        let path = options.required_text("path")?;
        let change = if view.is_some() && !options.has("oldText") && !options.has("edits") {
            options.only_with("a view and its new text", &["newText"])?;
            TextChange::Lines(options.required_text("newText")?)
        } else {
            TextChange::Replace(replacements(options)?)
        };
        match &change {
            TextChange::Lines(new) => guard("edit: the new text", new),
            TextChange::Replace(all) => all
                .iter()
                .filter(|one| crate::base::text::find_clip_marker(&one.old).is_none())
                .try_for_each(|one| guard("edit: newText", &one.new)),
        }?;
        Ok(Self::Text { path, view, change, encoding })
    }
}

/// If `first` is a view, takes it and leaves its path.
fn take_view(first: &mut Value) -> Result<Option<View>> {
    if first.get("status").is_none() && ["path", "line", "text"].iter().all(|field| first.get(field).is_some()) {
        fail!(
            InvalidArgument,
            "edit: a search hit is not a view. Use edit(hit.path, oldText, newText), or take a view with read(hit.path, {{offset:hit.line, limit:1, resolve:true}})"
        );
    }
    let Some(status) = first.get("status").and_then(Value::as_text) else { return Ok(None) };
    let (Some(Value::Text(path)), Some(Value::List(lines)), Some(Value::Text(text))) =
        (first.get("path"), first.get("lines"), first.get("text"))
    else {
        fail!(
            InvalidArgument,
            "edit: this view's status is {status:?}, so it has no lines to change{}",
            if status == "ambiguous" { ". Pass one of its candidates" } else { "" }
        );
    };
    let [Value::Number(start), Value::Number(end)] = lines[..] else {
        fail!(InvalidArgument, "edit: a view's lines must be [first, last]")
    };
    if let Some(option) = OPTIONS.iter().find(|name| **name != "path" && first.get(name).is_some()) {
        fail!(
            InvalidArgument,
            "edit: {option} cannot be a field of the view. Use edit(view, oldText, newText, options)"
        );
    }
    let view = View { lines: (start as usize, end as usize), text: text.clone() };
    *first = path.into();
    Ok(Some(view))
}

fn replacements(mut options: Options) -> Result<Vec<Replacement>> {
    let (all, word) = (options.flag("all")?, options.flag("word")?);
    let one = |options: &mut Options| {
        let old = options.required_text("oldText")?;
        if old.is_empty() {
            return Err(options
                .invalid("oldText is empty. To make a file use write; to add to its end, write with {append:true}"));
        }
        Ok(Replacement {
            old,
            new: options.required_text("newText")?,
            all: options.flag_or("all", all)?,
            word: options.flag_or("word", word)?,
        })
    };
    let edits = match options.take("edits") {
        None => return Ok(vec![one(&mut options)?]),
        Some(Value::List(edits)) if edits.is_empty() => return Err(options.invalid("edits is empty")),
        Some(Value::List(edits)) => edits,
        Some(other) => return Err(options.wrong("edits", "an array of {oldText, newText}", &other)),
    };
    options.only_with("edits", &["path", "edits", "all", "word", "encoding"])?;
    let parse = |(index, edit): (usize, Value)| {
        if !matches!(edit, Value::Record(_)) {
            return Err(options.wrong(&format!("edits[{index}]"), "{oldText, newText}", &edit));
        }
        let mut fields = Options::new("edit", vec![edit], &[])?;
        fields
            .only(&["oldText", "newText", "all", "word"])
            .and_then(|()| one(&mut fields))
            .map_err(|failure| failure.and(format!(" (in edits[{index}])")))
    };
    edits.into_iter().enumerate().map(parse).collect()
}

/// A `path` beats the names in the patch, which may be those of copies.
fn name_files(mut files: Vec<patch::FilePatch>, path: Option<String>) -> Result<Vec<patch::FilePatch>> {
    let is_unnamed = |file: &patch::FilePatch| file.old.is_none() && file.new.is_none();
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
