//! The configured servers, each started on first use.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rmcp::model::Tool;
use tokio::sync::watch;

use super::{
    connection::Connection,
    settings::{ServerEntry, Site},
    transport::Stderr,
};
use crate::base::{
    deadline::Deadline,
    error::{Code, Result, fail},
    sync::lock,
    text,
};

pub struct Servers(BTreeMap<String, Arc<Server>>);

pub struct Server {
    pub name: String,
    settings: ServerEntry,
    site: Site,
    latest: Mutex<Option<Start>>,
}

/// One attempt to start a server. Every call that arrives meanwhile shares its outcome.
#[derive(Clone)]
struct Start {
    outcome: watch::Receiver<Option<Result<Arc<Connection>>>>,
    stderr: Stderr,
}

/// The one of `known` that is `wanted`, which may have `_` for `-`.
fn named<T>(wanted: &str, known: impl Iterator<Item = T> + Clone, name: impl Fn(&T) -> &str) -> Option<T> {
    known
        .clone()
        .find(|item| name(item) == wanted)
        .or_else(|| known.into_iter().find(|item| name(item).replace('-', "_") == wanted))
}

impl Servers {
    /// Servers run in `root`, under reapers started from `executable`.
    pub fn new(settings: &BTreeMap<String, ServerEntry>, executable: PathBuf, root: PathBuf) -> Self {
        let site = Site { executable, root };
        let server = |(name, settings): (&String, &ServerEntry)| {
            (
                name.clone(),
                Arc::new(Server {
                    name: name.clone(),
                    settings: settings.clone(),
                    site: site.clone(),
                    latest: Mutex::default(),
                }),
            )
        };
        Self(settings.iter().map(server).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Server>> + Clone {
        self.0.values()
    }

    pub fn find(&self, name: &str) -> Result<Arc<Server>> {
        match named(name, self.all(), |server| &server.name) {
            Some(server) => Ok(server.clone()),
            None if self.0.is_empty() => {
                fail!(Unavailable, "there is no server {name:?}: supernova's config has no mcpServers")
            }
            None => fail!(
                NotFound,
                "there is no server {name:?}.{} The servers: {}",
                text::did_you_mean(&text::near_names(name, self.0.keys())),
                text::some_of(self.0.keys(), 40)
            ),
        }
    }

    pub async fn close(&self) {
        let started = self.all().filter_map(|server| lock(&server.latest).take()?.outcome.borrow().clone()?.ok());
        let connections: Vec<_> = started.collect();
        for connection in &connections {
            connection.close();
        }
        for connection in connections {
            connection.ended().await;
        }
    }
}

impl Server {
    /// The start that is under way or still good, or else a new one. It goes on if its callers give up.
    fn start(self: &Arc<Self>) -> Start {
        let mut latest = lock(&self.latest);
        let is_good = |start: &Start| {
            start
                .outcome
                .borrow()
                .as_ref()
                .is_none_or(|outcome| outcome.as_ref().is_ok_and(|connection| connection.is_open()))
        };
        if let Some(start) = latest.as_ref().filter(|start| is_good(start)) {
            return start.clone();
        }
        let ((sender, outcome), server, stderr) = (watch::channel(None), self.clone(), Stderr::default());
        let start = latest.insert(Start { outcome, stderr: stderr.clone() }).clone();
        tokio::spawn(async move {
            sender
                .send(Some(Connection::open(&server.name, &server.settings, &server.site, stderr).await.map(Arc::new)))
        });
        start
    }

    pub async fn connection(self: &Arc<Self>, deadline: &Deadline) -> Result<Arc<Connection>> {
        let Start { mut outcome, stderr } = self.start();
        let started = deadline.within(async { outcome.wait_for(Option::is_some).await.ok()?.clone() }).await;
        let started = started.map_err(|failure| {
            failure.and(format!(
                " while the server {} was starting. It goes on starting: try again, or send a larger timeoutMs{}",
                self.name,
                stderr.quote()
            ))
        })?;
        started.unwrap_or_else(|| Err(Code::Unavailable.because(format!("the server {} did not start", self.name))))
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.settings
            .allow
            .as_ref()
            .is_none_or(|allowed| allowed.iter().any(|name| name.replace('-', "_") == tool.replace('-', "_")))
    }

    /// The tools that a program may call.
    pub async fn tools(self: &Arc<Self>, deadline: &Deadline) -> Result<Vec<Tool>> {
        Ok(self
            .connection(deadline)
            .await?
            .tools(true, deadline)
            .await?
            .iter()
            .filter(|tool| self.allows(&tool.name))
            .cloned()
            .collect())
    }

    pub async fn tool(self: &Arc<Self>, name: &str, deadline: &Deadline) -> Result<Tool> {
        let connection = self.connection(deadline).await?;
        let mut tools = connection.tools(false, deadline).await?;
        // Not every server says when its list changes.
        if named(name, tools.iter(), |tool| &tool.name).is_none() {
            tools = connection.tools(true, deadline).await?;
        }
        let names = || tools.iter().map(|tool| &*tool.name).filter(|name| self.allows(name));
        match named(name, tools.iter(), |tool| &tool.name) {
            Some(tool) if self.allows(&tool.name) => Ok(tool.clone()),
            Some(tool) => fail!(
                Denied,
                "{}.{} is not in that server's `allow` list. Allowed: {}",
                self.name,
                tool.name,
                text::some_of(names(), 40)
            ),
            None => fail!(
                NotFound,
                "the server {} has no tool {name:?}.{} Its tools: {}",
                self.name,
                text::did_you_mean(&text::near_names(name, names())),
                text::some_of(names(), 40)
            ),
        }
    }
}

pub fn only_reads(tool: &Tool) -> bool {
    tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
}
