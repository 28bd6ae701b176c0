//! Ignore rules as a program sees them, for paths that the walker cannot be asked about: new staged
//! files, and the folder that a search starts from.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder, Glob};

use crate::workspace::{Files, PathKind};

/// The rules from `top` down. Each folder's are read once.
pub struct Rules<'a> {
    files: &'a Files,
    top: &'a Path,
    by_folder: HashMap<PathBuf, Option<Gitignore>>,
}

impl<'a> Rules<'a> {
    pub fn below(top: &'a Path, files: &'a Files) -> Self {
        Self { files, top, by_folder: HashMap::new() }
    }

    pub fn hide_file(&mut self, path: &Path) -> bool {
        self.hiding(path, false).is_some()
    }

    pub fn hide_folder(&mut self, folder: &Path) -> bool {
        self.hiding(folder, true).is_some()
    }

    /// As `dist/*` does. A bare `*` from above, with exceptions after it, does not single this folder out.
    pub fn hide_all_in(&mut self, folder: &Path) -> bool {
        self.hiding(&folder.join("any name"), false)
            .is_some_and(|rule| rule.original().contains('/') || rule.from().and_then(Path::parent) == Some(folder))
    }

    fn hiding(&mut self, path: &Path, is_folder: bool) -> Option<Glob> {
        let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(self.top));
        let nearest = folders.find_map(|folder| {
            let rules = self.by_folder.entry(folder.into()).or_insert_with(|| read(self.files, folder)).as_ref()?;
            rules.matched_path_or_any_parents(path, is_folder).inner().map(|rule| (*rule).clone())
        });
        nearest.filter(|rule| !rule.is_whitelist())
    }
}

/// Later files win, as they do for the walker.
fn read(files: &Files, folder: &Path) -> Option<Gitignore> {
    let mut rules = GitignoreBuilder::new(folder);
    for file in [".git/info/exclude", ".gitignore", ".ignore"].map(|name| folder.join(name)) {
        let is_file = files.kind(&file).is_ok_and(|kind| kind == PathKind::File);
        let bytes = is_file.then(|| files.bytes(&file).ok()).flatten().unwrap_or_default();
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            let _ = rules.add_line(Some(file.clone()), line);
        }
    }
    rules.build().ok()
}
