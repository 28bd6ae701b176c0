//! Talks to one running MCP server: makes the handshake, lists its tools and calls them.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rmcp::{
    ClientHandler, ErrorData, RoleClient, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest,
        Implementation, ProtocolVersion, ServerResult, Tool,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
        PeerRequestOptions, RunningService,
    },
};

use super::{
    settings::ServerSettings,
    tool_call::{Arguments, ToolResult},
    transport,
};
use crate::{
    base::{
        deadline::Deadline,
        error::{Code, Failure, Result, fail},
        text,
        value::Value,
    },
    downstream::{
        child::{ChildHandle, StderrTail},
        on_demand::Running,
    },
};

/// How long a server gets to answer the handshake. It is enough for `npx` to download the server.
const START_LIMIT: Duration = Duration::from_secs(120);
/// The most pages of a list of tools that are fetched.
const MAX_PAGES: usize = 200;
/// How long a list of tools is trusted if the server does not announce changes to it.
const UNANNOUNCED_LIST_LIFETIME: Duration = Duration::from_secs(1);
/// How long to wait for the cancellation of a call to be sent.
const CANCEL_LIMIT: Duration = Duration::from_millis(100);
/// How long to wait before a call is sent again, if the server keeps handing back its state.
const RESEND_PAUSE: Duration = Duration::from_millis(100);
/// How much of an error's `data` is quoted in its message.
const MAX_QUOTED_DATA_CHARS: usize = 2000;

/// A connection to a running MCP server. Dropping it ends the server.
pub struct Connection {
    name: String,
    service: RunningService<RoleClient, Client>,
    child: ChildHandle,
    stderr: StderrTail,
    /// Whether the server can tell us unasked that its tools have changed. It can only if it
    /// accepted `initialize`.
    announces_changes: bool,
    cached_tools: tokio::sync::Mutex<Option<ToolList>>,
}

struct ToolList {
    fetched_at: Instant,
    tools: Arc<Vec<Tool>>,
}

/// Whether a caller accepts a list of tools that was fetched earlier.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// The earlier list will do, unless there is reason to think that it is out of date.
    Cached,
    /// The server must be asked again.
    Refetch,
}

/// Our side of the protocol, which rmcp calls with what the server sends unasked.
struct Client {
    /// The version of the protocol that the server is offered.
    version: ProtocolVersion,
    /// Whether the server has announced a change to its tools since they were last listed.
    list_changed: AtomicBool,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("supernova", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(self.version.clone())
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.store(true, Ordering::Relaxed);
    }
}

impl Running for Connection {
    fn child(&self) -> &ChildHandle {
        &self.child
    }
}

impl Connection {
    /// Starts the server and makes the handshake.
    ///
    /// `initialize` is tried first, since older servers may hang or die on anything else. A server
    /// that refuses it is started again, and offered the version that [`fallback_version`] gives.
    pub(super) async fn open(
        name: &str,
        settings: &ServerSettings,
        executable: &Path,
        stderr: StderrTail,
    ) -> Result<Self> {
        let unavailable = |why: &dyn Display| {
            Code::Unavailable.because(format!(
                "the server {name} did not start: {why}{}",
                stderr.quote()
            ))
        };
        let mut version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let mut first_refusal: Option<String> = None;
        loop {
            let (pipes, child) = transport::start(settings, executable, stderr.clone())
                .await
                .map_err(|failure| unavailable(&failure))?;
            let lifecycle = if version.has_initialize() {
                ClientLifecycleMode::Initialize
            } else {
                let preferred_versions = vec![version.clone()];
                ClientLifecycleMode::Discover { preferred_versions }
            };
            let client = Client {
                version: version.clone(),
                list_changed: AtomicBool::new(false),
            };
            let handshake = client.serve_with_lifecycle(pipes, lifecycle);
            let Ok(answer) = tokio::time::timeout(START_LIMIT, handshake).await else {
                let why = format!("it gave no answer in {} s", START_LIMIT.as_secs());
                return Err(unavailable(&why));
            };
            match answer {
                Ok(service) => {
                    return Ok(Self {
                        name: name.into(),
                        service,
                        child,
                        stderr,
                        announces_changes: version.has_initialize(),
                        cached_tools: Default::default(),
                    });
                }
                Err(ClientInitializeError::JsonRpcError(error)) => {
                    tracing::debug!(name, code = error.code.0, "a server refused the handshake");
                    if let Some(first_refusal) = first_refusal {
                        return Err(unavailable(&first_refusal));
                    }
                    first_refusal = Some(format!("it answered: {}", error.message));
                    version = fallback_version(&error);
                }
                Err(
                    ClientInitializeError::ConnectionClosed(_)
                    | ClientInitializeError::TransportError { .. },
                ) => return Err(unavailable(&child.exit_reason().await)),
                Err(error) => return Err(unavailable(&error)),
            }
        }
    }

    /// Returns the server's own instructions on how to use it, if it gave any.
    pub fn instructions(&self) -> Option<String> {
        self.service
            .peer_info()?
            .instructions
            .clone()
            .filter(|text| !text.trim().is_empty())
    }

    /// Turns an error of rmcp into a failure. `what` names the request that failed.
    async fn failure(&self, what: &str, error: ServiceError) -> Failure {
        match error {
            ServiceError::McpError(error) if error.code.0 == transport::TOO_LARGE => {
                Code::TooLarge.because(format!("{what}: {}{}", error.message, self.stderr.quote()))
            }
            ServiceError::McpError(error) => error_reply_failure(what, error),
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                let reason = self.child.exit_reason().await;
                Code::Unavailable.because(format!(
                    "{what}: the server was lost ({reason}), so the call may or may not have taken \
                     effect. It was not sent again; the next call starts the server afresh{}",
                    self.stderr.quote()
                ))
            }
            other => Code::ToolFailed.because(format!("{what}: {other}{}", self.stderr.quote())),
        }
    }

    /// Returns all of the server's tools, whether or not the config allows them.
    pub(super) async fn tools(
        &self,
        freshness: Freshness,
        deadline: &Deadline,
    ) -> Result<Arc<Vec<Tool>>> {
        let what = format!("listing the tools of {}", self.name);
        match deadline
            .within(self.cached_or_fetched_tools(freshness))
            .await
        {
            Ok(Ok(tools)) => Ok(tools),
            Ok(Err(error)) => Err(self.failure(&what, error).await.coded(Code::Unavailable)),
            Err(failure) => Err(failure.and(format!(" while {what}{}", self.stderr.quote()))),
        }
    }

    async fn cached_or_fetched_tools(
        &self,
        freshness: Freshness,
    ) -> Result<Arc<Vec<Tool>>, ServiceError> {
        // The lock is held during a fetch, so that calls that arrive together can share it.
        let mut cached = self.cached_tools.lock().await;
        let client = self.service.service();
        let has_changed = client.list_changed.swap(false, Ordering::Relaxed);
        if freshness == Freshness::Cached
            && !has_changed
            && let Some(list) = cached.as_ref()
            && (self.announces_changes || list.fetched_at.elapsed() < UNANNOUNCED_LIST_LIFETIME)
        {
            return Ok(list.tools.clone());
        }
        // If the fetch fails or is dropped, the outdated list must not be used again.
        *cached = None;
        let listed = self
            .service
            .list_all_tools_with_max_pages(MAX_PAGES)
            .await?;
        let tools = Arc::new(listed.items);
        *cached = Some(ToolList {
            fetched_at: Instant::now(),
            tools: tools.clone(),
        });
        Ok(tools)
    }

    /// Calls a tool. The call is sent again only if the server asks for that, by answering with
    /// nothing but a state from which it can go on.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Arguments,
        deadline: &Deadline,
    ) -> Result<ToolResult> {
        let what = format!("{}.{tool}", self.name);
        let mut params = CallToolRequestParams::new(tool.to_owned());
        loop {
            let mut request = CallToolRequest::new(params.clone());
            request.extensions.insert(arguments.clone());
            let state = match self.send_call(&what, request, deadline).await? {
                ServerResult::CallToolResult(result) => return Ok(ToolResult::of_decoded(result)),
                ServerResult::InputRequiredResult(reply)
                    if reply.input_requests.as_ref().is_none_or(BTreeMap::is_empty) =>
                {
                    reply.request_state
                }
                ServerResult::CustomResult(_) | ServerResult::EmptyResult(_) => {
                    fail!(
                        ToolFailed,
                        "{what}: its answer does not have the form of a tool's result"
                    )
                }
                _ => None,
            };
            let Some(state) = state else {
                fail!(
                    ToolFailed,
                    "{what}: it answered with a task or a question for the user, which a program \
                     cannot follow up"
                )
            };
            // A server that is waiting for something must not be asked as fast as it can answer.
            if params.request_state.replace(state).is_some() {
                let pausing = deadline.within(tokio::time::sleep(RESEND_PAUSE)).await;
                pausing.map_err(|stop| stop.and(format!(" while {what} was still at work")))?;
            }
        }
    }

    /// Sends one request for the call `what`. If the deadline comes before the answer, the server
    /// is told to cancel it.
    async fn send_call(
        &self,
        what: &str,
        request: CallToolRequest,
        deadline: &Deadline,
    ) -> Result<ServerResult> {
        let request = ClientRequest::CallToolRequest(request);
        let sending = self
            .service
            .send_cancellable_request(request, PeerRequestOptions::no_options());
        let mut sent = match deadline.within(sending).await? {
            Ok(sent) => sent,
            Err(error) => return Err(self.failure(what, error).await),
        };
        let answer = match deadline.within(&mut sent.rx).await {
            Ok(answer) => answer.unwrap_or(Err(ServiceError::TransportClosed)),
            Err(failure) => {
                let cancelled = tokio::time::timeout(CANCEL_LIMIT, sent.cancel(None)).await;
                if !matches!(cancelled, Ok(Ok(()))) {
                    tracing::warn!(name = self.name, "cannot tell a server to cancel a call");
                }
                return Err(failure.and(format!(
                    " while waiting for {what}, which was told to cancel{}",
                    self.stderr.quote()
                )));
            }
        };
        match answer {
            Ok(result) => Ok(result),
            Err(error) => Err(self.failure(what, error).await),
        }
    }
}

/// Returns the version to offer a server that has answered `initialize` with this `refusal`. That
/// is the newest that it lists and we know, or else the first that does without `initialize`.
fn fallback_version(refusal: &ErrorData) -> ProtocolVersion {
    let supported = refusal
        .data
        .as_ref()
        .and_then(|data| data["supported"].as_array());
    let is_supported = |version: &&ProtocolVersion| {
        supported.is_some_and(|supported| supported.iter().any(|name| name == version.as_str()))
    };
    let newest = ProtocolVersion::KNOWN_VERSIONS.iter().rfind(is_supported);
    newest.cloned().unwrap_or(ProtocolVersion::NO_INITIALIZE)
}

/// Turns a JSON-RPC error into a failure. A program that catches it finds the error's `data` there.
fn error_reply_failure(what: &str, error: ErrorData) -> Failure {
    let message = format!("{what}: {}", error.message);
    let data = match error.data {
        Some(data) if !data.is_null() => data.to_string(),
        _ => return Code::ToolFailed.because(message),
    };
    let excerpt = text::shorten(&data, MAX_QUOTED_DATA_CHARS);
    Code::ToolFailed
        .because(format!("{message}\n{excerpt}"))
        .with("data", Value::Json(data))
}
