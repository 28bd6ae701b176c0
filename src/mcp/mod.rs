//! The MCP server: one tool, over stdio.

mod transport;

use std::{path::PathBuf, sync::Arc, time::Duration};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::json;
use tokio::sync::{Notify, RwLock};
use tokio_util::sync::CancellationToken;

use self::transport::{Arguments, Stdio};
use crate::{
    base::{
        blocking::blocking_if_bulky,
        error::{Code, Failure, Result, fail},
        threads,
    },
    commands,
    config::Config,
    report::{Outcomes, Report},
    request::{Caller, Dialect, Services, answer},
    workspace::paths,
};

const TOOL: &str = "supernova";
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
const IDLE_AFTER: Duration = threads::KEPT_IDLE_FOR.saturating_add(Duration::from_secs(1));

#[derive(Clone)]
struct McpServer {
    /// An error if no workspace was chosen. The client still gets a server that can say so.
    services: Result<Arc<Services>>,
    tool: Tool,
    ending: CancellationToken,
    /// Each call holds this for reading, so that shutting down can wait for them all.
    calls: Arc<RwLock<()>>,
    answered: Arc<Notify>,
}

/// Serves until the input ends or `ending` is cancelled. Running calls are then cancelled and waited for.
pub async fn serve(config: Config, executable: PathBuf, ending: CancellationToken) -> Result<()> {
    if config.dry_run {
        fail!(InvalidRequest, "dryRun is for `supernova run`. For a server that changes nothing, use --read-only");
    }
    crate::os::use_huge_pages(false);
    let tool = tool(&config);
    let services = match unchosen_root(&config) {
        Some(failure) => Err(failure),
        None => Ok(Services::open(config, executable)?),
    };
    if let Ok(services) = &services {
        let (shell, workspace) = (services.shell.clone(), services.workspace.clone());
        let runtime = tokio::runtime::Handle::current();
        threads::start(move || {
            let _context = runtime.enter();
            // Nearly every session runs a command, and the first should not wait for its reaper.
            shell.prepare();
            workspace.scratch.sweep();
        });
        services.recover().await;
    }
    let server = McpServer { services, tool, ending: ending.clone(), calls: Arc::default(), answered: Arc::default() };
    tokio::spawn(shrink_when_idle(server.answered.clone()));
    let (stdio, written) = Stdio::start(ending.clone()).map_err(|error| Failure::io("start a thread", error))?;
    // An error here is a client that left before its first request.
    if let Some(Ok(running)) = ending.run_until_cancelled(server.clone().serve(stdio)).await {
        let _ = running.waiting().await;
    }
    ending.cancel();
    let _all_done = server.calls.write().await;
    if let Ok(services) = &server.services {
        services.close().await;
    }
    let _ = tokio::time::timeout(Duration::from_millis(500), written).await;
    Ok(())
}

async fn shrink_when_idle(answered: Arc<Notify>) {
    loop {
        answered.notified().await;
        while tokio::time::timeout(IDLE_AFTER, answered.notified()).await.is_ok() {}
        crate::os::release_memory();
    }
}

/// Clients often start servers in `/` or the home folder, which nobody means as a project.
fn unchosen_root(config: &Config) -> Option<Failure> {
    let here = std::env::current_dir().ok().filter(|_| config.root.is_none())?;
    let is_too_wide = here.parent().is_none()
        || paths::home().and_then(|home| home.canonicalize().ok()).is_some_and(|home| home == here);
    is_too_wide.then(|| {
        Code::InvalidRequest.because(format!(
            "supernova was started in {}, which is not a project. Ask the user to add --root /path/to/project to its command in the MCP settings",
            here.display()
        ))
    })
}

fn tool(config: &Config) -> Tool {
    let source = json!({"code": {"type": "string"}, "file": {"type": "string"}, "data": {"type": "object"}});
    let mut properties = source.clone();
    properties["timeoutMs"] = json!({"type": "integer"});
    properties["programs"] = json!({"type": "array", "items": {"type": "object", "properties": source}});
    properties["mergeData"] = json!({"type": "boolean"});
    properties["parallel"] = json!({"type": "boolean"});
    Tool::new(
        TOOL,
        commands::description(config.mcp_servers.keys()),
        serde_json::Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties)]),
    )
}

fn reply(report: &Report) -> CallToolResult {
    // Some model APIs refuse an empty text block.
    let mut text = if report.text().is_empty() { "\"\"" } else { report.text() }.to_owned();
    let mut images = Vec::new();
    let mut labels = Vec::new();
    for (entry, outcome) in report.programs() {
        images.extend(outcome.images.iter().map(|image| ContentBlock::image(&image.data, &image.mime_type)));
        labels.extend((1..=outcome.images.len()).map(|number| format!("[{entry}] image {number}")));
    }
    if matches!(report.outcomes, Outcomes::Batch { .. }) && !labels.is_empty() {
        text += &format!("\nattached: {}", labels.join(", "));
    }
    let content = std::iter::once(ContentBlock::text(text)).chain(images).collect();
    if report.ok() { CallToolResult::success(content) } else { CallToolResult::error(content) }
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(TOOL, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![self.tool.clone()]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if call.name != TOOL {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {:?}: the one tool is {TOOL:?}", call.name),
                None,
            ));
        }
        let services = match &self.services {
            Ok(services) => services,
            Err(failure) => return Ok(reply(&Report::refusal(failure.clone(), usize::MAX)).into()),
        };
        let _running = self.calls.read().await;
        let caller = Caller { cancel: self.ending.child_token(), is_server: true, ..Caller::default() };
        let (cancel, activity) = (caller.cancel.clone(), caller.activity.clone());
        let arguments = context.extensions.get::<Arguments>().map_or("{}".into(), |arguments| arguments.0.clone());
        let answering = async { answer(services, services.admit_aside(arguments, Dialect::Mcp).await, caller).await };
        let report_progress = async {
            let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
            for step in 0u32.. {
                let _ = context
                    .peer
                    .notify_progress(
                        ProgressNotificationParam::new(token.clone(), step.into()).with_message(activity.describe()),
                    )
                    .await;
                tokio::time::sleep(PROGRESS_EVERY).await;
            }
        };
        let steer = async {
            context.ct.run_until_cancelled(report_progress).await;
            cancel.cancel();
            std::future::pending().await
        };
        let report = tokio::select! {
            biased;
            report = answering => report,
            never = steer => never,
        };
        self.answered.notify_one();
        // Even freeing a large result takes long.
        let replying = blocking_if_bulky(report.outcomes.bytes(), move || Ok(reply(&report)));
        Ok(replying.await.map_err(|failure| ErrorData::internal_error(failure.message, None))?.into())
    }
}
