//! The MCP server, which offers one tool over stdin and stdout. `supernova mcp` calls [`serve`].
//!
//! The rmcp library implements the protocol, and this file handles its calls: it passes a call's
//! arguments to a sandbox, reports progress meanwhile, and turns the report into a reply.
//! `definition` describes the tool, and `hosting` loads the config. `roots` asks the client where
//! it is, and `following` chooses the workspace from that. `transport` reads and writes the lines,
//! with `batches` for those that hold several messages, and with `input` and `output` for stdin and
//! stdout.

mod batches;
mod definition;
mod following;
mod hosting;
mod input;
mod output;
mod roots;
mod transport;

use std::{
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ProgressToken,
        ServerCapabilities, ServerConfig, Tool,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::Value;
use tokio::sync::{Notify, RwLock, mpsc};
use tokio_util::sync::CancellationToken;

use self::{
    definition::TOOL,
    following::Follower,
    hosting::{Hosting, LoadConfig},
    transport::{Arguments, Stdio},
};
use crate::{
    api::{Activity, Request, Sandbox},
    base::{
        blocking::blocking_if_bulky,
        error::{Failure, Result},
        sync::lock,
        threads,
    },
    report::{Outcomes, Report},
    request::Event,
};

/// How often a running call reports its progress, if the client asked for that.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// How many events of a call can wait for its progress to take note of them.
const MAX_QUEUED_EVENTS: usize = 64;
/// How long the server must rest before it hands free memory back to the system. This is just long
/// enough for the pool's idle threads to exit, since each holds on to free memory of its own.
const IDLE_AFTER: Duration = threads::KEPT_IDLE_FOR.saturating_add(Duration::from_secs(1));

#[derive(Clone)]
struct McpServer {
    hosting: Arc<Hosting>,
    follower: Arc<Mutex<Follower>>,
    tool: Tool,
    instructions: String,
    /// Cancelled when the server is to end, which cancels every running call.
    shutdown: CancellationToken,
    /// Each call holds this for reading, so that shutting down can wait for them all.
    calls: Arc<RwLock<()>>,
    /// Notified at the end of each call.
    answered: Arc<Notify>,
}

/// Serves until the input ends or `shutdown` is cancelled. Running calls are then cancelled and
/// waited for.
pub async fn serve(
    load: LoadConfig,
    executable: PathBuf,
    shutdown: CancellationToken,
) -> Result<()> {
    let follower = Follower::new();
    let (hosting, config, root) = Hosting::start(load, executable, follower.start.as_deref()).await;
    if let Err(failure) = &root {
        // Clients copy stderr to their log. If it is closed, the calls still report the failure.
        let _ = writeln!(std::io::stderr(), "error: {failure}");
    }
    let server = McpServer {
        hosting: hosting.into(),
        follower: Arc::new(follower.into()),
        tool: definition::tool(&config),
        instructions: definition::instructions(&config, root.ok().flatten().as_deref()),
        shutdown: shutdown.clone(),
        calls: Arc::default(),
        answered: Arc::default(),
    };
    tokio::spawn(shrink_when_idle(server.answered.clone()));
    let (stdio, written) =
        Stdio::start(shutdown.clone()).map_err(|error| Failure::io("start a thread", error))?;
    // An error here means that the client left before its first request.
    if let Some(Ok(running)) = shutdown
        .run_until_cancelled(server.clone().serve(stdio))
        .await
    {
        let served = running.waiting().await;
        if served.is_err() {
            tracing::error!("the task that serves the client has failed");
        }
    }
    tracing::info!("the MCP server is shutting down");
    shutdown.cancel();
    let _all_done = server.calls.write().await;
    server.hosting.close().await;
    if !written.finish().await {
        // Stderr may be as full as stdout is.
        let warning = b"the client has stopped reading, so the last replies are lost\n";
        crate::os::write_without_waiting(std::io::stderr(), warning);
    }
    Ok(())
}

/// Hands free memory back to the system each time that a run of calls is followed by a rest.
async fn shrink_when_idle(answered: Arc<Notify>) {
    loop {
        answered.notified().await;
        // Each further answer starts the wait again.
        while let Ok(()) = tokio::time::timeout(IDLE_AFTER, answered.notified()).await {}
        crate::os::release_memory();
    }
}

/// Turns a report into a reply, which is one text block followed by any images.
fn reply(report: &Report) -> CallToolResult {
    let mut text = report.text().to_owned();
    // Some model APIs refuse an empty text block.
    if text.is_empty() {
        text.push_str("\"\"");
    }
    let mut images = Vec::new();
    let mut labels = Vec::new();
    for (entry, outcome) in report.programs() {
        for (index, image) in outcome.images().iter().enumerate() {
            images.push(ContentBlock::image(&image.data, &image.mime_type));
            labels.push(format!("[{entry}] image {}", index + 1));
        }
    }
    // In a batch, the model could not otherwise tell which program an image came from.
    if matches!(report.outcomes, Outcomes::Batch { .. }) && !labels.is_empty() {
        text += &format!("\nattached: {}", labels.join(", "));
    }
    let mut content = vec![ContentBlock::text(text)];
    content.extend(images);
    if report.ok() {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    }
}

/// Tells the client at intervals what a call is doing, until its `events` end.
async fn report_progress(
    context: &RequestContext<RoleServer>,
    token: ProgressToken,
    mut events: mpsc::Receiver<Event>,
) {
    let activity = Activity::default();
    let following = async {
        while let Some(event) = events.recv().await {
            activity.follow(&event);
        }
    };
    let reporting = async {
        for step in 0u32.. {
            let progress = ProgressNotificationParam::new(token.clone(), step.into())
                .with_message(activity.describe());
            // This fails only if the client has gone, which ends the server anyway.
            let _ = context.peer.notify_progress(progress).await;
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
    };
    tokio::select! {
        () = following => {}
        () = reporting => {}
    }
}

/// Whether the client says that the session which makes a call may change nothing. Codex confines
/// only its own tools, and leaves it to a server to heed this.
fn is_read_only(context: &RequestContext<RoleServer>) -> bool {
    let says_so = |turn: &Value| turn["sandbox_mode"] == "read-only";
    match context.meta.get("x-codex-turn-metadata") {
        // Elsewhere, Codex sends the same object as JSON text.
        Some(Value::String(json)) => serde_json::from_str(json).is_ok_and(|turn| says_so(&turn)),
        turn => turn.is_some_and(says_so),
    }
}

/// Returns the reply to a call that cannot run.
fn refusal(failure: Failure) -> CallToolResponse {
    reply(&Report::refusal(failure, usize::MAX)).into()
}

impl McpServer {
    /// Returns the folder that the client is in, or `None` if the user has named the root. An `Err`
    /// is the reply that the call gets instead of running.
    async fn locate_client(
        &self,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<PathBuf>, Box<CallToolResponse>> {
        if self.hosting.has_fixed_root().map_err(refusal)? {
            return Ok(None);
        }
        let patience = lock(&self.follower).patience();
        let asked = roots::ask(call, context, patience).await;
        let roots = asked.map_err(CallToolResponse::from)?;
        Ok(Some(lock(&self.follower).follow(roots).map_err(refusal)?))
    }

    /// Runs the request in a call's arguments, and reports its progress meanwhile. `workspace` is
    /// the folder that the client is in. Returns `None` if the client cancels the call.
    async fn run_request(
        &self,
        sandbox: &Sandbox,
        workspace: Option<PathBuf>,
        context: &RequestContext<RoleServer>,
    ) -> Option<Report> {
        let arguments = match context.extensions.get::<Arguments>() {
            Some(Arguments(json)) => json.clone(),
            None => "{}".into(),
        };
        let mut request = Request::tool_call(arguments).workspace(workspace);
        if is_read_only(context) {
            request = request.read_only();
        }
        let mut progress = None;
        if let Some(token) = context.meta.get_progress_token() {
            let (sender, events) = mpsc::channel(MAX_QUEUED_EVENTS);
            request = request.events(sender);
            progress = Some(report_progress(context, token, events));
        }
        let reporting = async {
            if let Some(progress) = progress {
                progress.await;
            }
            std::future::pending().await
        };
        let answering = sandbox.start(request).or_cancel(self.shutdown.cancelled());
        tokio::select! {
            biased;
            report = answering => Some(report),
            // The run is dropped, so the next reply says what it left.
            () = context.ct.cancelled() => None,
            never = reporting => never,
        }
    }
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(TOOL, env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        lock(&self.follower).has_announced_change = true;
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
        let _running = self.calls.read().await;
        let locating = self.locate_client(&call, &context);
        let workspace = match self.shutdown.run_until_cancelled(locating).await {
            Some(Ok(workspace)) => workspace,
            Some(Err(reply)) => return Ok(*reply),
            None => return Err(ErrorData::internal_error("the server is ending", None)),
        };
        // A call that was cancelled while the client was being asked must not start now.
        if context.ct.is_cancelled() {
            return Err(ErrorData::internal_error("the call was cancelled", None));
        }
        let report = match self.hosting.sandbox(workspace.as_deref()).await {
            Ok(sandbox) => self.run_request(sandbox, workspace, &context).await,
            Err(failure) => return Ok(refusal(failure)),
        };
        self.answered.notify_one();
        let Some(report) = report else {
            return Err(ErrorData::internal_error("the call was cancelled", None));
        };
        // The report moves into the closure, because even freeing a large one takes long.
        let replying = blocking_if_bulky(report.outcomes.bytes(), move || Ok(reply(&report)));
        match replying.await {
            Ok(result) => Ok(result.into()),
            Err(failure) => Err(ErrorData::internal_error(failure.message, None)),
        }
    }
}
