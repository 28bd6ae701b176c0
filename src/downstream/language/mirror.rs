//! Keeps a language server's view of the files in step with ours.
//!
//! Before each call, we take a snapshot of the files' stamps and compare it with the previous one.
//! The server is then told of the differences. This way, it does not matter whether a program, a
//! command or the user's editor made a change.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use lsp_types::{FileChangeType, Url};
use serde_json::{Value, json};

use super::rpc::Rpc;
use crate::{
    base::error::Result,
    search::{self, Area, Globs, Language},
    workspace::{Files, Stamp},
};

/// For each family, how the names of its project files start. When one of these files changes, the
/// server is restarted, because few servers reload them reliably.
const PROJECT_FILES: [(&str, &[&str]); 5] = [
    (
        "python",
        &["pyproject.toml", "ty.toml", "pyrightconfig.json"],
    ),
    ("typescript", &["tsconfig", "jsconfig", "package.json"]),
    ("rust", &["Cargo.toml", "rust-project.json"]),
    ("go", &["go.mod", "go.work"]),
    (
        "cpp",
        &["compile_commands.json", "compile_flags.txt", ".clangd"],
    ),
];
/// For each family, paths that change when packages are installed or the build is configured. Such
/// a change also restarts the server. The paths are usually ignored by git, so a scan of the
/// workspace does not reach them.
const INSTALLED: [(&str, &[&str]); 3] = [
    ("python", &[".venv/pyvenv.cfg"]),
    ("typescript", &["node_modules", "node_modules/@types"]),
    (
        "cpp",
        &["compile_commands.json", "build/compile_commands.json"],
    ),
];
/// With more changes than this, restarting the server is quicker than telling it of each.
const MAX_CHANGED: usize = 200;

/// A file or folder that has been created, changed or deleted.
pub type Change = (PathBuf, FileChangeType);

/// The state of the files of one family of languages, as one call sees them.
pub struct Snapshot {
    /// The stamp of each source file.
    sources: HashMap<PathBuf, Stamp>,
    /// When the snapshot was begun, in microseconds since the Unix epoch.
    taken_micros: i64,
    /// The stamps of the [`PROJECT_FILES`] and of the [`INSTALLED`] paths.
    project: HashMap<PathBuf, Stamp>,
    /// The text of each source file that is staged in an overlay. A removed file is empty.
    staged: HashMap<PathBuf, Arc<str>>,
}

/// What one server has been told about the files.
#[derive(Default)]
pub struct Mirror {
    /// How many files stay open from one call to the next.
    kept_open: usize,
    /// The snapshot of the previous call, or `None` for a server that has just started.
    last: Option<Snapshot>,
    /// The files whose text the server takes from us and not from the disk.
    open: HashMap<PathBuf, OpenFile>,
    /// The latest version number. All files share it, so a higher version was sent more recently.
    version: i32,
    /// The files that had errors when a rename last checked them. This may be out of date, so it
    /// decides only the order of questions.
    pub files_with_errors: BTreeSet<PathBuf>,
}

/// The text that the server has for a file, and the version under which it was sent.
struct OpenFile {
    text: Arc<str>,
    version: i32,
}

/// Whether `path` is a source file that the server for `family` can read.
pub fn is_source_file(family: &str, path: &Path) -> bool {
    Language::of(path).is_some_and(|language| language.family == family && !language.id.is_empty())
}

/// Returns the list that `table` has for `family`, or an empty one.
fn listed_for<'t>(family: &str, table: &[(&str, &'t [&'t str])]) -> &'t [&'t str] {
    table
        .iter()
        .find(|(name, _)| *name == family)
        .map_or(&[], |(_, list)| list)
}

/// Whether `path` holds settings that the server for `family` reads, as `Cargo.toml` does.
pub fn is_project_file(family: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    listed_for(family, &PROJECT_FILES)
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}

/// Returns the protocol's `TextDocumentIdentifier` for a file.
pub fn document(path: &Path) -> Value {
    json!({"uri": uri(path)})
}

/// Returns the `file:` URI of an absolute path.
pub fn uri(path: &Path) -> String {
    let url = Url::from_file_path(path)
        .map(String::from)
        .unwrap_or_default();
    // A URL may hold these characters as they are, but servers that parse it strictly refuse them.
    url.replace('[', "%5B")
        .replace(']', "%5D")
        .replace('|', "%7C")
        .replace('^', "%5E")
}

impl Snapshot {
    /// Scans the workspace for the files of `family`.
    pub fn take(family: &str, files: &Files) -> Result<Self> {
        let no_globs = Globs::new(&[])?;
        let taken_micros = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_micros() as i64);
        let sees_ignored = false;
        let area = Area::new(files, &[".".into()], &no_globs, sees_ignored)?;
        let is_wanted = |path: &Path| is_source_file(family, path) || is_project_file(family, path);
        let mut stamps = search::stamps(&area, is_wanted)?;
        let mut project: HashMap<_, _> = stamps
            .extract_if(|path, _| !is_source_file(family, path))
            .collect();
        for path in installed_paths(family, &files.workspace.root) {
            // Most projects have only some of these paths.
            if let Ok(stat) = rustix::fs::stat(&path) {
                project.insert(path, Stamp::of(&stat));
            }
        }
        Ok(Self {
            sources: stamps,
            taken_micros,
            project,
            staged: staged_texts(family, files)?,
        })
    }

    /// Returns every folder that has a source file somewhere below it.
    fn folders(&self) -> BTreeSet<&Path> {
        self.sources
            .keys()
            .flat_map(|file| file.ancestors().skip(1))
            .collect()
    }

    /// Lists the source files that differ from those of the `earlier` snapshot.
    fn file_changes_since(&self, earlier: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (path, stamp) in &self.sources {
            let Some(old_stamp) = earlier.sources.get(path) else {
                changes.push((path.clone(), FileChangeType::CREATED));
                continue;
            };
            // An equal stamp proves nothing if the file had only just been written then, or if the
            // server was given a staged text in place of the file's own.
            if old_stamp != stamp
                || !old_stamp.is_reliable_at(earlier.taken_micros)
                || earlier.staged.contains_key(path)
            {
                changes.push((path.clone(), FileChangeType::CHANGED));
            }
        }
        for path in earlier.sources.keys() {
            if !self.sources.contains_key(path) {
                changes.push((path.clone(), FileChangeType::DELETED));
            }
        }
        changes
    }

    /// Adds the new folders before `file_changes`, and the removed folders after them. `ty`, a
    /// language server for Python, does not look inside a folder that it has not been told about.
    fn with_folder_changes(&self, earlier: &Self, file_changes: Vec<Change>) -> Vec<Change> {
        let old_folders = earlier.folders();
        let new_folders = self.folders();
        let mut changes = Vec::new();
        for folder in new_folders.difference(&old_folders) {
            changes.push((folder.into(), FileChangeType::CREATED));
        }
        changes.extend(file_changes);
        for folder in old_folders.difference(&new_folders) {
            // The folder may only have lost its last source file.
            if !folder.exists() {
                changes.push((folder.into(), FileChangeType::DELETED));
            }
        }
        changes
    }
}

/// Returns the [`INSTALLED`] paths of `family` and, for Python, the folders of packages in `.venv`,
/// whose paths depend on the version of Python. The paths may not exist.
fn installed_paths(family: &str, root: &Path) -> Vec<PathBuf> {
    let names = listed_for(family, &INSTALLED);
    let mut paths: Vec<_> = names.iter().map(|name| root.join(name)).collect();
    if family == "python"
        && let Ok(versions) = root.join(".venv/lib").read_dir()
    {
        for version in versions.flatten() {
            paths.push(version.path().join("site-packages"));
        }
    }
    paths
}

/// Returns the text of each source file of `family` that is staged in an overlay.
fn staged_texts(family: &str, files: &Files) -> Result<HashMap<PathBuf, Arc<str>>> {
    let mut texts = HashMap::new();
    for (path, state) in files.staged_below(&files.workspace.root) {
        if !is_source_file(family, &path) {
            continue;
        }
        let text = match state {
            Some(_) => search::text_of(&path, files)?,
            None => None,
        };
        texts.insert(path, text.unwrap_or_default());
    }
    Ok(texts)
}

impl Mirror {
    /// Returns the mirror of a server that has been told nothing yet.
    pub fn new(kept_open: usize) -> Self {
        Self {
            kept_open,
            ..Self::default()
        }
    }

    /// Lists what has happened to the files since the last snapshot. Returns `None` if the server
    /// should be restarted instead of being told.
    pub fn changes(&self, now: &Snapshot) -> Option<Vec<Change>> {
        let Some(last) = &self.last else {
            return Some(Vec::new());
        };
        let mut changes = now.file_changes_since(last);
        let files_came_or_went = changes
            .iter()
            .any(|(_, kind)| *kind != FileChangeType::CHANGED);
        if files_came_or_went {
            changes = now.with_folder_changes(last, changes);
        }
        if last.project != now.project || changes.len() > MAX_CHANGED {
            return None;
        }
        Some(changes)
    }

    /// Tells the server about `changes`, and remembers `now` as what it knows.
    ///
    /// `texts` are the contents of the changed files. Those files are opened as well, because a
    /// server reads from disk in its own time, and might answer before it has.
    pub fn catch_up(
        &mut self,
        rpc: &Rpc,
        now: Snapshot,
        changes: &[Change],
        texts: Vec<(PathBuf, Arc<str>)>,
    ) {
        self.close_outdated(rpc, &now, changes, &texts);
        if !changes.is_empty() {
            let events: Vec<_> = changes
                .iter()
                .map(|(path, kind)| json!({"uri": uri(path), "type": kind}))
                .collect();
            rpc.notify(
                "workspace/didChangeWatchedFiles",
                json!({"changes": events}),
            );
        }
        for (path, text) in &texts {
            self.show(rpc, path, text);
        }
        for (path, text) in &now.staged {
            self.show(rpc, path, text);
        }
        self.last = Some(now);
    }

    /// Closes the open files that are gone, have changed, or are not among the `kept_open` most
    /// recently sent. A file that is about to be sent again stays open.
    fn close_outdated(
        &mut self,
        rpc: &Rpc,
        now: &Snapshot,
        changes: &[Change],
        texts: &[(PathBuf, Arc<str>)],
    ) {
        let mut versions: Vec<_> = self.open.values().map(|open| open.version).collect();
        versions.sort_unstable();
        let newest_evicted = versions
            .iter()
            .rev()
            .nth(self.kept_open)
            .copied()
            .unwrap_or(0);
        let will_be_sent = |path: &PathBuf| {
            now.staged.contains_key(path) || texts.iter().any(|(changed, _)| changed == path)
        };
        let is_current = |path: &PathBuf, open: &OpenFile| {
            let has_changed = changes.iter().any(|(changed, _)| changed == path);
            now.sources.contains_key(path) && !has_changed && open.version > newest_evicted
        };
        let outdated = self
            .open
            .extract_if(|path, open| !will_be_sent(path) && !is_current(path, open));
        for (path, _) in outdated {
            notify_closed(rpc, &path);
        }
    }

    /// Makes the server see `text` as the content of `path`, and opens the file if necessary.
    /// Returns the version under which the server knows this text.
    pub fn show(&mut self, rpc: &Rpc, path: &Path, text: &Arc<str>) -> i32 {
        let earlier = self.open.get(path);
        if let Some(open) = earlier
            && open.text == *text
        {
            return open.version;
        }
        self.version += 1;
        let mut document = json!({"uri": uri(path), "version": self.version});
        if earlier.is_some() {
            rpc.notify(
                "textDocument/didChange",
                json!({"textDocument": document, "contentChanges": [{"text": **text}]}),
            );
        } else {
            document["languageId"] = language_id(path).into();
            document["text"] = (**text).into();
            rpc.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
        let open = OpenFile {
            text: text.clone(),
            version: self.version,
        };
        self.open.insert(path.into(), open);
        self.version
    }

    /// Like [`Self::show`], for a text that the file does not hold. The next call treats the file
    /// as changed, and so sends its real text, even if this call ends early.
    pub fn show_draft(&mut self, rpc: &Rpc, path: &Path, text: &Arc<str>) {
        self.show(rpc, path, text);
        if let Some(last) = &mut self.last {
            last.staged.insert(path.into(), text.clone());
        }
    }

    /// Closes `path` in the server, if it is open.
    pub fn close(&mut self, rpc: &Rpc, path: &Path) {
        if self.open.remove(path).is_some() {
            notify_closed(rpc, path);
        }
    }
}

fn notify_closed(rpc: &Rpc, path: &Path) {
    rpc.notify(
        "textDocument/didClose",
        json!({"textDocument": document(path)}),
    );
}

/// Returns the protocol's name for the language of `path`. To us JSX is JavaScript, but the
/// protocol has a separate name for it.
fn language_id(path: &Path) -> &'static str {
    let is_jsx = path.extension().is_some_and(|extension| extension == "jsx");
    match Language::of(path) {
        Some(_) if is_jsx => "javascriptreact",
        Some(language) => language.id,
        None => "",
    }
}
