//! Knows the ways in which a repository can make git run a program: its hooks, and some keys of
//! its config.

use std::{
    collections::BTreeSet,
    env, fs,
    ops::RangeInclusive,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use gix_config::{File, file::Metadata, path::interpolate};

use super::{
    config,
    index::Index,
    repository::{Repository, common_dir, is_dot_git},
    run,
};
use crate::base::log::OrLog;

/// The names of git's hooks, separated by spaces.
pub const HOOKS: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist \
    p4-post-changelist p4-pre-submit p4-prepare-changelist post-applypatch post-checkout \
    post-commit post-index-change post-merge post-receive post-rewrite post-update pre-applypatch \
    pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg \
    proc-receive push-to-checkout reference-transaction sendemail-validate update";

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
/// The subcommands besides `apply` that can write content of the caller's choice to a file, as
/// `log` does with `--output`. The others are taken to write only what a commit holds.
const EDITING_SUBCOMMANDS: &str = "archive bundle config diff format-patch log merge-file mv show";
const MICROS_PER_SECOND: i64 = 1_000_000;
/// How many microseconds the clock that stamps files may be behind the journal's.
const FILE_CLOCK_LAG: i64 = 10_000;

/// Says whether a request ran at some time in a range of microseconds since 1970.
pub type RanDuring<'a> = &'a dyn Fn(RangeInclusive<i64>) -> bool;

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

/// Whether the name of a file among hooks says that it is never run, as `pre-commit.sample` does.
pub fn is_inert(path: &Path) -> bool {
    let ending = path.extension().or(path.file_name()).unwrap_or_default();
    let inert = [
        "sample", "off", "disabled", "bak", "orig", "md", "txt", "README",
    ];
    inert.iter().any(|inert| ending == *inert)
}

/// Whether some part of `path` is named like a hook.
pub fn may_be_hook(path: &Path) -> bool {
    let mut names = path.iter().filter_map(|name| name.to_str());
    names.any(|name| {
        (name.contains('-') || name == "update") && HOOKS.split(' ').any(|hook| hook == name)
    })
}

/// Whether `folder` is the one that husky gives to `core.hooksPath`. Husky writes it anew at each
/// install, and the hooks in there only call the ones beside it.
pub fn is_huskys(folder: &Path) -> bool {
    folder.ends_with("_")
}

/// Returns the folder that holds the hooks which run when `core.hooksPath` names `folder`.
pub fn source_of_hooks(folder: &Path) -> &Path {
    match folder.parent() {
        Some(parent) if is_huskys(folder) => parent,
        _ => folder,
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

/// Whether the `value` of `core.hooksPath` names git's own folder of hooks, or hooks that came with
/// the project.
///
/// Git must track a hook in or beside the folder. But anyone can stage or commit a file, so no
/// script that would run may be the work of a request.
fn names_reviewed_hooks(value: &str, git_dir: &Path, ran_during: RanDuring<'_>) -> bool {
    let work_trees = work_trees_of(git_dir);
    let is_own_folder =
        |repository: &Repository| repository.top.join(value) == repository.common.join("hooks");
    let has_fresh_script = |repository: &Repository| {
        let mut scripts = scripts_in(source_of_hooks(&repository.top.join(value))).into_iter();
        scripts.any(|script| is_fresh(&script, repository, ran_during))
    };
    work_trees.iter().any(is_own_folder)
        || (work_trees.iter().any(|it| tracks_hooks_near(value, it))
            && !work_trees.iter().any(has_fresh_script))
}

/// Whether git tracks a hook in or beside `folder`, which starts at the top of the work tree.
fn tracks_hooks_near(folder: &str, repository: &Repository) -> bool {
    let folder = repository.top.join(folder);
    let (Ok(inside), Ok(index)) = (
        folder.strip_prefix(&repository.top),
        Index::cached(&repository.private),
    ) else {
        return false;
    };
    // This drops any `./` and any slash at the end.
    let inside: PathBuf = inside.components().collect();
    // Any script may be called `update`.
    let hooks = HOOKS.split(' ').filter(|hook| *hook != "update");
    let mut paths = hooks.flat_map(|hook| inside.ancestors().take(2).map(move |it| it.join(hook)));
    paths.any(|path| index.has_file(&path))
}

/// Returns the hooks that exist in `folder`, and the files that they link to.
fn scripts_in(folder: &Path) -> BTreeSet<PathBuf> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let hooks = HOOKS.split(' ').map(|name| folder.join(name));
    let mut scripts = BTreeSet::new();
    for hook in hooks.filter(|hook| hook.symlink_metadata().is_ok()) {
        scripts.extend(hook.canonicalize());
        scripts.insert(hook);
    }
    scripts
}

/// Whether a request may have written `script`. It has not if it has only checked out what a remote
/// has, or what the user has committed.
fn is_fresh(script: &Path, repository: &Repository, ran_during: RanDuring<'_>) -> bool {
    let Ok(file) = script.symlink_metadata() else {
        return false;
    };
    // Unlike the time of modification, this one cannot be set.
    let changed = file.ctime() * MICROS_PER_SECOND + file.ctime_nsec() / 1000;
    if !ran_during(changed..=changed + FILE_CLOCK_LAG) {
        return false;
    }
    let first_commit_among = |refs| first_commit_time(script, refs, repository);
    let is_users = |time: i64| !ran_during(time..=time.saturating_add(MICROS_PER_SECOND));
    first_commit_among("--remotes").is_none() && !first_commit_among("--all").is_some_and(is_users)
}

/// Returns the time of the first commit that has `file` as it is now, among those that `refs`
/// reach. It is in microseconds, but git knows only the second.
fn first_commit_time(file: &Path, refs: &str, repository: &Repository) -> Option<i64> {
    let content = match file.read_link() {
        Ok(target) => target.into_os_string().into_vec(),
        Err(_) if file.is_file() => fs::read(file).or_log("read a hook")?,
        Err(_) => return None,
    };
    let mut hash = run::git(&repository.private);
    hash.args(["hash-object", "--stdin"]);
    let id = run::output_for(&mut hash, &content).or_log("hash a hook")?;
    let mut log = run::git(&repository.private);
    log.args(["--literal-pathspecs", "log", refs, "--format=%ct"]);
    log.args(["--full-history", "--diff-merges=first-parent", "--no-patch"]);
    log.arg("--find-object")
        .arg(str::from_utf8(&id).ok()?.trim());
    log.arg("--").arg(file.strip_prefix(&repository.top).ok()?);
    let times = run::output(&mut log).or_log("list the commits of a hook")?;
    let times = str::from_utf8(&times).ok()?.lines();
    let first = times.filter_map(|time| time.parse::<i64>().ok()).min()?;
    Some(first.saturating_mul(MICROS_PER_SECOND))
}

/// Returns the checkouts that share the config in `git_dir`.
fn work_trees_of(git_dir: &Path) -> Vec<Repository> {
    let common = common_dir(git_dir);
    let mut tops = Vec::new();
    if is_dot_git(&common) {
        tops.push(common.with_file_name(""));
    } else if let Some(top) = config::read(Some(&common)).string("core.worktree") {
        // This is a submodule.
        tops.extend(common.join(top.to_string()).canonicalize());
    }
    for linked in common
        .join("worktrees")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        // A worktree whose record cannot be read tracks no hooks that we know of.
        if let Ok(dot_git) = fs::read_to_string(linked.path().join("gitdir")) {
            tops.push(linked.path().join(dot_git.trim_end()).with_file_name(""));
        }
    }
    tops.iter().filter_map(|top| Repository::at(top)).collect()
}

/// What git is doing when it changes a file.
#[derive(Clone, Copy, PartialEq)]
pub enum GitActivity {
    /// It writes what a commit or a stash holds, or keeps its own records.
    CheckingOut,
    /// It applies a patch, for which it removes all the files and then writes them anew.
    Applying,
    /// It changes files in another way that its caller chooses, as `git mv` does.
    Editing,
}

impl GitActivity {
    /// Judges a process by the `command_lines` of itself and then of its ancestors. Returns `None`
    /// unless it is git.
    ///
    /// The outermost git decides, because `git stash` has `git apply` do part of its work.
    pub fn of(command_lines: impl Iterator<Item = Vec<String>>) -> Option<Self> {
        let is_git = |words: &Vec<String>| {
            let program = words.first().and_then(|word| word.rsplit('/').next());
            matches!(program, Some("git" | "git-lfs"))
        };
        let words = command_lines.take_while(is_git).last()?;
        let mut words = words.iter().skip(1);
        while let Some(word) = words.next() {
            if matches!(&**word, "-C" | "-c" | "--git-dir" | "--work-tree") {
                words.next();
            } else if word == "apply" {
                return Some(Self::Applying);
            } else if !word.starts_with('-') {
                let is_editing = EDITING_SUBCOMMANDS.split(' ').any(|listed| listed == word);
                return Some(if is_editing {
                    Self::Editing
                } else {
                    Self::CheckingOut
                });
            }
        }
        Some(Self::CheckingOut)
    }
}
