//! What commands may write, and what to tell a model when one is refused.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use super::Confinement;
use crate::{
    config::ShellMode,
    error::{Failure, Result, fail},
    os,
    workspace::{Workspace, paths},
};

const DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// A tool; the variable that moves its folder; the folder, in the home or (`@`) the cache folder; and
/// the parts of it to grant. Never a part that holds settings or programs on PATH.
const CACHES: [(&str, &str, &str, &[&str]); 22] = [
    (
        "cargo",
        "CARGO_HOME",
        ".cargo",
        &["registry/", "git/", ".package-cache", ".package-cache-mutate", ".global-cache"],
    ),
    ("rustup", "RUSTUP_HOME", ".rustup", &["tmp/", "downloads/"]),
    ("npm", "npm_config_cache", ".npm", &[]),
    ("yarn", "YARN_CACHE_FOLDER", "@yarn", &[]),
    ("yarn", "", ".yarn/berry", &[]),
    ("pnpm", "", ".local/share/pnpm/store", &[]),
    ("pnpm", "", "@pnpm", &[]),
    ("bun", "BUN_INSTALL_CACHE_DIR", ".bun/install/cache", &[]),
    ("deno", "DENO_DIR", "@deno", &[]),
    ("corepack", "COREPACK_HOME", "@node/corepack", &[]),
    ("npm", "", "@node-gyp", &[]),
    ("python3", "PIP_CACHE_DIR", "@pip", &[]),
    ("uv", "UV_CACHE_DIR", "@uv", &[]),
    ("poetry", "POETRY_CACHE_DIR", "@pypoetry", &[]),
    ("pre-commit", "PRE_COMMIT_HOME", "@pre-commit", &[]),
    ("go", "GOCACHE", "@go-build", &[]),
    ("go", "GOPATH", "go", &["pkg/"]),
    ("mvn", "", ".m2", &["repository/", "wrapper/"]),
    (
        "gradle",
        "GRADLE_USER_HOME",
        ".gradle",
        &["caches/", "daemon/", "native/", "wrapper/", "workers/", "notifications/", ".tmp/"],
    ),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", &[]),
    ("composer", "COMPOSER_CACHE_DIR", "@composer", &[]),
    ("ccache", "CCACHE_DIR", "@ccache", &[]),
];

pub struct Settings<'a> {
    pub mode: ShellMode,
    pub allow_write: &'a [PathBuf],
    pub no_network: bool,
}

pub struct Policy {
    /// Never `Auto`.
    pub mode: ShellMode,
    pub no_network: bool,
    /// Checked at the start, before any command could have changed them.
    extra: Vec<PathBuf>,
    /// Confinement was wanted and is not to be had, and nobody has been told yet.
    must_warn: AtomicBool,
}

fn landlock_works() -> bool {
    // Lets tests reach the fallback on a kernel that has Landlock.
    let hidden = cfg!(debug_assertions) && env::var_os("SUPERNOVA_TEST_NO_LANDLOCK").is_some();
    !hidden && os::landlock_version().is_some()
}

/// The common git folder of a linked worktree. Its `.git` file lies in the workspace, where anyone may
/// have written it, so the folder that it names must name it back.
fn common_git_folder(root: &Path) -> Option<PathBuf> {
    let target = |base: &Path, file: &str, prefix: &str| {
        let file = Some(base.join(file))
            .filter(|file| file.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() < 8192))?;
        base.join(fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']))
            .canonicalize()
            .ok()
    };
    let private = target(root, ".git", "gitdir: ")?;
    let common = target(&private, "commondir", "")?;
    let is_linked =
        target(&private, "gitdir", "")? == root.join(".git") && private.parent()? == common.join("worktrees");
    (is_linked && common.join("HEAD").is_file() && common.join("objects").is_dir()).then_some(common)
}

fn temp_folders() -> Vec<PathBuf> {
    [env::temp_dir(), "/tmp".into(), "/var/tmp".into()].iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// A grant needs something to hold on to, so with `make`, the missing caches of installed tools are made.
fn caches(make: bool) -> Vec<PathBuf> {
    let Some(home) = paths::home() else { return Vec::new() };
    let variable = |name: &str| {
        Some(name)
            .filter(|name| !name.is_empty())
            .and_then(env::var_os)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let cache_home = variable("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
    let search_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut granted = Vec::new();
    for (tool, moved_by, default, parts) in CACHES {
        let folder = variable(moved_by).unwrap_or_else(|| {
            default.strip_prefix('@').map_or_else(|| home.join(default), |name| cache_home.join(name))
        });
        for part in if parts.is_empty() { &["./"] } else { parts } {
            let path: PathBuf = folder.join(part).components().collect();
            let will_be_needed = || part.ends_with('/') && search_path.iter().any(|bin| bin.join(tool).exists());
            if path.exists() || (will_be_needed() && (!make || fs::create_dir_all(&path).is_ok())) {
                granted.push(path);
            }
        }
    }
    granted
}

impl Policy {
    /// Refuses a guarantee that was asked for and cannot be kept.
    pub fn new(settings: &Settings<'_>, workspace: &Workspace) -> Result<Self> {
        const NO_LANDLOCK: &str = "this kernel cannot enforce it (it needs Landlock 3, from Linux 6.2)";
        let mode = match (settings.mode, workspace.read_only) {
            (ShellMode::Auto | ShellMode::Confined, _) if landlock_works() => ShellMode::Confined,
            (ShellMode::Confined, _) => {
                fail!(InvalidRequest, "--shell confined was asked for, but {NO_LANDLOCK}. Use --shell open or off")
            }
            (ShellMode::Auto, true) => {
                fail!(InvalidRequest, "--read-only must hold for commands too, but {NO_LANDLOCK}. Add --shell off")
            }
            (ShellMode::Open, true) => {
                fail!(InvalidRequest, "--read-only cannot hold with --shell open. Use --shell confined or off")
            }
            (ShellMode::Auto, false) => ShellMode::Open,
            (mode, _) => mode,
        };
        if settings.no_network && mode != ShellMode::Off && !os::seccomp_available() {
            fail!(
                InvalidRequest,
                "--no-network was asked for, but this kernel has no seccomp to enforce it. Add --shell off"
            );
        }
        let mut extra = Vec::new();
        for folder in settings.allow_write {
            let real = paths::expand_home(folder)
                .canonicalize()
                .map_err(|error| Failure::io(format!("grant --allow-write {}", folder.display()), error))?;
            if workspace.read_only && workspace.root.starts_with(&real) {
                fail!(
                    InvalidRequest,
                    "--allow-write {} would let commands write the --read-only workspace",
                    folder.display()
                );
            }
            extra.push(real);
        }
        extra.extend(common_git_folder(&workspace.root).filter(|_| !workspace.read_only));
        Ok(Self {
            mode,
            no_network: settings.no_network,
            extra,
            must_warn: AtomicBool::new(settings.mode == ShellMode::Auto && mode == ShellMode::Open),
        })
    }

    pub fn is_off(&self) -> bool {
        self.mode == ShellMode::Off
    }

    /// The first time only.
    pub fn warning(&self) -> Option<String> {
        self.must_warn.swap(false, Ordering::Relaxed).then(|| "warning: commands are not confined, because this kernel has no Landlock 3. --shell open accepts that; --shell off forbids commands".into())
    }

    /// Everything that a confined command can write.
    pub fn granted(&self, workspace: &Workspace, make_caches: bool) -> Vec<PathBuf> {
        let devices = DEVICES.iter().map(PathBuf::from).filter(|device| device.exists());
        let usual =
            std::iter::once(workspace.root.clone()).chain(temp_folders()).chain(devices).chain(caches(make_caches));
        // Granting a folder grants all below it.
        let touches_workspace = |path: &PathBuf| {
            Some(paths::real_on_disk(path))
                .is_some_and(|real| workspace.root.starts_with(&real) || real.starts_with(&workspace.root))
        };
        let mut granted = Vec::new();
        for path in usual
            .filter(|path| !(workspace.read_only && touches_workspace(path)))
            .chain([workspace.scratch.location().to_owned()])
            .chain(self.extra.iter().cloned())
        {
            granted.extend(Some(path).filter(|path| !granted.contains(path)));
        }
        granted
    }

    pub(super) fn confinement(&self, workspace: &Workspace) -> Confinement {
        Confinement {
            writable: (self.mode == ShellMode::Confined).then(|| self.granted(workspace, true)),
            no_network: self.no_network,
        }
    }

    pub(super) fn needs_own_temp(&self, workspace: &Workspace) -> bool {
        workspace.read_only
            && temp_folders().iter().any(|temp| workspace.root.starts_with(temp) || temp.starts_with(&workspace.root))
    }

    /// The line that names the flag to change, if a failed command's `output` looks like a denial of ours.
    pub fn advice(&self, output: &str, workspace: &Workspace) -> Option<String> {
        let output = output.to_lowercase();
        let mentions = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
        let denials = || {
            output.lines().filter(|line| {
                mentions(
                    line,
                    &[
                        "permission denied",
                        "eacces",
                        "errno 13",
                        "os error 13",
                        "permissiondenied",
                        "access denied",
                        "accessdenied",
                    ],
                )
            })
        };
        let offline = [
            "resolve host",
            "name resolution",
            "eai_again",
            "getaddrinfo",
            "failed to connect",
            "couldn't connect",
            "could not connect",
            "network",
            "socket",
            "connect",
            "listen",
        ];
        let network = (self.no_network && (mentions(&output, &offline[..7]) || denials().next().is_some()))
            .then_some("network access is off: start supernova without --no-network to allow it");
        let is_write = |line: &&str| !(self.no_network && mentions(line, &offline)) && !line.contains("publickey");
        let writes = denials().find(is_write).filter(|_| self.mode == ShellMode::Confined).map(|_| {
            if workspace.read_only { "commands can write only to scratch and caches: start supernova without --read-only to open the workspace, or with --allow-write DIR for another folder" } else { "commands can write only to the workspace, scratch, temp folders and caches: start supernova with --allow-write DIR (or --shell open) for another folder" }
        });
        Some([writes, network].into_iter().flatten().map(|line| format!("note: {line}")).collect::<Vec<_>>().join("\n"))
            .filter(|lines| !lines.is_empty())
    }
}
