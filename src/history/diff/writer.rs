//! This file lays out each file's entry in a diff, with its names and modes as git writes them.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{binary, hunks};
use crate::{
    changes::PathChange,
    git::{Repository, config, objects},
    workspace::{
        Workspace,
        disk::node::{Node, NodeKind},
    },
};

/// The only three modes that git gives a file.
const SYMLINK_MODE: &str = "120000";
const EXECUTABLE_MODE: &str = "100755";
const REGULAR_MODE: &str = "100644";

/// A file as it is on one side of a diff.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// The mode as git writes it.
    mode: &'static str,
    bytes: &'a [u8],
}

impl<'a> Side<'a> {
    /// Returns the side on which the file is `node`, and holds `bytes`.
    pub fn of(node: &Node, bytes: &'a [u8]) -> Self {
        Self {
            mode: git_mode(node),
            bytes,
        }
    }

    fn is_symlink(&self) -> bool {
        self.mode == SYMLINK_MODE
    }
}

/// Is shown the whole of each text that a diff may quote a few lines of.
pub type OnQuote<'a> = &'a dyn Fn(&str);

/// A diff that is being written.
pub struct Writer<'a> {
    on_quote: OnQuote<'a>,
    /// The folder that names start from. That is the top of the repository if there is one, because
    /// git reads names from there, and silently skips those outside the current folder.
    top: PathBuf,
    /// Whether the repository's object IDs are SHA-256 hashes, and not SHA-1.
    uses_sha256: bool,
    text: String,
}

impl<'a> Writer<'a> {
    /// Starts an empty diff of files in `workspace`.
    pub fn new(workspace: &Workspace, on_quote: OnQuote<'a>) -> Self {
        let repository = Repository::around(&workspace.root);
        Self {
            on_quote,
            uses_sha256: repository
                .as_ref()
                .is_some_and(|repository| config::uses_sha256(&repository.private)),
            top: repository.map_or_else(|| workspace.root.clone(), |repository| repository.top),
            text: String::new(),
        }
    }

    /// Returns the text of the diff.
    pub fn finish(self) -> String {
        self.text
    }

    /// Adds the change to one path. A side is `None` if there is no file on it.
    pub fn add(&mut self, path: &Path, before: Option<Side<'_>>, after: Option<Side<'_>>) {
        match (before, after) {
            (None, None) => {}
            // Git shows a change of kind as a removal and an addition.
            (Some(old), Some(new)) if old.is_symlink() != new.is_symlink() => {
                self.add_file(path, before, None);
                self.add_file(path, None, after);
            }
            // A diff cannot express most changes of mode.
            (Some(old), Some(new)) if old.bytes == new.bytes && old.mode == new.mode => {}
            _ => self.add_file(path, before, after),
        }
    }

    /// Adds the move of a file, which leaves one path in `departure` and reaches another in
    /// `arrival`.
    pub fn add_move(&mut self, departure: &PathChange, arrival: &PathChange) {
        let old_mode = departure.before.as_ref().map(git_mode);
        let new_mode = arrival.after.as_ref().map(git_mode);
        self.add_first_line(&departure.path, &arrival.path);
        self.add_modes(old_mode, new_mode);
        let from = self.name("", &departure.path);
        let to = self.name("", &arrival.path);
        self.text += &format!("similarity index 100%\nrename from {from}\nrename to {to}\n");
    }

    /// Adds a change of nothing but the mode, if it is one that a diff can express.
    pub fn add_mode_change(&mut self, change: &PathChange) {
        let old_mode = change.before.as_ref().map(git_mode);
        let new_mode = change.after.as_ref().map(git_mode);
        if old_mode != new_mode {
            self.add_first_line(&change.path, &change.path);
            self.add_modes(old_mode, new_mode);
        }
    }

    /// Adds one entry, with its header and its body.
    fn add_file(&mut self, path: &Path, before: Option<Side<'_>>, after: Option<Side<'_>>) {
        self.add_first_line(path, path);
        self.add_modes(before.map(|side| side.mode), after.map(|side| side.mode));
        let old = before.map(|side| side.bytes).unwrap_or_default();
        let new = after.map(|side| side.bytes).unwrap_or_default();
        if old == new {
            return;
        }
        if let Some(old_text) = as_text(old)
            && let Some(new_text) = as_text(new)
        {
            let old_label = self.label("a/", path, before);
            let new_label = self.label("b/", path, after);
            self.text += &format!("--- {old_label}\n+++ {new_label}\n");
            (self.on_quote)(old_text);
            (self.on_quote)(new_text);
            hunks::write(old_text, new_text, &mut self.text);
        } else {
            let old_id = self.blob_id(before);
            let new_id = self.blob_id(after);
            self.text += &format!("index {old_id}..{new_id}\n");
            self.text += &binary::patch(old, new);
        }
    }

    fn add_first_line(&mut self, old_path: &Path, new_path: &Path) {
        let old_name = self.name("a/", old_path);
        let new_name = self.name("b/", new_path);
        self.text += &format!("diff --git {old_name} {new_name}\n");
    }

    /// Adds the lines which say that a file is new, is deleted, or has another mode.
    fn add_modes(&mut self, before: Option<&str>, after: Option<&str>) {
        match (before, after) {
            (None, Some(mode)) => self.text += &format!("new file mode {mode}\n"),
            (Some(mode), None) => self.text += &format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => {
                self.text += &format!("old mode {old}\nnew mode {new}\n");
            }
            _ => {}
        }
    }

    /// Returns the name of one side in the `---` or `+++` line.
    fn label(&self, prefix: &str, path: &Path, side: Option<Side<'_>>) -> String {
        if side.is_none() {
            return "/dev/null".into();
        }
        let mut name = self.name(prefix, path);
        // The tab tells where a name with spaces ends.
        if name.contains(' ') {
            name.push('\t');
        }
        name
    }

    /// Returns git's ID for the content of a side, which is all zeros if there is no file.
    fn blob_id(&self, side: Option<Side<'_>>) -> String {
        match side {
            Some(side) => objects::blob_id(side.bytes, self.uses_sha256),
            None => "0".repeat(if self.uses_sha256 { 64 } else { 40 }),
        }
    }

    /// Returns `prefix` and `path` as git writes them, in quotes if they need those.
    fn name(&self, prefix: &str, path: &Path) -> String {
        let relative = path.strip_prefix(&self.top).unwrap_or(path);
        let name = relative.as_os_str().as_bytes();
        let needs_escape = |c: char| c.is_control() || matches!(c, '"' | '\\');
        if let Ok(plain) = str::from_utf8(name)
            && !plain.contains(needs_escape)
            && !plain.ends_with(' ')
        {
            return format!("{prefix}{plain}");
        }
        let mut escaped = String::new();
        for &byte in name {
            if !byte.is_ascii() || needs_escape(char::from(byte)) {
                escaped += &format!("\\{byte:03o}");
            } else {
                escaped.push(char::from(byte));
            }
        }
        format!("\"{prefix}{escaped}\"")
    }
}

fn git_mode(node: &Node) -> &'static str {
    if node.kind == NodeKind::Symlink {
        SYMLINK_MODE
    } else if node.mode.is_some_and(|mode| mode & 0o100 != 0) {
        EXECUTABLE_MODE
    } else {
        REGULAR_MODE
    }
}

/// Returns `bytes` as text, unless they must be shown as binary.
fn as_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    (!text.contains('\0')).then_some(text)
}
