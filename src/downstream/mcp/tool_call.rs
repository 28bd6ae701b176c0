//! Carries a tool's arguments and its structured result past rmcp as JSON text.
//!
//! Both may be large, and nothing in the host looks inside them. rmcp would make a tree of each and
//! copy that, and every such tree takes several times the memory of the text.

use std::{io, sync::Arc};

use rmcp::model::{
    CallToolResult, ClientJsonRpcMessage, ClientRequest, ContentBlock, ServerJsonRpcMessage,
    ServerResult,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{base::json, ipc::channel::json_line};

/// The arguments of a call, as the JSON text of an object on one line. They travel among the
/// extensions of rmcp's request, and [`encode`] puts them in their place.
#[derive(Clone)]
pub struct Arguments(pub(super) Arc<String>);

/// What a tool answered.
#[derive(Default)]
pub struct ToolResult {
    pub content: Vec<ContentBlock>,
    /// The structured content, as compact JSON text.
    pub structured: Option<String>,
    pub is_error: bool,
}

impl Arguments {
    /// Takes `json`, which must be an object without line breaks.
    pub fn new(json: String) -> Self {
        Self(json.into())
    }
}

impl ToolResult {
    /// Takes a result that [`decode`] has made.
    pub(super) fn of_decoded(result: CallToolResult) -> Self {
        let structured = match result.structured_content {
            Some(Value::String(json)) => Some(json),
            _ => None,
        };
        Self {
            content: result.content,
            structured,
            is_error: result.is_error == Some(true),
        }
    }
}

/// Writes `message` as one line, with its [`Arguments`] if it has any.
pub(super) fn encode(message: &ClientJsonRpcMessage) -> io::Result<Vec<u8>> {
    if let ClientJsonRpcMessage::Request(sent) = message
        && let ClientRequest::CallToolRequest(call) = &sent.request
        && let Some(Arguments(arguments)) = call.extensions.get()
    {
        let mut envelope = serde_json::to_value(message)?;
        let params = envelope.as_object_mut().and_then(|it| it.remove("params"));
        let params = params.ok_or(io::ErrorKind::InvalidInput)?;
        let mut line = envelope.to_string();
        json::reopen(&mut line, "params");
        line += &params.to_string();
        json::reopen(&mut line, "arguments");
        return Ok([&line, arguments.as_str(), "}}\n"].concat().into());
    }
    json_line(message)
}

/// Parses a `message`. The structured content of a tool's result is left as a string of JSON.
pub(super) fn decode(message: &str) -> serde_json::Result<ServerJsonRpcMessage> {
    let Some(structured) = structured_content(message) else {
        return decode_leniently(message);
    };
    let start = structured.as_ptr().addr() - message.as_ptr().addr();
    let without = [&message[..start], &message[start + structured.len()..]].join("null");
    let mut decoded = decode_leniently(&without)?;
    if let ServerJsonRpcMessage::Response(reply) = &mut decoded
        && let ServerResult::CallToolResult(result) = &mut reply.result
    {
        result.structured_content = Some(json::compact(structured).into());
    }
    Ok(decoded)
}

/// Parses a `message`. A malformed block of a tool's result becomes a text with its JSON, since
/// rmcp would otherwise take the whole result for one of another kind.
fn decode_leniently(message: &str) -> serde_json::Result<ServerJsonRpcMessage> {
    let decoded = serde_json::from_str(message)?;
    let is_unknown_result = matches!(&decoded, ServerJsonRpcMessage::Response(reply)
        if matches!(reply.result, ServerResult::CustomResult(_)));
    if !is_unknown_result {
        return Ok(decoded);
    }
    let mut message: Value = serde_json::from_str(message)?;
    let content = message.pointer_mut("/result/content");
    for block in content.and_then(Value::as_array_mut).into_iter().flatten() {
        if ContentBlock::deserialize(&*block).is_err() {
            *block = json!({"type": "text", "text": block.to_string()});
        }
    }
    serde_json::from_value(message)
}

/// Returns the part of `message` that is the structured content of its result.
fn structured_content(message: &str) -> Option<&str> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        #[serde(borrow)]
        result: json::Members<'a>,
    }
    let reply: Reply<'_> = serde_json::from_str(message).ok()?;
    reply.result.get("structuredContent")
}
