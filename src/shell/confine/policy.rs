//! How far commands are confined: what was asked for, against what the kernel can enforce.

use std::{
    env,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use serde::Deserialize;

use super::grants::Grants;
use crate::{
    base::error::{Failure, Result, fail},
    os,
    shell::reaper::messages::Confinement,
    workspace::{Workspace, paths},
};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ShellMode {
    /// Confined where the kernel can enforce it, and otherwise open
    #[default]
    Auto,
    /// Commands write only to the workspace, scratch, temp folders and caches
    Confined,
    /// Commands write wherever you can
    Open,
    /// No commands
    Off,
}

pub struct ShellChoices<'a> {
    pub mode: ShellMode,
    pub allow_write: &'a [PathBuf],
    pub no_network: bool,
}

pub struct Policy {
    /// Never `Auto`.
    pub mode: ShellMode,
    pub no_network: bool,
    pub grants: Grants,
    /// Confinement was wanted and is not to be had, and nobody has been told yet.
    must_warn: AtomicBool,
}

fn can_confine() -> bool {
    // Lets tests reach the fallback on a kernel that has Landlock.
    let hidden = cfg!(debug_assertions) && env::var_os("SUPERNOVA_TEST_NO_LANDLOCK").is_some();
    !hidden && os::write_confiner().is_some()
}

impl Policy {
    /// Refuses a guarantee that was asked for and cannot be kept.
    pub fn new(settings: &ShellChoices<'_>, workspace: &Workspace) -> Result<Self> {
        let lack = format!("this kernel cannot enforce it: it has no {}", os::WRITE_CONFINER);
        let mode = match (settings.mode, workspace.read_only) {
            (ShellMode::Auto | ShellMode::Confined, _) if can_confine() => ShellMode::Confined,
            (ShellMode::Confined, _) => {
                fail!(InvalidRequest, "--shell confined was asked for, but {lack}. Use --shell open or off")
            }
            (ShellMode::Auto, true) => {
                fail!(InvalidRequest, "--read-only must hold for commands too, but {lack}. Add --shell off")
            }
            (ShellMode::Open, true) => {
                fail!(InvalidRequest, "--read-only cannot hold with --shell open. Use --shell confined or off")
            }
            (ShellMode::Auto, false) => ShellMode::Open,
            (mode, _) => mode,
        };
        if settings.no_network && mode != ShellMode::Off && !os::can_deny_ip_sockets() {
            fail!(
                InvalidRequest,
                "--no-network was asked for, but this kernel has no {} to enforce it. Add --shell off",
                os::CALL_FILTER
            );
        }
        let mut allowed = Vec::new();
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
            allowed.push(real);
        }
        Ok(Self {
            mode,
            no_network: settings.no_network,
            grants: Grants::new(workspace, allowed),
            must_warn: AtomicBool::new(settings.mode == ShellMode::Auto && mode == ShellMode::Open),
        })
    }

    pub fn is_off(&self) -> bool {
        self.mode == ShellMode::Off
    }

    /// The first time only.
    pub fn warning(&self) -> Option<String> {
        self.must_warn.swap(false, Ordering::Relaxed).then(|| {
            format!(
                "warning: commands are not confined, because this kernel has no {}. --shell open accepts that; --shell off forbids commands",
                os::WRITE_CONFINER
            )
        })
    }

    /// Everything that a command can write, or `None` if it is not confined.
    pub fn writable(&self) -> Option<impl Iterator<Item = &PathBuf>> {
        (self.mode == ShellMode::Confined).then(|| self.grants.paths())
    }

    pub fn confinement(&self) -> Confinement {
        let writable = self.writable().map(|paths| paths.map(Into::into).collect());
        if writable.is_some() {
            self.grants.make_caches();
        }
        Confinement { writable, no_network: self.no_network }
    }
}
