//! Lists the places in a work tree from which git, editors and agents take commands.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use crate::{
    git::{
        DOT_GIT, Repository,
        hooks::{self, HOOKS},
        programs::{NamedByConfig, ProgramSource},
    },
    workspace::{Stamp, disk::paths},
};

/// The settings of editors and agents, by their folder. They count only at the top of the
/// workspace, which is where those programs look.
pub const SETTINGS: [(&str, &str); 19] = [
    (
        "",
        ".mcp.json opencode.json opencode.jsonc .devcontainer.json",
    ),
    (".amazonq", "mcp.json"),
    (".claude", "settings.json settings.local.json hooks"),
    (".codex", "config.toml hooks.json hooks rules"),
    (".continue", "mcpServers"),
    (
        ".cursor",
        "mcp.json hooks.json hooks environment.json cli.json",
    ),
    (".devcontainer", "devcontainer.json"),
    (".gemini", "settings.json hooks"),
    (".github", "mcp.json hooks"),
    (".idea", "workspace.xml watcherTasks.xml runConfigurations"),
    (".junie", "mcp"),
    (".kilocode", "mcp.json"),
    (".kiro", "settings hooks"),
    (
        ".opencode",
        "opencode.json opencode.jsonc plugin plugins tool tools",
    ),
    (".roo", "mcp.json"),
    (".vs", "mcp.json"),
    (".vscode", "mcp.json tasks.json launch.json settings.json"),
    (".windsurf", "hooks.json"),
    (".zed", "settings.json tasks.json debug.json"),
];
/// A file at the top with this extension holds settings too.
pub const SETTINGS_EXTENSION: &str = "code-workspace";

/// How long a survey is trusted to know every symlink.
const MAX_AGE: Duration = Duration::from_secs(5);

/// Why a path is guarded.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Settings,
    Git(ProgramSource),
}

/// The guarded places of one folder, as they were found on disk.
pub struct Places {
    /// The repository that the folder belongs to.
    pub repository: Option<Repository>,
    /// The real paths, in lower case, since the file system may ignore case.
    roles: HashMap<PathBuf, Role>,
    /// The file whose change outdates this survey, with the stamp that it had.
    witness: (PathBuf, Option<Stamp>),
    surveyed: Instant,
}

fn in_lower_case(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

impl Places {
    /// Surveys the workspace at `root`.
    pub fn of_workspace(root: &Path) -> Self {
        let mut places = Self::of_repository(root, Repository::around(root));
        for (folder, names) in SETTINGS {
            let folder = root.join(folder);
            let exists = folder.symlink_metadata().is_ok();
            for name in names.split(' ') {
                let path = folder.join(name);
                if exists {
                    places.add_with_targets(&path, Role::Settings, root);
                }
                places.add(&path, Role::Settings);
            }
        }
        places
    }

    /// Surveys what `repository` names outside its git folder. `folder` lies in its work tree.
    pub fn of_repository(folder: &Path, repository: Option<Repository>) -> Self {
        let witness = match &repository {
            Some(repository) => repository.common.join("config"),
            None => folder.join(DOT_GIT),
        };
        let mut places = Self {
            repository: repository.clone(),
            roles: HashMap::new(),
            witness: (witness.clone(), Stamp::at(&witness)),
            surveyed: Instant::now(),
        };
        let Some(repository) = repository else {
            return places;
        };
        let top = &repository.top;
        let hook = Role::Git(ProgramSource::Hook);
        let named = NamedByConfig::of(&repository);
        for file in named.includes {
            places.add(
                &paths::real_on_disk(&file),
                Role::Git(ProgramSource::Config),
            );
        }
        if let Some(folder) = named.hooks {
            if hooks::is_huskys(&folder) {
                // Each of husky's hooks runs its script `h`.
                let folder = paths::real_on_disk(&folder);
                for name in HOOKS.split(' ').chain(["h"]) {
                    places.add(&folder.join(name), hook);
                }
            }
            // This folder may hold other scripts too, so only the hooks in it are guarded.
            let folder = paths::real_on_disk(hooks::source_of_hooks(&folder));
            for name in HOOKS.split(' ') {
                places.add(&folder.join(name), hook);
            }
            places.add_targets_in(&folder, hook, top);
        }
        let own_hooks = repository.common.join("hooks");
        if own_hooks.is_symlink() {
            places.add(&paths::real_on_disk(&own_hooks), hook);
        }
        places.add_targets_in(&own_hooks, hook, top);
        places
    }

    fn add(&mut self, path: &Path, role: Role) {
        self.roles.insert(in_lower_case(path), role);
    }

    /// Adds where `path` leads, unless that holds all of the work tree at `top`.
    fn add_with_targets(&mut self, path: &Path, role: Role, top: &Path) {
        let real = paths::real_on_disk(path);
        if !top.starts_with(&real) {
            self.add(&real, role);
            self.add_targets_in(&real, role, top);
        }
    }

    /// Adds the files below `top` that the symlinks in `folder` lead to. A hook is often a symlink
    /// to a script in the work tree.
    fn add_targets_in(&mut self, folder: &Path, role: Role, top: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                let target = paths::real_on_disk(&entry.path());
                if target.starts_with(top) && target.is_file() {
                    self.add(&target, role);
                }
            }
        }
    }

    /// Whether the survey must be made again.
    pub fn is_outdated(&self) -> bool {
        let (witness, stamp) = &self.witness;
        self.surveyed.elapsed() > MAX_AGE || Stamp::at(witness) != *stamp
    }

    /// Returns the role of the place that is `path` or holds it.
    pub fn role_of(&self, path: &Path) -> Option<Role> {
        let path = in_lower_case(path);
        let mut roles = path.ancestors().map(|place| self.roles.get(place));
        roles.find_map(|role| role.copied())
    }

    /// Returns the role of some place that lies below `folder`.
    pub fn role_below(&self, folder: &Path) -> Option<Role> {
        let start = in_lower_case(&folder.join("")).into_os_string();
        let is_below = |place: &PathBuf| {
            let place = place.as_os_str().as_encoded_bytes();
            place.starts_with(start.as_encoded_bytes())
        };
        let mut places = self.roles.iter();
        places.find_map(|(place, role)| is_below(place).then_some(*role))
    }
}
