//! Running commands: in the foreground, or as jobs. Nothing here knows of JavaScript.
//!
//! Each command runs under a reaper, a helper process that adopts whatever the command leaves and ends
//! it, even if supernova itself is killed. Reapers confine themselves once, and are reused.

mod foreground;
mod job;
mod jobs;
mod noise;
mod policy;
mod process;
mod reaper;
mod stream;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

pub use self::{
    foreground::{Ending, Output},
    job::{Job, Until},
    noise::{Noise, clean},
    policy::{Policy, Settings},
    process::{Launch, Process, Reaper},
    reaper::{Confinement, Exit, run_reaper},
    stream::Stream,
};
use crate::{
    error::{Code, Failure, Result},
    sync::lock,
    workspace::Workspace,
};

const IDLE_REAPERS: usize = 4;

/// Nobody is there to answer a prompt or quit a pager.
const UNATTENDED: [(&str, &str); 10] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Accepts a prepared message, as for a merge. An empty one still aborts the commit.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

pub fn off() -> Failure {
    Code::Denied.because("bash is off: supernova was started with --shell off. Use read, write and edit")
}

pub struct Shell {
    pub policy: Policy,
    pub jobs: jobs::Jobs,
    executable: PathBuf,
    workspace: Arc<Workspace>,
    idle: Mutex<Vec<(Reaper, u64)>>,
}

impl Shell {
    pub fn new(policy: Policy, executable: PathBuf, workspace: Arc<Workspace>) -> Self {
        Self { policy, jobs: jobs::Jobs::default(), executable, workspace, idle: Mutex::default() }
    }

    /// Has a reaper ready, for a program that looks likely to run a command.
    pub fn prepare(&self) {
        if lock(&self.idle).is_empty() {
            self.reaper().into_iter().for_each(|reaper| self.release(reaper));
        }
    }

    /// Grants follow inodes, so a reaper is stale once scratch has been made anew.
    fn scratch_identity(&self) -> u64 {
        self.workspace
            .scratch
            .location()
            .metadata()
            .map_or(0, |metadata| std::os::unix::fs::MetadataExt::ino(&metadata))
    }

    fn reaper(&self) -> Result<Reaper> {
        if self.policy.is_off() {
            return Err(off());
        }
        self.workspace.scratch.path()?;
        while let Some((reaper, scratch)) = lock(&self.idle).pop() {
            if scratch == self.scratch_identity() && reaper.is_alive() {
                return Ok(reaper);
            }
        }
        Reaper::start(&self.executable, &self.policy.confinement(&self.workspace))
            .map_err(|error| Failure::io("start a command's reaper", error))
    }

    fn release(&self, reaper: Reaper) {
        let mut idle = lock(&self.idle);
        if idle.len() < IDLE_REAPERS {
            idle.push((reaper, self.scratch_identity()));
        }
    }

    async fn spawn(&self, mut launch: Launch, stdio: [std::os::fd::OwnedFd; 3]) -> Result<Process> {
        let reaper = self.reaper()?;
        let scratch = self.workspace.scratch.location();
        let mut env: Vec<_> = UNATTENDED.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        env.push(("TERM".into(), if launch.on_terminal { "xterm" } else { "dumb" }.into()));
        env.push(("PWD".into(), launch.cwd.display().to_string()));
        env.push(("SUPERNOVA_SCRATCH_DIR".into(), scratch.display().to_string()));
        if self.policy.needs_own_temp(&self.workspace) {
            let _ = std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700)
                .create(scratch.join("tmp"));
            env.push(("TMPDIR".into(), scratch.join("tmp").display().to_string()));
        }
        launch.env.splice(..0, env);
        reaper.run(launch, stdio).await
    }
}
