//! Finds the configured MCP servers and their tools by name. A server starts on its first use.
//!
//! Each group of an embedder's functions counts as a server that needs no process.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use rmcp::model::Tool;

use super::{
    connection::{Connection, Freshness},
    function::Function,
    settings::ServerEntry,
    tool_call::{Arguments, ToolResult},
};
use crate::{
    base::{
        deadline::Deadline,
        error::{Result, fail},
        text,
    },
    downstream::on_demand::OnDemand,
};

/// The most names that an error message lists.
const MAX_LISTED: usize = 40;

/// All the MCP servers of the config, by name.
pub struct Servers(BTreeMap<String, Arc<Server>>);

/// One configured MCP server, which may or may not be running.
pub struct Server {
    /// The server's key in the config's `mcpServers`.
    pub name: String,
    provider: Provider,
    /// supernova's executable, which serves as the server's reaper.
    executable: PathBuf,
    /// The root of the workspace.
    root: PathBuf,
    running: OnDemand<Connection>,
}

/// Where a server's tools come from.
enum Provider {
    Process(Box<ServerEntry>),
    Functions(Vec<Function>),
}

/// Finds the item whose name is `wanted`. If none matches exactly, `wanted` may have `_` in place
/// of each `-`, since a program writes it as a JavaScript identifier.
fn find_by_name<T>(
    wanted: &str,
    mut items: impl Iterator<Item = T> + Clone,
    name_of: impl Fn(&T) -> &str,
) -> Option<T> {
    let exact = items.clone().find(|item| name_of(item) == wanted);
    exact.or_else(|| items.find(|item| name_of(item).replace('-', "_") == wanted))
}

impl Servers {
    /// Sets up the servers without starting any. They will run in `root`, under reapers that are
    /// started from `executable`.
    pub fn new(
        settings: &BTreeMap<String, ServerEntry>,
        functions: &[Function],
        executable: &Path,
        root: &Path,
    ) -> Self {
        let mut servers = BTreeMap::new();
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for function in functions {
            groups
                .entry(function.group())
                .or_default()
                .push(function.clone());
        }
        let processes = settings
            .iter()
            .map(|(name, entry)| (name.as_str(), Provider::Process(entry.clone().into())));
        let groups = groups
            .into_iter()
            .map(|(name, group)| (name, Provider::Functions(group)));
        for (name, provider) in processes.chain(groups) {
            let server = Server {
                name: name.into(),
                provider,
                executable: executable.into(),
                root: root.into(),
                running: OnDemand::default(),
            };
            servers.insert(name.into(), Arc::new(server));
        }
        Self(servers)
    }

    /// Returns every server in order of name, including those whose entry cannot be used.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Server>> + Clone {
        self.0.values()
    }

    /// Returns the server called `name`, or an error that lists the servers that there are.
    pub fn find(&self, name: &str) -> Result<Arc<Server>> {
        match find_by_name(name, self.all(), |server| &server.name) {
            Some(server) => Ok(server.clone()),
            None if self.0.is_empty() => {
                fail!(
                    Unavailable,
                    "there is no server {name:?}: supernova's config has no mcpServers"
                )
            }
            None => fail!(
                NotFound,
                "there is no server {name:?}.{} The servers: {}",
                text::did_you_mean(&text::near_names(name, self.0.keys())),
                text::some_of(self.0.keys(), MAX_LISTED)
            ),
        }
    }

    /// Ends the servers that are running, and waits for them.
    pub async fn close(&self) {
        OnDemand::close_all(self.0.values().map(|server| &server.running).collect()).await;
    }
}

impl Server {
    /// Returns the connection to this server, and starts the server if it is not running.
    async fn connection(
        &self,
        entry: &ServerEntry,
        deadline: &Deadline,
    ) -> Result<Arc<Connection>> {
        let settings = match &entry.0 {
            Ok(settings) => settings,
            Err(problem) => fail!(
                Unavailable,
                "the server {} cannot be used: {problem}",
                self.name
            ),
        };
        let open = |stderr| {
            let settings = settings.in_workspace(&self.root);
            let name = self.name.clone();
            let executable = self.executable.clone();
            async move { Connection::open(&name, &settings, &executable, stderr).await }
        };
        self.running
            .get(&format!("the server {}", self.name), deadline, open)
            .await
    }

    /// Whether the config lets programs call `tool`.
    pub fn allows(&self, tool: &str) -> bool {
        match &self.provider {
            Provider::Process(entry) => {
                entry.0.as_ref().is_ok_and(|settings| settings.allows(tool))
            }
            Provider::Functions(_) => true,
        }
    }

    /// Returns every tool of the server, including those that a program may not call.
    async fn all_tools(&self, freshness: Freshness, deadline: &Deadline) -> Result<Arc<Vec<Tool>>> {
        match &self.provider {
            Provider::Process(entry) => {
                self.connection(entry, deadline)
                    .await?
                    .tools(freshness, deadline)
                    .await
            }
            Provider::Functions(group) => Ok(Arc::new(
                group.iter().map(|function| function.tool.clone()).collect(),
            )),
        }
    }

    /// Returns what the server says about how to use it.
    pub async fn instructions(&self, deadline: &Deadline) -> Result<Option<String>> {
        match &self.provider {
            Provider::Process(entry) => Ok(self.connection(entry, deadline).await?.instructions()),
            Provider::Functions(_) => Ok(None),
        }
    }

    /// Calls the tool that has exactly this name.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Arguments,
        deadline: &Deadline,
    ) -> Result<ToolResult> {
        match &self.provider {
            Provider::Process(entry) => {
                self.connection(entry, deadline)
                    .await?
                    .call(tool, arguments, deadline)
                    .await
            }
            Provider::Functions(group) => {
                match group.iter().find(|function| function.tool.name == tool) {
                    Some(function) => deadline.within(function.call(arguments)).await?,
                    None => fail!(NotFound, "there is no function {}.{tool}", self.name),
                }
            }
        }
    }

    /// Asks the server for its tools, and returns those that a program may call.
    pub async fn tools(self: &Arc<Self>, deadline: &Deadline) -> Result<Vec<Tool>> {
        let tools = self.all_tools(Freshness::Refetch, deadline).await?;
        let allowed = tools.iter().filter(|tool| self.allows(&tool.name));
        Ok(allowed.cloned().collect())
    }

    /// Returns the tool called `name`. Fails if there is none, or if a program may not call it.
    pub async fn tool(self: &Arc<Self>, name: &str, deadline: &Deadline) -> Result<Tool> {
        let mut tools = self.all_tools(Freshness::Cached, deadline).await?;
        // The tool may be new, and not every server says when its list changes.
        if find_by_name(name, tools.iter(), |tool| &tool.name).is_none() {
            tools = self.all_tools(Freshness::Refetch, deadline).await?;
        }
        let allowed_names = || {
            tools
                .iter()
                .map(|tool| &*tool.name)
                .filter(|name| self.allows(name))
        };
        match find_by_name(name, tools.iter(), |tool| &tool.name) {
            Some(tool) if self.allows(&tool.name) => Ok(tool.clone()),
            Some(tool) => fail!(
                Denied,
                "{}.{} is not in that server's `allow` list. Allowed: {}",
                self.name,
                tool.name,
                text::some_of(allowed_names(), MAX_LISTED)
            ),
            None => fail!(
                NotFound,
                "the server {} has no tool {name:?}.{} Its tools: {}",
                self.name,
                text::did_you_mean(&text::near_names(name, allowed_names())),
                text::some_of(allowed_names(), MAX_LISTED)
            ),
        }
    }
}

/// Whether the server says that `tool` changes nothing.
pub fn only_reads(tool: &Tool) -> bool {
    tool.annotations
        .as_ref()
        .is_some_and(|hints| hints.read_only_hint == Some(true))
}
