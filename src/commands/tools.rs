//! `tools.server.tool(args)` calls a tool of another MCP server.
//!
//! `downstream` starts the server and talks to it. This file checks the arguments, decides whether
//! the call may run and overlap others, and turns the tool's result into a value for the program.

use std::sync::Arc;

use rmcp::model::{ContentBlock, ResourceContents};

use super::{
    call::{Access, Call, Effect, Plan, Task, work},
    scope::Scope,
};
use crate::{
    base::{
        blocking::blocking,
        error::{Result, fail},
        json::{self, Members},
        value::Value,
    },
    downstream::{self, Arguments, Server, Tool, ToolResult},
};

/// Parses the arguments that the prelude sends: the server's name, the tool's name, and the object
/// that the program passed to the tool.
pub fn parse(args: Vec<Value>) -> Result<Call> {
    let Ok([Value::Text(server), Value::Text(tool), arguments]) = <[Value; 3]>::try_from(args)
    else {
        fail!(InvalidArgument, "call a tool as tools.server.tool({{…}})")
    };
    if let Some(problem) = find_non_json(&arguments) {
        fail!(
            InvalidArgument,
            "{server}.{tool}: args{problem}, which JSON cannot carry"
        );
    }
    let arguments = match arguments {
        Value::Undefined | Value::Null => Arguments::new("{}".into()),
        Value::Record(_) => Arguments::new(arguments.to_json()),
        _ => fail!(
            InvalidArgument,
            "{server}.{tool} takes one object, not {}. See read(\"help://tools/{server}/{tool}\")",
            arguments.describe()
        ),
    };
    let target = format!("{server}.{tool}");
    let find_tool = async move |scope: Scope| {
        let server = scope.servers.find(&server)?;
        let tool = server.tool(&tool, &scope.deadline).await?;
        let served = ServedTool { server, tool };
        let (access, effect) = served.access_and_effect();
        let run = async move |scope| served.call(arguments, &scope).await;
        Ok(Task::new(access, effect, work(run)))
    };
    Ok(Call::planned(target, Plan::NeedsTool(work(find_tool))))
}

/// Finds the first thing in `value` that has no JSON form. Returns the path to it and what it is,
/// as in `.items[2] is NaN`.
fn find_non_json(value: &Value) -> Option<String> {
    match value {
        Value::List(items) => items.iter().enumerate().find_map(|(index, item)| {
            let problem = find_non_json(item)?;
            Some(format!("[{index}]{problem}"))
        }),
        Value::Record(fields) => fields.iter().find_map(|(name, field)| {
            let problem = find_non_json(field)?;
            Some(format!(".{name}{problem}"))
        }),
        Value::Opaque(_) | Value::Regex(_) => Some(format!(" is {}", value.describe())),
        // Most servers would round an integer of more than 64 bits.
        Value::BigInt(digits)
            if digits.parse::<i64>().is_err() && digits.parse::<u64>().is_err() =>
        {
            Some(format!(" is {}", value.describe()))
        }
        Value::Number(number) if !number.is_finite() => Some(format!(" is {}", value.describe())),
        _ => None,
    }
}

/// A tool, together with the server that offers it.
pub struct ServedTool {
    pub server: Arc<Server>,
    pub tool: Tool,
}

impl ServedTool {
    /// Returns `server.tool`, by which messages name the tool.
    pub fn name(&self) -> String {
        format!("{}.{}", self.server.name, self.tool.name)
    }

    /// Says how to schedule a call of the tool. Unless it is marked read-only, it runs alone.
    pub fn access_and_effect(&self) -> (Access, Effect) {
        if downstream::only_reads(&self.tool) {
            (Access::Read, Effect::Reads)
        } else {
            (Access::Barrier, Effect::Other)
        }
    }

    /// Calls the tool, and returns its result as a value for the program.
    pub async fn call(&self, arguments: Arguments, scope: &Scope) -> Result<Value> {
        if !downstream::only_reads(&self.tool)
            && let Some(place) = scope.where_changes_are_denied()
        {
            fail!(
                Denied,
                "{} is not marked read-only, so it cannot be called {place}",
                self.name()
            );
        }
        let result = self
            .server
            .call(&self.tool.name, arguments, &scope.deadline)
            .await?;
        let name = self.name();
        // The result may be large, so it is converted on the pool.
        blocking(move || value_of_result(result, &name)).await
    }
}

/// Converts the `result` of the tool `name`, or fails if the tool reported an error.
///
/// Structured content is preferred. Without it, a lone text block becomes a string, and any other
/// blocks become an array.
fn value_of_result(result: ToolResult, name: &str) -> Result<Value> {
    let mut blocks: Vec<_> = result.content.into_iter().map(value_of_block).collect();
    let structured = result
        .structured
        .filter(|content| content != "null" || blocks.is_empty());
    if result.is_error {
        fail!(ToolFailed, "{name}: {}", error_message(&blocks, structured));
    }
    if let Some(content) = structured {
        return Ok(with_images(content, blocks));
    }
    Ok(match &blocks[..] {
        [] => "".into(),
        [Value::Text(_)] => blocks.remove(0),
        _ => Value::List(blocks),
    })
}

/// Converts one block of a result. A block that is neither text nor an image is passed on as JSON.
fn value_of_block(block: ContentBlock) -> Value {
    match block {
        ContentBlock::Text(text) => Value::Text(text.text),
        ContentBlock::Image(image) => Value::image(&image.mime_type, image.data),
        ContentBlock::Resource(ref embedded)
            if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
        {
            text.into()
        }
        // The block was parsed from JSON, so serialising it is not expected to fail.
        other => Value::Json(serde_json::to_string(&other).unwrap_or("null".into())),
    }
}

/// Returns what a tool said about its failure: its text blocks, or else its structured content.
fn error_message(blocks: &[Value], structured: Option<String>) -> String {
    let texts: Vec<_> = blocks.iter().filter_map(Value::as_text).collect();
    let message = texts.join("\n");
    if !message.trim().is_empty() {
        return message;
    }
    structured.unwrap_or_else(|| "it failed without saying why".into())
}

/// Returns the structured `content`, with the images among `blocks` added under the key `images`.
///
/// Structured content repeats what the text blocks say, so those can be dropped. The images would
/// be lost.
fn with_images(content: String, mut blocks: Vec<Value>) -> Value {
    blocks.retain(|block| block.get("type").and_then(Value::as_text) == Some("image"));
    if blocks.is_empty() {
        return Value::Json(content);
    }
    let (key, mut object) = match serde_json::from_str::<Members<'_>>(&content) {
        Ok(members) if members.get("images").is_some() => ("_images", content),
        Ok(_) => ("images", content),
        Err(_) => ("images", format!(r#"{{"value":{content}}}"#)),
    };
    json::reopen(&mut object, key);
    Value::Json(object + &Value::List(blocks).to_json() + "}")
}
