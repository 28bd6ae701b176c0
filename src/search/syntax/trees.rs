//! Keeps the syntax trees that `refs` and `rename` have used last, since parsing is most of their
//! own work and the next such call tends to need the same files.
//!
//! A tree is used only for the very text from which it came, so none can go stale.

use std::{
    collections::VecDeque,
    iter::zip,
    path::{Path, PathBuf},
    ptr,
    sync::{Arc, Mutex, OnceLock},
};

use tree_sitter::{InputEdit, Point, Tree};

use super::{
    declarations::{self, Declaration},
    language::{Language, tree_bytes},
};
use crate::base::{deadline::Deadline, sync::lock, text};

/// The most memory that the kept trees take together, by the estimate of [`tree_bytes`].
const MAX_KEPT_BYTES: usize = 64 << 20;
/// A larger tree is not kept, because it would push too many others out.
const MAX_TREE_BYTES: usize = MAX_KEPT_BYTES / 4;
/// The most trees that are kept. They are searched one by one.
const MAX_KEPT_TREES: usize = 500;

/// The trees that are kept, one for a file, with the most recently used first.
static KEPT: Mutex<VecDeque<Arc<Parsed>>> = Mutex::new(VecDeque::new());

/// A file's text with its syntax tree.
pub struct Parsed {
    path: PathBuf,
    language: &'static Language,
    text: Arc<str>,
    pub tree: Tree,
    declarations: OnceLock<Vec<Declaration>>,
}

impl Parsed {
    /// Does the same as [`Language::parse`] for the `text` of the file `path`, unless its tree is
    /// kept already, and keeps the tree.
    pub fn of(path: &Path, text: &Arc<str>, deadline: &Deadline) -> Option<Arc<Self>> {
        let parsed = match take(path, text) {
            Some(parsed) => parsed,
            None => {
                let language = Language::of(path)?;
                Self::new(
                    path,
                    language,
                    text.clone(),
                    language.parse(text, deadline)?,
                )
            }
        };
        keep(parsed.clone());
        Some(parsed)
    }

    fn new(path: &Path, language: &'static Language, text: Arc<str>, tree: Tree) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            language,
            text,
            tree,
            declarations: OnceLock::new(),
        })
    }

    /// Returns the declarations in the order of the source, or `None` if time runs out.
    pub fn declarations(&self, deadline: &Deadline) -> Option<&[Declaration]> {
        if let Some(known) = self.declarations.get() {
            return Some(known);
        }
        let found = declarations::of_tree(&self.tree, self.language, &self.text, deadline)?;
        Some(self.declarations.get_or_init(|| found))
    }
}

/// Returns the tree of `text`, if it is among those that are kept.
pub fn kept_tree(language: &Language, text: &str) -> Option<Tree> {
    let kept = lock(&KEPT);
    let parsed = kept
        .iter()
        .find(|it| ptr::eq(it.language, language) && *it.text == *text)?;
    Some(parsed.tree.clone())
}

/// Replaces the kept tree of the text `before` of the file `path` with that of `after`, by parsing
/// only the lines that differ. If that cannot be done, `after` is parsed whole when it is needed.
pub fn update_tree(path: &Path, before: &str, after: &str, deadline: &Deadline) {
    let Some(old) = take(path, before) else {
        return;
    };
    // How the parser recovers from an error depends on what it reuses, so trees with errors must
    // come from a whole parse.
    if old.tree.root_node().has_error() || text::newlines(before) != text::newlines(after) {
        return;
    }
    let language = old.language;
    let code = language.blanked(after);
    let mut edited = old.tree.clone();
    mark_changed_lines(&mut edited, &language.blanked(before), &code);
    if let Some(tree) = language.parse_reusing(&code, Some(&edited), deadline)
        && !tree.root_node().has_error()
    {
        keep(Parsed::new(path, language, after.into(), tree));
    }
}

/// Tells the `tree` of the text `before` which lines differ in `after`, which has as many.
fn mark_changed_lines(tree: &mut Tree, before: &str, after: &str) {
    // The lines above have been edited already, so a line starts where it does in `after`.
    let mut start = 0;
    for (row, (old, new)) in zip(before.split('\n'), after.split('\n')).enumerate() {
        if old != new {
            tree.edit(&InputEdit {
                start_byte: start,
                old_end_byte: start + old.len(),
                new_end_byte: start + new.len(),
                start_position: Point::new(row, 0),
                old_end_position: Point::new(row, old.len()),
                new_end_position: Point::new(row, new.len()),
            });
        }
        start += new.len() + 1;
    }
}

/// Removes the kept tree of the file `path`, and returns it if it is that of `text`.
fn take(path: &Path, text: &str) -> Option<Arc<Parsed>> {
    let mut kept = lock(&KEPT);
    let index = kept.iter().position(|it| it.path.as_os_str() == path)?;
    let parsed = kept.remove(index)?;
    // Freeing a tree is slow, and other threads must not wait for that.
    drop(kept);
    (*parsed.text == *text).then_some(parsed)
}

/// Keeps `parsed`, in place of the trees that have gone unused for longest if there is no room.
fn keep(parsed: Arc<Parsed>) {
    if tree_bytes(&parsed.text) > MAX_TREE_BYTES {
        return;
    }
    let mut kept = lock(&KEPT);
    kept.push_front(parsed);
    let mut bytes = 0;
    let fitting = kept.iter().take(MAX_KEPT_TREES).take_while(|it| {
        bytes += tree_bytes(&it.text);
        bytes <= MAX_KEPT_BYTES
    });
    let count = fitting.count();
    let evicted = kept.split_off(count);
    // As in `take`, the lock is released first.
    drop(kept);
    drop(evicted);
}
