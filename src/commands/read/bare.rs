//! `read("…")` with nothing else: a file or folder, or else a symbol or a question.

use std::path::Path;

use super::{each::each_path, help, place::Place, symbol, whole};
use crate::{
    base::{error::Result, text, value::Value},
    commands::{
        form::{Form, Trigger},
        notes::Notes,
        options::Bytes,
    },
    workspace::{Files, PathKind, paths::Last},
};

pub const FORM: Form = Form {
    name: "a string alone",
    trigger: Trigger::When(|options| options.is_lone_string),
    options: &["path"],
    parse: |options| each_path(options, read),
    listing: None,
};

fn read(input: &str, files: &Files, notes: &Notes) -> Result<Value> {
    if let Some(page) = help::page(input)? {
        return Ok(page.into());
    }
    let path = files.resolve_for_reading(input)?;
    let is_missing = || files.kind(&path).map(|kind| kind == PathKind::Missing);
    if may_be_query(input) && is_missing()? && files.resolve(input, Last::Keep)? == path {
        let answer = symbol::look_up(input, &Place::everywhere(), files, notes)?;
        return Ok(with_near_paths(answer, &path, files));
    }
    if may_be_member(input) && is_missing()? {
        return Err(files.missing(&path).and(format!("\nFor a symbol, use read({{query:{input:?}}})")));
    }
    whole::read(&path, Bytes::Text(None), files)
}

/// A query that found no one answer may have been a slip for a file's name after all.
fn with_near_paths(mut answer: Value, path: &Path, files: &Files) -> Value {
    if let Value::View(fields) = &mut answer
        && let Some((_, hint)) = fields.iter_mut().find(|(name, _)| name == "hint")
        && let near @ [_, ..] = &files.near_paths(path)[..]
    {
        let near = text::did_you_mean(near);
        *hint = format!("{} Otherwise, {}", near.trim_start(), hint.as_text().unwrap_or_default()).into();
    }
    answer
}

/// Whether a bare string that names no file is a symbol or a question.
fn may_be_query(input: &str) -> bool {
    !input.contains('/')
        && (input.contains(' ') || !input.contains('.'))
        && !["~", "${", "$SUPERNOVA_"].iter().any(|start| input.starts_with(start))
        && !input.trim().is_empty()
}

/// Whether a bare string, which its dot makes a path, may have been meant as `Type.name`.
fn may_be_member(input: &str) -> bool {
    input.split_once('.').is_some_and(|(owner, name)| {
        let is_extension = name.len() <= 4 && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        !owner.is_empty() && !is_extension && owner.chars().chain(name.chars()).all(text::is_name_char)
    })
}
