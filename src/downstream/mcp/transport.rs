//! Starts an MCP server's process, and carries JSON-RPC messages to and from it, one on each line.
//!
//! Real servers are untidy, so reading is lenient. Noise on stdout is treated like stderr, and a
//! reply that is too large or cannot be parsed fails only the call that it answers.

use std::{io, mem, path::Path, sync::LazyLock};

use regex::Regex;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage, ServerResult, Tool},
    transport::Transport,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::mpsc;

use super::{env_file, settings::ServerSettings, tool_call};
use crate::{
    base::{
        blocking::blocking_if_bulky,
        error::{Failure, Result, fail},
        json,
        limits::MAX_FILE_BYTES,
        log::OrLog,
        text,
    },
    downstream::child::{self, ChildHandle, Input, StderrTail},
    shell::{Confinement, Launch, Reaper, Stream},
    workspace::paths,
};

/// The code of the JSON-RPC error that we substitute for an oversized reply.
pub const TOO_LARGE: i32 = -32_413;
/// JSON-RPC's code for a message that cannot be parsed.
const PARSE_ERROR: i32 = -32_700;
/// How many bytes are kept at each end of an oversized line. The message's id is in one of them.
const KEPT_END_BYTES: usize = 200;
/// How many messages can wait for rmcp before reading from the server pauses.
const MAX_QUEUED_MESSAGES: usize = 16;

/// A server's stdin and stdout, as the transport that rmcp needs.
pub struct Pipes {
    outgoing: Input,
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
}

/// Starts the server's process, which is not confined. Its reaper is started from `executable`.
pub async fn start(
    settings: &ServerSettings,
    executable: &Path,
    stderr: StderrTail,
) -> Result<(Pipes, ChildHandle)> {
    let reaper = Reaper::start(executable, &Confinement::default())
        .map_err(|error| Failure::io("start its reaper", error))?;
    let launch = launch_of(settings)?;
    let (to_client, incoming) = mpsc::channel(MAX_QUEUED_MESSAGES);
    let noise = stderr.clone();
    let read = |output, _| async move { read_messages(&output, &to_client, &noise).await };
    let (outgoing, child) = child::start(reaper, launch, stderr, read).await?;
    Ok((Pipes { outgoing, incoming }, child))
}

/// Works out the program, the folder and the variables with which the server starts.
fn launch_of(settings: &ServerSettings) -> Result<Launch> {
    let cwd = settings.cwd.clone();
    if !cwd.is_dir() {
        fail!(NotFound, "its cwd {} is not a folder", cwd.display());
    }
    let from_file = match &settings.env_file {
        Some(file) => env_file::read(file).map_err(|failure| failure.prefixed("envFile"))?,
        None => Vec::new(),
    };
    // Of two entries with the same name, the later one wins.
    let mut env = Vec::new();
    for (name, value) in from_file.into_iter().chain(settings.env.clone()) {
        env.push((name, value.into()));
    }
    env.push(("PWD".into(), cwd.clone().into()));
    let program = paths::expand_home(settings.command.as_ref());
    Ok(Launch {
        program: program.display().to_string().into(),
        args: settings.args.clone(),
        cwd,
        env,
        on_terminal: false,
    })
}

/// A line of the server's stdout, while it is being read.
#[derive(Default)]
struct Line {
    /// The line so far, or only its two ends if it is oversized.
    bytes: Vec<u8>,
    is_oversized: bool,
}

impl Line {
    fn push(&mut self, part: &[u8]) {
        self.bytes.extend_from_slice(part);
        self.is_oversized |= self.bytes.len() > MAX_FILE_BYTES;
        if self.is_oversized && self.bytes.len() > 2 * KEPT_END_BYTES {
            let head = &self.bytes[..KEPT_END_BYTES];
            let tail = &self.bytes[self.bytes.len() - KEPT_END_BYTES..];
            self.bytes = [head, tail].concat();
        }
    }
}

/// Passes the server's messages to rmcp, until its stdout ends.
///
/// This also returns, which ends the server, at an oversized message whose id cannot be found. The
/// call that the message answered would otherwise wait until its deadline.
async fn read_messages(
    output: &Stream,
    to_client: &mpsc::Sender<ServerJsonRpcMessage>,
    stderr: &StderrTail,
) {
    let mut buffer = Vec::new();
    let mut unfinished = Line::default();
    while output.read_or_end(&mut buffer).await {
        for part in buffer.split_inclusive(|byte| *byte == b'\n') {
            unfinished.push(part);
            if !part.ends_with(b"\n") {
                continue;
            }
            let line = mem::take(&mut unfinished);
            let parsing =
                blocking_if_bulky(line.bytes.len(), move || Ok((messages_on(&line), line)));
            let Some((messages, line)) = parsing.await.or_log("parse a server's message") else {
                return;
            };
            if messages.is_empty() && line.is_oversized && line.bytes.starts_with(b"{") {
                stderr.push(b"\n(a message on its stdout was too large to read)");
                return;
            }
            if messages.is_empty() {
                stderr.push(&line.bytes);
            }
            for message in messages {
                // This fails only if the connection has been dropped.
                let _ = to_client.send(message).await;
            }
        }
    }
}

/// Returns the messages on a line. A server of protocol 2025-03-26 may put several in an array.
fn messages_on(line: &Line) -> Vec<ServerJsonRpcMessage> {
    let Ok(batch) = serde_json::from_slice::<Vec<&RawValue>>(&line.bytes) else {
        return Vec::from_iter(parse(&line.bytes, line.is_oversized));
    };
    let items = batch.iter().map(|item| item.get().as_bytes());
    items
        .filter_map(|item| parse(item, line.is_oversized))
        .collect()
}

/// Returns the message on a line, or else an error reply to the call that the line was meant to
/// answer. Returns `None` if the line is neither a message nor recognisable as a reply.
fn parse(line: &[u8], is_oversized: bool) -> Option<ServerJsonRpcMessage> {
    let whole = String::from_utf8_lossy(line);
    // A banner without a line ending runs into the next message.
    let json = &whole[whole.find('{')?..];
    let json = &*json::without_lone_surrogates(json);
    if is_oversized {
        let limit = MAX_FILE_BYTES >> 20;
        let problem = format!("its reply is over the limit of {limit} MiB. Ask for less");
        return error_reply(json, TOO_LARGE, &problem);
    }
    match tool_call::decode(json) {
        Ok(message) if may_be_broken_tool_list(&message) => {
            Some(repair_tool_list(json).unwrap_or(message))
        }
        Ok(message) => Some(message),
        Err(error) => {
            // A log line may quote a message, and a message with a method is not a reply.
            let is_reply = json.len() == whole.len()
                && json.contains("\"jsonrpc\"")
                && !text::head(json, KEPT_END_BYTES).contains("\"method\"");
            if !is_reply {
                return None;
            }
            error_reply(
                json,
                PARSE_ERROR,
                &format!("its reply cannot be read: {error}"),
            )
        }
    }
}

/// Makes an error reply with the id of the unreadable reply `json`, if that id can be found.
fn error_reply(json: &str, code: i32, problem: &str) -> Option<ServerJsonRpcMessage> {
    // The message's own id stands before the first nested object or after the last. An "id" in
    // between belongs to the result.
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\A\{[^{]*?"id" ?: ?([0-9]+)|"id" ?: ?([0-9]+)[^{}]*\}\s*\z"#)
            .expect("a valid pattern")
    });
    let (_, [id]) = ID.captures(json)?.extract();
    let id: u64 = id.parse().ok()?;
    let reply = json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": problem}});
    serde_json::from_value(reply).ok()
}

/// rmcp tells the kind of a result by its shape, so a list with one bad tool does not fail to
/// parse. It comes out as some other kind of result.
fn may_be_broken_tool_list(message: &ServerJsonRpcMessage) -> bool {
    let ServerJsonRpcMessage::Response(reply) = message else {
        return false;
    };
    !matches!(
        reply.result,
        ServerResult::ListToolsResult(_) | ServerResult::CallToolResult(_)
    )
}

/// Parses a list of tools of which some are malformed. Returns `None` if `json` is no such list.
///
/// A malformed tool is reduced to its name, its description and its input schema. A tool without a
/// name is left out.
fn repair_tool_list(json: &str) -> Option<ServerJsonRpcMessage> {
    if !json.contains("\"tools\"") {
        return None;
    }
    let mut message: Value = serde_json::from_str(json).ok()?;
    let tools = message.pointer_mut("/result/tools")?.as_array_mut()?;
    tools.retain(|tool| tool["name"].is_string());
    for tool in tools {
        if Tool::deserialize(&*tool).is_err() {
            let schema = tool["inputSchema"].as_object().cloned().unwrap_or_default();
            *tool = json!({
                "name": tool["name"],
                "description": tool["description"].as_str(),
                "inputSchema": schema,
            });
        }
    }
    serde_json::from_value(message).ok()
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = tool_call::encode(&message).and_then(|line| {
            self.outgoing
                .send(line)
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        });
        std::future::ready(queued)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        // The server is ended through its `ChildHandle`.
        Ok(())
    }
}
