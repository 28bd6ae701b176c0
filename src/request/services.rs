//! A workspace with everything needed to run requests in it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Caller, Request, Services, admit::Dialect};
use crate::{
    base::error::{Code, Failure, Result},
    config::{self, Config},
    downstream::Servers,
    guest::Guests,
    report::Report,
    request,
    shell::{self, Policy, Shell},
    workspace::{self, Workspace},
};

#[derive(Clone)]
pub struct Sandbox(Arc<Services>);

pub fn open_workspace(config: &Config) -> Result<Workspace> {
    Workspace::open(workspace::Settings {
        root: config.root.as_deref().unwrap_or(Path::new(".")),
        scratch: config.scratch.as_deref(),
        state: config::state_folder(),
        protected: config.file.iter().cloned().chain(config::default_file()).collect(),
        read_only: config.read_only,
        confine_reads: config.confine_reads,
    })
    .map_err(|failure| failure.coded(Code::InvalidRequest))
}

pub fn shell_policy(config: &Config, workspace: &Workspace) -> Result<Policy> {
    Policy::new(
        &shell::Settings { mode: config.shell, allow_write: &config.allow_write, no_network: config.no_network },
        workspace,
    )
    .map_err(|failure| failure.coded(Code::InvalidRequest))
}

impl Sandbox {
    /// `executable` is the supernova binary, which serves as the helper processes. Needs a tokio runtime.
    pub fn open(config: Config, executable: PathBuf) -> Result<Self> {
        let guests =
            Arc::new(Guests::new(executable.clone(), config.max_heap_mb.get(), config.max_guests.get().min(4096)));
        // First, so that the engine starts while the rest is set up.
        guests.prepare();
        let workspace = Arc::new(open_workspace(&config)?);
        let servers = Arc::new(Servers::new(&config.mcp_servers, executable.clone(), workspace.root.clone()));
        let shell = Arc::new(Shell::new(shell_policy(&config, &workspace)?, executable, workspace.clone()));
        Ok(Self(Arc::new(Services { config, workspace, shell, servers, guests, recovered: Default::default() })))
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.0.workspace
    }

    /// Deals with what a dead process left half done. The next report says what was found.
    pub async fn recover(&self) {
        request::recover(&self.0).await;
    }

    pub fn admit(&self, json: &str, dialect: Dialect) -> Result<Request> {
        request::admit(json, dialect, self.0.config.max_code_chars.get())
    }

    pub async fn answer(&self, request: Result<Request>, caller: Caller) -> Report {
        match request {
            Ok(request) => request::run(self.0.clone(), request, caller).await,
            Err(failure) => self.refuse(failure),
        }
    }

    fn refuse(&self, failure: Failure) -> Report {
        Report::refusal(failure.coded(Code::InvalidRequest), self.0.config.max_return_chars.get())
    }

    /// Tells the jobs to end, without waiting. All else ends when it is dropped.
    pub fn abandon(&self) {
        self.0.shell.jobs.tell_all_to_stop();
    }

    /// Ends the jobs and other servers, and removes scratch.
    pub async fn close(&self) {
        tokio::join!(self.0.shell.jobs.stop_all(), self.0.servers.close());
        self.0.workspace.scratch.remove();
    }
}
