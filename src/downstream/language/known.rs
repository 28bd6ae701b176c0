//! Lists the language servers that work without any config, with what each needs to give complete
//! answers, and finds those that are installed.
//!
//! CI tests ty and tsc, and `cargo test -- --ignored` tests rust-analyzer, gopls and clangd. No
//! test runs pyright or typescript-language-server.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::settings::ConfiguredServer;
use crate::{shell::installed, workspace::paths};

/// The folders of the workspace that are searched before `PATH`, since a project's own version of a
/// server understands its code best.
const PROJECT_FOLDERS: [&str; 2] = ["node_modules/.bin", ".venv/bin"];

/// How to start a well-known language server, and what to expect of it.
pub struct KnownServer {
    /// The family of languages that the server is for.
    family: &'static str,
    /// The name of the server's executable.
    program: &'static str,
    args: &'static [&'static str],
    /// What to tell the user to install.
    install: &'static str,
    /// The lowest major version of the npm package in which the program is a language server, or 0
    /// for any. Older packages have a program of the same name that is not one.
    min_major_version: u32,
    /// Returns the `initializationOptions` for the handshake.
    pub options: fn() -> Value,
    /// Whether the server answers even before it has loaded the project, and sends a status once it
    /// has. Questions must wait for that status.
    pub reports_status: bool,
    /// Whether the server updates imports when a file moves to another folder.
    pub follows_moves: bool,
    /// How many files stay open between calls. Open files cost some servers much memory.
    pub kept_open: usize,
    /// A note for the report on what the server's diagnostics leave out.
    pub caveat: Option<&'static str>,
}

/// What is assumed of a server that is not in [`KNOWN`]. It also gives the defaults for that list.
const GENERIC: KnownServer = KnownServer {
    family: "",
    program: "",
    args: &[],
    install: "",
    min_major_version: 0,
    options: || Value::Null,
    reports_status: false,
    follows_moves: true,
    kept_open: 100,
    caveat: None,
};

/// [`KnownServer::kept_open`] for a server that holds the whole project in memory anyway. It covers
/// all that a large rename checks, since closing and opening files makes the server work again.
const MANY_OPEN: usize = 300;

/// The known servers. Within a family, they are in order of preference.
static KNOWN: [KnownServer; 7] = [
    KnownServer {
        family: "python",
        program: "ty",
        args: &["server"],
        install: "ty (pip install ty)",
        kept_open: MANY_OPEN,
        ..GENERIC
    },
    KnownServer {
        family: "python",
        program: "pyright-langserver",
        args: &["--stdio"],
        install: "pyright (pip install pyright, but not for moves)",
        ..GENERIC
    },
    KnownServer {
        family: "typescript",
        program: "tsc",
        args: &["--lsp", "--stdio"],
        install: "TypeScript 7 (npm install --save-dev typescript)",
        min_major_version: 7,
        kept_open: MANY_OPEN,
        ..GENERIC
    },
    KnownServer {
        family: "typescript",
        program: "typescript-language-server",
        args: &["--stdio"],
        install: "typescript-language-server",
        options: || {
            json!({
                // The syntax server would answer from a single file while the project loads.
                "tsserver": {"useSyntaxServer": "never"},
                // Type definitions would otherwise be downloaded.
                "disableAutomaticTypingAcquisition": true,
            })
        },
        ..GENERIC
    },
    KnownServer {
        family: "rust",
        program: "rust-analyzer",
        install: "rust-analyzer (rustup component add rust-analyzer)",
        options: || json!({"checkOnSave": false, "cachePriming": {"enable": false}}),
        reports_status: true,
        follows_moves: false,
        caveat: Some("rust-analyzer finds only some of the errors that `cargo check` does"),
        ..GENERIC
    },
    KnownServer {
        family: "go",
        program: "gopls",
        install: "gopls",
        ..GENERIC
    },
    KnownServer {
        family: "cpp",
        program: "clangd",
        // The index would be written into the workspace. It is not needed, because we open every
        // file that contains the name in question.
        args: &["--background-index=false"],
        install: "clangd",
        ..GENERIC
    },
];

/// The executable and arguments of a server that can be started.
#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    pub known: &'static KnownServer,
}

impl Program {
    /// Returns the file name of the executable, by which messages call the server.
    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string()
    }

    /// Returns the program that the config names. If it is a known server, it is treated as one.
    pub fn configured(ConfiguredServer { command, args }: &ConfiguredServer) -> Self {
        let path = paths::expand_home(command.as_ref()).to_path_buf();
        let known = KNOWN
            .iter()
            .find(|known| path.ends_with(known.program))
            .unwrap_or(&GENERIC);
        Self {
            path,
            args: args.clone(),
            known,
        }
    }

    /// Returns the known servers for `family` that are installed, the best first.
    pub fn find(family: &str, root: &Path) -> Vec<Self> {
        let mut found = Vec::new();
        let mut real_paths = HashSet::new();
        for known in KNOWN.iter().filter(|known| known.family == family) {
            let in_project = PROJECT_FOLDERS.iter().filter_map(|folder| {
                which::which_global(root.join(folder).join(known.program)).ok()
            });
            // Every match on PATH is a candidate, because a version manager's stub may come before
            // the real program.
            for path in in_project.chain(installed(known.program)) {
                if known.is_new_enough(&path) && real_paths.insert(path.canonicalize().ok()) {
                    found.push(Self {
                        path,
                        args: known.args.iter().map(ToString::to_string).collect(),
                        known,
                    });
                }
            }
        }
        found
    }
}

impl KnownServer {
    /// Whether `program` is new enough to be a server. It is assumed to be if it has no version.
    fn is_new_enough(&self, program: &Path) -> bool {
        self.min_major_version == 0
            || package_major_version(program).is_none_or(|major| major >= self.min_major_version)
    }
}

/// Returns the major version of the npm package whose `bin` folder holds `program`, or `None` if
/// the program does not come from such a package.
fn package_major_version(program: &Path) -> Option<u32> {
    let real_path = program.canonicalize().ok()?;
    let bin_folder = real_path.parent()?;
    let manifest = fs::read(bin_folder.with_file_name("package.json")).ok()?;
    let manifest: Value = serde_json::from_slice(&manifest).ok()?;
    let major = manifest["version"].as_str()?.split('.').next()?;
    major.parse().ok()
}

/// Returns a sentence, without its full stop, that names each server that would do for `family`.
pub fn install_advice(family: &str) -> String {
    let servers = KNOWN.iter().filter(|known| known.family == family);
    let choices: Vec<_> = servers.map(|known| known.install).collect();
    if choices.is_empty() {
        return format!(
            "Install a language server, and name it in the config's languageServers.{family}"
        );
    }
    format!("Install {}", choices.join(" or "))
}

/// Whether any server for `family` works without a config.
pub fn is_known(family: &str) -> bool {
    KNOWN.iter().any(|known| known.family == family)
}
