//! Asks a language server which errors a rename would cause, before any file is changed.
//!
//! In some languages a value fits a type by its shape alone. Renaming a member can then break code
//! in which no occurrence leads to the target, and only the type checker can tell.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    diagnostics::{Problem, read_texts},
    file_edits::FileEdits,
    module_paths::module_name,
    resolution::Resolution,
    verdict::Verdict,
};
use crate::{
    base::{blocking::blocking, error::Result, note::Note},
    downstream::language::{LanguageServers, Session},
    search::{self, Area, Globs, Language, word_offsets},
    transaction::Transaction,
    workspace::Files,
};

/// The most files that are checked although they do not hold the name.
const MAX_OTHER_FILES: usize = 100;

/// Files with their texts.
type Texts = Vec<(PathBuf, Arc<str>)>;

/// Tries out edits on a server's own copy of the files.
pub struct TypeCheck {
    session: Session,
    /// The files that are checked, as they are now.
    texts: Texts,
    /// The errors that each file has now. A file is looked at only if an edit shows errors in it,
    /// or if it had some in an earlier check.
    old_errors: BTreeMap<PathBuf, Vec<Problem>>,
}

impl TypeCheck {
    /// Prepares to check the renaming of the target of `resolution`. Returns `None` if there is no
    /// server, or if no shape can depend on the target's name.
    pub async fn open(
        resolution: &Resolution,
        servers: &LanguageServers,
        transaction: &Transaction,
    ) -> Result<Option<Self>> {
        let target = &resolution.target;
        let may_fit_by_shape = target.is_member() && !target.rules().structural.is_empty();
        if !may_fit_by_shape || resolution.no_server().is_some() {
            return Ok(None);
        }
        let family = target.language.family;
        let resolution = resolution.clone();
        let files = transaction.files.clone();
        let reading = blocking(move || texts_to_check(&resolution, &files));
        let Ok(session) = servers.session(family, transaction).await? else {
            return Ok(None);
        };
        let mut check = Self {
            session,
            texts: reading.await?,
            old_errors: BTreeMap::new(),
        };
        // A server remembers only its work on the latest texts. So it answers this at little cost
        // now, whereas after a draft it would have to check those files all over again.
        let likely = check.session.files_with_errors().clone();
        check.learn_old_errors(&likely).await?;
        Ok(Some(check))
    }

    /// Returns the errors that `edits` would add, which must not move any line.
    pub async fn new_errors(&mut self, edits: &[FileEdits]) -> Result<Vec<Problem>> {
        let mut drafts = self.texts.clone();
        for (path, text) in &mut drafts {
            if let Some(file) = edits.iter().find(|file| file.path == *path) {
                *text = file.edited().into();
                self.session.show_draft(path, text);
            }
        }
        let mut errors = errors_in(&drafts, &mut self.session).await?;
        let paths = errors.iter().map(|error| error.path.clone()).collect();
        self.learn_old_errors(&paths).await?;
        Problem::remove_known(
            &mut errors,
            self.old_errors.values().flatten(),
            |one, other| one.line == other.line,
        );
        Ok(errors)
    }

    /// Finds out which errors those of the checked files that are among `paths` have now.
    async fn learn_old_errors(&mut self, paths: &BTreeSet<PathBuf>) -> Result<()> {
        let mut unknown = self.texts.clone();
        unknown.retain(|(path, _)| paths.contains(path) && !self.old_errors.contains_key(path));
        if unknown.is_empty() {
            return Ok(());
        }
        for (path, text) in &self.texts {
            self.session.show(path, text);
        }
        let errors = errors_in(&unknown, &mut self.session).await?;
        let files_with_errors = self.session.files_with_errors();
        for (path, _) in unknown {
            files_with_errors.remove(&path);
            self.old_errors.insert(path, Vec::new());
        }
        for error in errors {
            files_with_errors.insert(error.path.clone());
            let of_file = self.old_errors.entry(error.path.clone()).or_default();
            of_file.push(error);
        }
        Ok(())
    }

    /// Ends the check, and returns the server's notes for the report.
    pub fn close(self) -> Vec<Note> {
        self.session.notes
    }
}

async fn errors_in(texts: &Texts, session: &mut Session) -> Result<Vec<Problem>> {
    let mut errors = Vec::new();
    for ((path, _), found) in texts.iter().zip(session.diagnostics(texts).await?) {
        let problems = found.into_iter().map(|it| Problem::new(path.clone(), it));
        errors.extend(problems.filter(Problem::is_error));
    }
    Ok(errors)
}

/// Returns the files that hold the name in code. A file can also pass the target's type on without
/// using the member, so some that name the type or its module are added.
fn texts_to_check(resolution: &Resolution, files: &Files) -> Result<Texts> {
    let family = resolution.target.language.family;
    let mut texts = BTreeMap::new();
    let mut types = BTreeSet::new();
    let mut modules = BTreeSet::new();
    for occurrence in resolution.occurrences() {
        let source = occurrence.source;
        if occurrence.verdict != Verdict::Prose && source.is_served_by(family) {
            texts.insert(source.path.clone(), source.text.clone());
        }
        if occurrence.verdict == Verdict::Means
            && let Some(holder) = &occurrence.mention.holder
        {
            types.insert(holder.name.as_str());
            modules.insert(module_name(&source.path));
        }
    }
    let mut words = resolution.occurrences.with_descendants(types);
    words.extend(modules);

    let is_served =
        |path: &Path| Language::of(path).is_some_and(|it| it.family == family && !it.id.is_empty());
    let is_wanted = |path: &Path, text: &str| {
        let has_word = |word: &&str| !word_offsets(word, text).is_empty();
        Ok(is_served(path) && !texts.contains_key(path) && words.iter().any(has_word))
    };
    let globs = Globs::new(&[])?;
    let area = Area::new(files, &[".".into()], &globs, false)?;
    let mut others = Vec::new();
    for name in search::files_containing(&area, search::is_code, is_wanted)? {
        others.push(files.resolve_for_reading(&name)?);
    }
    others.sort();
    others.truncate(MAX_OTHER_FILES);
    texts.extend(read_texts(others, files)?);
    Ok(texts.into_iter().collect())
}
