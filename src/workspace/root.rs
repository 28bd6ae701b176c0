//! Defines [`Workspace`]: the folder that programs work in, and the rules for using it.
//!
//! A workspace also remembers, from one request to the next, which files have been read and which
//! have been changed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use super::{
    disk::{
        paths::{self, relative_name},
        scratch::Scratch,
    },
    files::seen::Seen,
    guard::{
        autorun::AutorunGuard,
        denial::{Access, Denial},
        guarded::Guarded,
        rule::{Flag, Origin, Rule},
    },
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        log::OrLog,
        memory::MemoryBudget,
        raw_path,
        sync::lock,
        text,
    },
    git::Repository,
};

/// The most changed files that a workspace remembers.
const MAX_REMEMBERED: usize = 10_000;
/// The most paths that a message lists by name.
const MAX_LISTED: usize = 10;

/// The settings with which a [`Workspace`] is opened.
pub struct WorkspaceSettings<'a> {
    /// The workspace's folder, as the user wrote it.
    pub root: &'a Path,
    /// The folder that `--scratch` names. Without it, scratch is a temporary folder.
    pub scratch: Option<&'a Path>,
    /// The folders in which journals may be kept. Programs must not change them.
    pub state: &'a [PathBuf],
    /// supernova's config files, which a program must not change wherever they are.
    pub protected: Vec<PathBuf>,
    /// Whether programs may write only to scratch (`--read-only`).
    pub read_only: bool,
    /// Whether programs may read only the workspace and scratch (`--confine-reads`).
    pub confine_reads: bool,
    /// The globs of `--protect` and `--hide`.
    pub guarded: Vec<Origin>,
    /// More folders at which those globs start, beside the workspace.
    pub other_glob_bases: &'a [PathBuf],
    /// Whether the files from which other programs take commands are protected.
    pub guards_autorun: bool,
}

/// The folder that programs work in. Clones share scratch, and all that is remembered.
#[derive(Clone)]
pub struct Workspace {
    /// The path of the folder, which is absolute and has no symlinks.
    pub root: PathBuf,
    pub scratch: Arc<Scratch>,
    /// Whether programs may write only to scratch.
    pub read_only: bool,
    /// Whether programs may read only the workspace and scratch.
    pub(super) confine_reads: bool,
    /// The absolute paths of supernova's own config files and journals, which programs must not
    /// change. Their symlinks are not resolved.
    pub protected: Vec<PathBuf>,
    /// The rules of `--protect` and `--hide`, and the guard.
    pub guarded: Guarded,
    /// Whether the file system ignores case. This is found out when it is first needed.
    ignores_case: OnceLock<bool>,
    /// The files that any program on this server has read.
    pub(super) seen: Arc<Mutex<Seen>>,
    /// The files that any program has written whole, and therefore knows without reading them.
    pub(super) written: Arc<Mutex<Seen>>,
    /// The last lines that a `write` has left unfinished, which an append may continue.
    pub(super) unfinished: Arc<Mutex<Seen>>,
    /// The source files that this server's edits and commands have changed.
    changed: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// The budget for the memory that the host uses on behalf of programs.
    pub memory: Arc<MemoryBudget>,
}

/// Returns the rules that `choices` ask for.
fn guard_rules(choices: &WorkspaceSettings<'_>, root: &Path) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for origin in &choices.guarded {
        rules.extend(origin.rules(root)?);
        for base in choices.other_glob_bases {
            rules.extend(origin.rules(base).unwrap_or_default());
        }
    }
    // The journal holds earlier contents of files, so if anything is hidden, it must be hidden too.
    let hiding = choices
        .guarded
        .iter()
        .find(|origin| origin.flag == Flag::Hide);
    if let Some(hiding) = hiding {
        for state in choices.state {
            rules.extend(hiding.rules_at(state, None));
        }
    }
    if choices.guards_autorun {
        let origin = Origin {
            flag: Flag::Guard,
            given: "supernova takes commands from its config".into(),
        };
        for file in &choices.protected {
            let file = std::path::absolute(file).or_log("make a config's path absolute");
            rules.extend(file.iter().flat_map(|file| origin.rules_at(file, None)));
        }
    }
    Ok(rules)
}

/// Returns the real path of the folder that the user gave as the workspace.
fn resolve_root(given: &Path) -> Result<PathBuf> {
    if given.as_os_str().is_empty() {
        fail!(
            InvalidRequest,
            "--root is empty. Give it the project's folder, or leave it out"
        );
    }
    let root = paths::expand_home(given)
        .canonicalize()
        .map_err(|error| Failure::io(format!("use {} as the workspace", given.display()), error))?;
    if !root.is_dir() {
        fail!(
            InvalidRequest,
            "the workspace {} is not a folder",
            root.display()
        );
    }
    Ok(root)
}

impl Workspace {
    /// Opens the workspace. Fails if its folder, its scratch folder or a guard's glob is unusable.
    pub fn open(choices: WorkspaceSettings<'_>) -> Result<Self> {
        let root = resolve_root(choices.root)?;
        let protected: Vec<_> = choices
            .protected
            .iter()
            .chain(choices.state)
            .filter_map(|path| std::path::absolute(path).or_log("make a protected path absolute"))
            .collect();
        let journals: Vec<_> = choices
            .state
            .iter()
            .map(|folder| paths::real_on_disk(folder))
            .collect();
        let rules = guard_rules(&choices, &root)?;
        let mut guarded = Guarded::new(rules, &root, &journals);
        guarded.autorun = choices
            .guards_autorun
            .then(|| AutorunGuard::new(&root, &journals));
        Ok(Self {
            guarded,
            scratch: Scratch::new(choices.scratch, &root)?.into(),
            read_only: choices.read_only,
            confine_reads: choices.confine_reads,
            protected,
            ignores_case: OnceLock::new(),
            seen: Arc::default(),
            written: Arc::default(),
            unfinished: Arc::default(),
            changed: Arc::default(),
            memory: Arc::default(),
            root,
        })
    }

    /// Returns the same workspace, for programs that may write only to scratch.
    pub fn as_read_only(&self) -> Self {
        Self {
            read_only: true,
            ..self.clone()
        }
    }

    /// Fails if the workspace's folder has gone. The folder is never created again, because changes
    /// would then go to an empty copy that nobody looks at.
    pub fn expect_present(&self) -> Result<()> {
        if !self.root.is_dir() {
            fail!(
                NotFound,
                "the workspace {} has been moved or removed. \
                 Put it back, or restart supernova with --root",
                self.root.display()
            );
        }
        Ok(())
    }

    /// Remembers that an edit or a command has left a source file changed, or has removed it.
    pub fn remember_changed(&self, path: &Path, exists: bool) {
        let mut changed = lock(&self.changed);
        // A full set may have missed some files. It must stay full, since that is how
        // `changed_files` knows.
        if changed.len() >= MAX_REMEMBERED || self.is_scratch(path) {
            return;
        }
        if exists {
            changed.insert(path.to_owned());
        } else {
            changed.remove(path);
        }
    }

    /// Returns the source files that have been changed through this server, or `None` if there were
    /// too many to remember.
    pub fn changed_files(&self) -> Option<BTreeSet<PathBuf>> {
        let changed = lock(&self.changed);
        (changed.len() < MAX_REMEMBERED).then(|| changed.clone())
    }

    /// Whether a program may read the real `path`. If not, messages must not reveal its name
    /// either.
    pub fn may_read(&self, path: &Path) -> bool {
        (!self.confine_reads || self.contains(path)) && !self.hides(path)
    }

    /// Whether the workspace's file system ignores the case of names.
    pub fn ignores_case(&self) -> bool {
        *self
            .ignores_case
            .get_or_init(|| paths::ignores_case(&self.root))
    }

    /// Whether `--hide` covers the real `path`, or another hard link to the same file.
    pub fn hides(&self, path: &Path) -> bool {
        self.guarded.hides_anything()
            && self.guarded.denial_of_content(path, Access::Read).is_some()
    }

    /// Fails with the message for `denial`, if there is a denial.
    pub fn refuse(&self, denial: Option<Denial>) -> Result<()> {
        let Some(denial) = denial else { return Ok(()) };
        let name = self.name(&denial.path);
        Err(Code::Denied.because(format!(
            "cannot {} {}: {}",
            denial.verb(),
            text::printable(&name),
            denial.reason()
        )))
    }

    /// Returns the name by which programs know a real path. It starts with `local://` in scratch,
    /// is relative in the workspace, and is absolute anywhere else.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(self.scratch.location()) {
            Ok(inside) => format!("local://{}", raw_path::to_text(inside)),
            Err(_) => relative_name(path, &self.root),
        }
    }

    /// Lists the names of the first few `paths` for a message, and counts the rest.
    pub fn names<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>) -> String {
        let names = paths
            .into_iter()
            .map(|path| text::printable(&self.name(path)).into_owned());
        text::some_of(names, MAX_LISTED)
    }

    /// Whether a real path is the scratch folder or lies in it.
    pub fn is_scratch(&self, path: &Path) -> bool {
        path.starts_with(self.scratch.location())
    }

    /// Returns the top of the git repository that holds the workspace, or else the workspace's
    /// root.
    pub fn repository(&self) -> PathBuf {
        Repository::around(&self.root)
            .map_or_else(|| self.root.clone(), |repository| repository.top)
    }

    /// Returns the mode that a new file at `path` gets, with the umask applied.
    pub fn new_file_mode(&self, path: &Path) -> u32 {
        let (file_mode, _) = self.new_modes(path);
        file_mode & !crate::os::umask()
    }

    /// Returns the modes for a new file and for a new folder at `path`, before the umask is
    /// applied. What is in scratch is private to the user.
    pub fn new_modes(&self, path: &Path) -> (u32, u32) {
        if self.is_scratch(path) {
            (0o600, 0o700)
        } else {
            (0o666, 0o777)
        }
    }

    /// Returns the real `path` if it lies in the workspace, and fails otherwise. The history of
    /// requests knows of no other paths.
    pub fn expect_inside(&self, path: PathBuf) -> Result<PathBuf> {
        if !path.starts_with(&self.root) {
            fail!(
                OutsideWorkspace,
                "{} is outside the workspace {}",
                text::printable(&self.name(&path)),
                self.root.display()
            );
        }
        Ok(path)
    }

    /// Whether a real path is in the workspace or scratch.
    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || self.is_scratch(path)
    }
}
