//! `edit({glob, oldText, newText})`: every match in every such file, as one change.

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::{replace::replacement, revision::Revision};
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
        place::Place,
    },
    edit_text::{matching::Replacement, replace::Target},
    search,
    workspace::{FileState, Files, paths::Last},
};

pub const FORM: Form = Form {
    name: "glob",
    trigger: Trigger::Given,
    options: &["glob", "path", "ignored", "oldText", "newText", "word", "all", "encoding", "allowReadArtifacts"],
    parse,
    listing: None,
};

const MAX_NAMED_FILES: usize = 20;

struct Everywhere {
    place: Place,
    replacement: Replacement,
    encoding: Option<&'static Encoding>,
}

fn parse(options: &mut Options) -> Result<Call> {
    if options.view.is_some() {
        return Err(options.invalid("glob cannot be used with a view"));
    }
    let (encoding, allows_markers) = (options.edit_encoding()?, options.flag("allowReadArtifacts")?);
    let place = Place::parse(options)?;
    if !options.flag_or("all", true)? {
        return Err(options.invalid("with glob, every match is replaced. For one match, give the file's path alone"));
    }
    let replacement = replacement(options, true, false)?;
    if !allows_markers && text::find_clip_marker(&replacement.old).is_none() {
        refuse_clipped("edit: newText", &replacement.new)?;
    }
    let target = text::some_of(&place.patterns, 8);
    let edit = Everywhere { place, replacement, encoding };
    Ok(Call::new(target, Task::changing(Access::ChangeAny, move |files, notes| edit.run(files, notes))))
}

fn whole<'t>(text: &'t str, name: &'t str, files: &'t Files) -> Target<'t> {
    Target { text, within: 0..text.len(), name, deadline: &files.deadline }
}

impl Everywhere {
    fn run(&self, files: &Files, notes: &Notes) -> Result<String> {
        let paths = self.candidates(files, notes)?;
        let revisions = files.change(&paths, |before| {
            let (mut after, mut revisions) = (Vec::new(), Vec::new());
            for (path, state) in paths.iter().zip(before) {
                let name = files.workspace.name(path);
                let revision = self.revise(state, &name, files)?;
                after.push(revision.as_ref().map_or_else(|| Ok(state.clone()), |revision| revision.stored(state))?);
                revisions.extend(revision.map(|revision| (name, revision)));
            }
            Ok((after, revisions))
        })?;
        if revisions.is_empty() {
            let (old, globs) = (text::shorten(&self.replacement.old, 80), text::some_of(&self.place.patterns, 8));
            let as_word = if self.replacement.word { " as a whole word" } else { "" };
            fail!(NoMatch, "no file that matches {globs} has {old}{as_word}. Look with read({{grep}})");
        }
        let matches = revisions.iter().map(|(_, revision)| revision.edited.changes).sum();
        let each = revisions.iter().map(|(name, revision)| format!("{name} ({})", revision.edited.changes));
        let mut receipt = format!(
            "{} in {}: {}",
            text::count(matches, "match"),
            text::count(revisions.len(), "file"),
            text::some_of(each, MAX_NAMED_FILES)
        );
        receipt.extend(revisions.iter().map(|(name, revision)| revision.check(name, files, notes)));
        Ok(notes.receipt(receipt))
    }

    fn candidates(&self, files: &Files, notes: &Notes) -> Result<Vec<PathBuf>> {
        // A search only guesses at a legacy encoding, and reads CR endings as LF.
        let needs_exact_text = self.encoding.is_some() || self.replacement.is_exact();
        let has_match = |text: &str| Ok(needs_exact_text || whole(text, "", files).has_match(&self.replacement)?);
        let names = self.place.search(files, notes, |area| search::files_holding(area, has_match))?;
        let mut paths: Vec<_> =
            names.iter().map(|name| files.resolve_for_changing(name, Last::Follow)).collect::<Result<_>>()?;
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// `None` if the file has no match.
    fn revise(&self, state: &FileState, name: &str, files: &Files) -> Result<Option<Revision>> {
        let mut revision = Revision::of(state, self.encoding, name)?;
        if !self.replacement.is_exact() {
            revision.take_cr_as_lf();
        }
        let target = whole(&revision.before, name, files);
        if state.is_none() || !target.has_match(&self.replacement)? {
            return Ok(None);
        }
        revision.edited = target.replace(std::slice::from_ref(&self.replacement))?;
        Ok(Some(revision))
    }
}
