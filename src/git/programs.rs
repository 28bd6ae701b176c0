//! Knows the files and the keys of its config by which a repository can make git run a program.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use gix_config::{File, file::Metadata, path::interpolate};

use super::{
    config,
    hooks::{RanDuring, is_inert, names_reviewed_hooks},
    repository::Repository,
};

/// The keys that name a program or a file to include, in lower case and without any subsection.
const PROGRAM_KEYS: &str = "browser.cmd browser.path core.alternaterefscommand core.askpass \
    core.editor core.fsmonitor core.gitproxy core.hookspath core.pager core.sshcommand \
    credential.helper diff.command diff.external diff.textconv difftool.cmd difftool.path \
    filter.clean filter.process filter.smudge gc.recentobjectshook gpg.defaultkeycommand \
    gpg.program guitool.cmd hook.command imap.tunnel include.path includeif.path init.templatedir \
    instaweb.httpd interactive.difffilter lfs.clean lfs.path lfs.smudge man.cmd man.path \
    merge.driver mergetool.cmd mergetool.path remote.receivepack remote.uploadpack remote.vcs \
    sendemail.cccmd sendemail.headercmd sendemail.sendmailcmd sendemail.tocmd sequence.editor \
    tar.command trailer.cmd trailer.command uploadpack.packobjectshook";
/// Values that switch such a key off, or that name a standard part of git.
const HARMLESS_VALUES: [&str; 12] = [
    "",
    "true",
    "false",
    "cat",
    "cache",
    "store",
    "/dev/null",
    "git-lfs clean -- %f",
    "git-lfs smudge -- %f",
    "git-lfs smudge --skip -- %f",
    "git-lfs filter-process",
    "git-lfs filter-process --skip",
];

/// What a file in a git folder means for the programs that git runs.
#[derive(Clone, Copy, PartialEq)]
pub enum ProgramSource {
    Hook,
    Config,
    /// It says where the hooks and the config are, as `commondir` does.
    Pointer,
}

impl ProgramSource {
    /// Says whether `relative`, a path inside a git folder, is a hook, a config or a pointer.
    pub fn of(relative: &Path) -> Option<Self> {
        let is = |name: &str| relative.as_os_str().eq_ignore_ascii_case(name);
        let first = relative.iter().next()?;
        if first.eq_ignore_ascii_case("hooks") && !is_inert(relative) {
            Some(Self::Hook)
        } else if is("config") || is("config.worktree") {
            Some(Self::Config)
        } else {
            is("commondir").then_some(Self::Pointer)
        }
    }
}

/// The places outside its git folder from which a repository takes programs to run.
#[derive(Default)]
pub struct NamedByConfig {
    /// The folder that `core.hooksPath` names.
    pub hooks: Option<PathBuf>,
    /// Every included file, whether its condition holds or not.
    pub includes: Vec<PathBuf>,
}

impl NamedByConfig {
    /// Reads the config of `repository`.
    pub fn of(repository: &Repository) -> Self {
        let config = config::read(Some(&repository.private));
        let mut named = Self::default();
        for section in config.sections() {
            let name = section.header().name().to_string().to_lowercase();
            if name == "core"
                && let Some(value) = section.value("hooksPath")
                && let Some(folder) = expand(&value.to_string())
            {
                named.hooks = Some(repository.top.join(folder));
            }
            if let ("include" | "includeif", Some(file)) = (&*name, &section.meta().path) {
                let values = section.values("path");
                let paths = values.iter().filter_map(|value| expand(&value.to_string()));
                let includes = paths.map(|path| file.with_file_name("").join(path));
                named.includes.extend(includes);
            }
        }
        named
    }
}

/// Returns the path that a value names, in which `~` is the home folder.
fn expand(value: &str) -> Option<PathBuf> {
    let home = env::home_dir();
    let context = interpolate::Context {
        home_dir: home.as_deref(),
        ..Default::default()
    };
    let path = gix_config::Path {
        value: value.into(),
        is_optional: false,
    };
    path.interpolate(context).ok()
}

/// One setting that makes git run a program or include a file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ProgramSetting {
    /// The section and the name, in lower case.
    key: String,
    subsection: Option<String>,
    value: String,
}

/// Returns a key by which the config `new` makes git run something that `old` does not. `git_dir`
/// is the git folder that it is for, if that is known.
pub fn new_program_key(
    old: &[u8],
    new: &[u8],
    git_dir: Option<&Path>,
    ran_during: RanDuring<'_>,
) -> Option<String> {
    let Some(after) = program_settings(new) else {
        // Git may read it differently, so nothing can be promised.
        return Some("a line that cannot be parsed".into());
    };
    let before = program_settings(old).unwrap_or_default();
    let is_reviewed = |setting: &ProgramSetting| {
        setting.key == "core.hookspath"
            && git_dir.is_some_and(|it| names_reviewed_hooks(&setting.value, it, ran_during))
    };
    // `git remote rename` moves a remote's settings to another subsection.
    let is_renamed = |setting: &ProgramSetting| {
        let is_same = |old: &ProgramSetting| old.key == setting.key && old.value == setting.value;
        setting.key.starts_with("remote.") && before.iter().any(is_same)
    };
    let mut added = after.difference(&before);
    let ProgramSetting {
        key, subsection, ..
    } = added.find(|setting| !is_reviewed(setting) && !is_renamed(setting))?;
    Some(match subsection {
        Some(subsection) => key.replacen('.', &format!(".{subsection}."), 1),
        None => key.clone(),
    })
}

/// Returns `None` if `config` cannot be parsed.
fn program_settings(config: &[u8]) -> Option<BTreeSet<ProgramSetting>> {
    let config = File::from_bytes_no_includes(config, Metadata::api(), Default::default()).ok()?;
    let mut settings = BTreeSet::new();
    for section in config.sections() {
        let header = section.header();
        for (name, value) in section.body() {
            let setting = ProgramSetting {
                key: format!("{}.{name}", header.name()).to_lowercase(),
                subsection: header.subsection_name().map(ToString::to_string),
                value: value.to_string(),
            };
            if setting.runs_program() {
                settings.insert(setting);
            }
        }
    }
    Some(settings)
}

impl ProgramSetting {
    fn runs_program(&self) -> bool {
        let key = self.key.as_str();
        let value = self.value.trim();
        match key {
            // To these keys, a word such as `true` is the name of a file.
            "include.path" | "includeif.path" | "core.hookspath" => {
                !matches!(value, "" | "/dev/null")
            }
            _ if HARMLESS_VALUES.contains(&value) => false,
            "submodule.update" => value.starts_with('!'),
            "sendemail.smtpserver" => value.contains('/'),
            // The transport `ext` runs its address as a command.
            "protocol.allow" => {
                value != "never" && matches!(self.subsection.as_deref(), None | Some("ext"))
            }
            _ if key.starts_with("alias.") => {
                let has_command = ["--exec", "bisect run", "foreach"]
                    .iter()
                    .any(|it| value.contains(it))
                    || (value.contains("rebase") && value.contains(" -x"));
                value.starts_with('!') || value.starts_with("-c") || has_command
            }
            _ => key.starts_with("pager.") || PROGRAM_KEYS.split(' ').any(|listed| listed == key),
        }
    }
}
