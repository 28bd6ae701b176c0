//! Reads JSON-RPC messages from stdin and writes them to stdout, one on each line.
//!
//! rmcp's own transport drops a line that it cannot parse, which leaves the client waiting. It also
//! goes on with running calls after the input has ended. This transport answers such a line with an
//! error, and cancels the calls. `input` and `output` move the bytes.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, LazyLock},
    time::Duration,
};

use regex::Regex;
use rmcp::{
    RoleServer,
    model::{
        CallToolRequest, ClientJsonRpcMessage, ClientNotification, GetExtensions, JsonRpcRequest,
        ProtocolVersion, ServerJsonRpcMessage, ServerResult,
    },
    transport::Transport,
};
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use super::{
    batches::{Batch, Batches},
    input::Stdin,
    output::{Output, Written},
};
use crate::{
    base::{
        blocking::blocking_if_bulky,
        json::{self, Members},
        log::OrLog,
    },
    edit_text::encoding::without_bom,
};

/// A longer line is refused.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// How many messages can wait for rmcp before reading from stdin pauses.
const MAX_QUEUED_MESSAGES: usize = 64;
/// How long calls may go on after the input has ended, so that `echo request | supernova mcp` gets
/// its answer.
const GRACE_AT_END: Duration = Duration::from_millis(300);
/// JSON-RPC's error code for a message that is not JSON.
const PARSE_ERROR: i32 = -32_700;
/// JSON-RPC's error code for JSON that is not a valid request.
const INVALID_REQUEST: i32 = -32_600;

/// A call's arguments, as the JSON text that the client sent.
///
/// They travel beside the parsed message, because serde would refuse some things that JSON allows,
/// such as deep nesting or a lone surrogate.
#[derive(Clone)]
pub struct Arguments(pub Arc<str>);

/// What the task that reads stdin has found on a line.
enum Input {
    Message(Box<ClientJsonRpcMessage>),
    /// The JSON text of each item of an array.
    Batch(Vec<Box<RawValue>>),
}

/// This process's stdin and stdout, as the transport that rmcp needs.
pub struct Stdio {
    input: mpsc::Receiver<Input>,
    /// The messages of the latest batch that rmcp has yet to receive.
    unpacked: VecDeque<ClientJsonRpcMessage>,
    /// This is `None` unless the protocol that was agreed on has batches.
    batches: Option<Batches>,
    output: Output,
    shutdown: CancellationToken,
}

impl Stdio {
    /// Starts reading and writing. `shutdown` is cancelled when the client has gone.
    /// Writing ends once the transport has been dropped, and all that was sent has been written.
    pub fn start(shutdown: CancellationToken) -> io::Result<(Self, Written)> {
        let (to_server, input) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let (output, written) = Output::start(shutdown.clone())?;
        let error_output = output.clone();
        tokio::spawn(async move {
            read_lines(&to_server, &error_output)
                .await
                .or_log("read from the client");
        });
        let transport = Self {
            input,
            unpacked: VecDeque::new(),
            batches: None,
            output,
            shutdown,
        };
        Ok((transport, written))
    }

    /// Queues a line, if there is one. This fails only if the writing thread has ended.
    fn write(&self, json: Option<String>) -> io::Result<()> {
        json.map_or(Ok(()), |json| self.output.write(json))
    }

    /// Queues the messages of a batch for rmcp, and prepares to gather their replies.
    fn unpack(&mut self, items: &[Box<RawValue>]) -> io::Result<()> {
        let mut batch = Batch::default();
        for item in items {
            let parsed = match &self.batches {
                Some(_) => parse(item.get().as_bytes()),
                None => Err("only protocol 2025-03-26 has batches. Send one message a line".into()),
            };
            match parsed {
                Ok(ClientJsonRpcMessage::Request(request))
                    if batch.awaited.contains(&request.id) =>
                {
                    batch
                        .replies
                        .extend(error_reply(item.get(), "its id is used twice"));
                }
                Ok(message) => {
                    if let ClientJsonRpcMessage::Request(request) = &message {
                        batch.awaited.push(request.id.clone());
                    }
                    self.unpacked.push_back(message);
                }
                Err(problem) => batch.replies.extend(error_reply(item.get(), &problem)),
            }
        }
        let answer = match &mut self.batches {
            Some(batches) => batches.open(batch),
            None => batch.answer(),
        };
        self.write(answer)
    }

    /// Stops waiting for the reply to a request that `message` cancels, since none will come.
    fn note_cancellation(&mut self, message: &ClientJsonRpcMessage) -> io::Result<()> {
        if let Some(batches) = &mut self.batches
            && let ClientJsonRpcMessage::Notification(message) = message
            && let ClientNotification::CancelledNotification(cancelled) = &message.notification
            && let Some(id) = &cancelled.params.request_id
        {
            let answer = batches.settle(id, None);
            return self.write(answer);
        }
        Ok(())
    }

    /// Queues `message` to be written, by itself or with the other replies to its batch.
    fn queue(&mut self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let json = serde_json::to_string(message)?;
        let id = match message {
            ServerJsonRpcMessage::Response(reply) => {
                if let ServerResult::InitializeResult(agreed) = &reply.result
                    && agreed.protocol_version == ProtocolVersion::V_2025_03_26
                {
                    self.batches.get_or_insert_default();
                }
                Some(&reply.id)
            }
            ServerJsonRpcMessage::Error(reply) => reply.id.as_ref(),
            _ => None,
        };
        let line = match self.batches.as_mut().zip(id) {
            Some((batches, id)) => batches.settle(id, Some(json)),
            None => Some(json),
        };
        self.write(line)
    }

    /// Waits for the client's next message. Returns `None` at the end of the input.
    async fn next_message(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(message) = self.unpacked.pop_front() {
                return Some(message);
            }
            match self.input.recv().await? {
                Input::Message(message) => return Some(*message),
                Input::Batch(items) => self.unpack(&items).or_log("answer a batch")?,
            }
        }
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.output.end();
    }
}

/// Passes the messages on stdin to the server, and answers malformed lines itself.
///
/// This never waits for the client to read those answers, and so always sees the end of the input.
async fn read_lines(to_server: &mpsc::Sender<Input>, output: &Output) -> io::Result<()> {
    let mut stdin = BufReader::new(Stdin::open());
    loop {
        let line = read_line(&mut stdin).await?;
        if line.is_empty() {
            return Ok(());
        }
        if is_cut(&line) {
            while is_cut(&read_line(&mut stdin).await?) {
                tokio::task::yield_now().await;
            }
        }
        let reading = blocking_if_bulky(line.len(), move || Ok(read_input(&line)));
        match reading.await.map_err(io::Error::other)? {
            Ok(input) => {
                let sent = to_server.send(input).await;
                sent.map_err(|_| io::ErrorKind::BrokenPipe)?;
            }
            Err(reply) => {
                // This fails only if the writing thread has ended, and the server with it.
                let _ = reply.map(|reply| output.write(reply));
                // Endless garbage must not keep the server from seeing a signal.
                tokio::task::yield_now().await;
            }
        }
    }
}

/// Reads a line with its ending, or as much of it as is allowed. It is empty at the end of the
/// input.
async fn read_line(stdin: &mut BufReader<Stdin>) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    stdin
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await?;
    Ok(line)
}

/// Whether `line` is only the start of one that is too long.
fn is_cut(line: &[u8]) -> bool {
    line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n")
}

/// Returns what a `line` holds. If it is malformed, the error is the answer to it, if it gets one.
fn read_input(line: &[u8]) -> Result<Input, Option<String>> {
    let parsed = if is_cut(line) {
        Err(format!("it is over {} MiB", MAX_LINE_BYTES >> 20))
    } else if let Ok(items) = serde_json::from_slice(line) {
        Ok(Input::Batch(items))
    } else {
        parse(line).map(|message| Input::Message(message.into()))
    };
    parsed.map_err(|problem| {
        tracing::debug!(bytes = line.len(), "the client sent a malformed line");
        error_reply(&String::from_utf8_lossy(line), &problem)
    })
}

/// Returns the JSON text of the member `name` of `object`. The result is a slice of `object`.
fn member<'j>(object: &'j str, name: &str) -> Option<&'j str> {
    serde_json::from_str::<Members<'_>>(object).ok()?.get(name)
}

/// Parses one line. A call's arguments are left unparsed, and attached as [`Arguments`].
fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, String> {
    let line = without_bom(str::from_utf8(line).map_err(|error| error.to_string())?);
    let arguments = member(line, "params").and_then(|params| member(params, "arguments"));
    // serde gets the line with `{}` in place of the arguments.
    let without_arguments = arguments.map(|arguments| {
        let start = arguments.as_ptr().addr() - line.as_ptr().addr();
        format!("{}{{}}{}", &line[..start], &line[start + arguments.len()..])
    });
    let mut message = deserialize(without_arguments.as_deref().unwrap_or(line))
        .map_err(|error| error.to_string())?;
    // rmcp can take a malformed request for another kind of message, which would get no answer.
    match &mut message {
        ClientJsonRpcMessage::Request(request) => {
            if let Some(arguments) = arguments
                && arguments != "null"
            {
                let extensions = request.request.extensions_mut();
                extensions.insert(Arguments(arguments.into()));
            }
        }
        ClientJsonRpcMessage::Notification(_) if member(line, "id").is_none() => {}
        ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)
            if member(line, "method").is_none() => {}
        _ => return Err("it is not a request".into()),
    }
    Ok(message)
}

/// Deserializes a message. A call of a tool is tried first, because serde would get to that only
/// after it has failed with a dozen other kinds.
fn deserialize(json: &str) -> serde_json::Result<ClientJsonRpcMessage> {
    match serde_json::from_str::<JsonRpcRequest<CallToolRequest>>(json) {
        Ok(call) => Ok(ClientJsonRpcMessage::request(call.request.into(), call.id)),
        Err(_) => serde_json::from_str(json),
    }
}

/// Returns the answer to a malformed line, or `None` if no request's id can be found in the line.
fn error_reply(line: &str, problem: &str) -> Option<String> {
    let (code, id) = if json::validate(line).is_ok() {
        let is_reply = member(line, "result").is_some() || member(line, "error").is_some();
        if is_reply {
            return None;
        }
        (INVALID_REQUEST, member(line, "id")?)
    } else {
        (PARSE_ERROR, id_in_broken_json(line)?)
    };
    let id: Value = serde_json::from_str(id).ok()?;
    let error = json!({"code": code, "message": format!("the message cannot be read: {problem}")});
    Some(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string())
}

/// Returns the JSON text of the message's id from a line that is not valid JSON.
fn id_in_broken_json(line: &str) -> Option<&str> {
    // The message's own id stands before the first nested object or after the last. An "id" in
    // between belongs to the params.
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        let id = r#""id"\s*:\s*(-?[0-9]+|"(?:[^"\\]|\\.)*")"#;
        Regex::new(&format!(r"\A[^{{]*\{{[^{{]*?{id}|{id}[^{{}}]*\}}?\s*\z"))
            .expect("a valid pattern")
    });
    let (_, [id]) = ID.captures(line)?.extract();
    Some(id)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.queue(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let shutdown = self.shutdown.clone();
        let Some(message) = shutdown.run_until_cancelled(self.next_message()).await? else {
            // The input has ended.
            tokio::spawn(async move {
                tokio::time::sleep(GRACE_AT_END).await;
                shutdown.cancel();
            });
            return None;
        };
        self.note_cancellation(&message).or_log("answer a batch");
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
