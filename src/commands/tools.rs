//! `tools.server.tool(args)`, and `read({query, indexed:true})`, which is a call of `isearch`.

use std::sync::{Arc, OnceLock};

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ResourceContents};
use serde::Deserialize;

use super::{Scope, access::Access, args::Options, read::find};
use crate::{
    base::{
        deadline::Deadline,
        error::{Code, Result, fail},
        sync::blocking,
        value::Value,
    },
    downstream::{self, Server, Servers, Tool},
    search::{Document, Status},
};

type ServedTool = (Arc<Server>, Tool);

const INDEX_TOOL: &str = "isearch";

pub struct ToolCall {
    /// `None` for an indexed read, which takes any server that has the tool.
    server: Option<String>,
    tool: String,
    arguments: JsonObject,
    /// Whether the call is a read or a barrier is known only once its server has listed its tools.
    found: Arc<OnceLock<Result<ServedTool>>>,
    is_being_found: OnceLock<()>,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    path: String,
    line: usize,
}

/// What in `value` has no JSON form, and where.
fn not_json(value: &Value) -> Option<String> {
    match value {
        Value::List(items) => {
            items.iter().enumerate().find_map(|(index, item)| Some(format!("[{index}]{}", not_json(item)?)))
        }
        Value::Record(fields) => fields.iter().find_map(|(name, field)| Some(format!(".{name}{}", not_json(field)?))),
        Value::Opaque(_) | Value::Regex { .. } => Some(format!(" is {}", value.describe())),
        Value::Number(number) if !number.is_finite() => Some(format!(" is {}", value.describe())),
        _ => None,
    }
}

impl ToolCall {
    fn new(server: Option<String>, tool: String, arguments: JsonObject) -> Self {
        Self { server, tool, arguments, found: Arc::default(), is_being_found: OnceLock::new() }
    }

    pub fn parse(args: Vec<Value>) -> Result<Self> {
        let Ok([Value::Text(server), Value::Text(tool), arguments]) = <[Value; 3]>::try_from(args) else {
            fail!(InvalidArgument, "call a tool as tools.server.tool({{…}})")
        };
        if let Some(problem) = not_json(&arguments) {
            fail!(InvalidArgument, "{server}.{tool}: args{problem}, which JSON cannot carry");
        }
        let json = if arguments.is_absent() { "{}".into() } else { arguments.to_json() };
        let Ok(object) = serde_json::from_str(&json) else {
            fail!(
                InvalidArgument,
                "{server}.{tool} takes one object, not {}. See read(\"help://tools/{server}/{tool}\")",
                arguments.describe()
            )
        };
        Ok(Self::new(Some(server), tool, object))
    }

    /// For a `read` whose `indexed` is true.
    pub fn indexed(args: Vec<Value>) -> Result<Self> {
        let mut options = Options::new("read", args, &["path"])?;
        options.only_with("indexed", &["query", "path", "indexed"])?;
        let (query, path) = (options.required_text("query")?, options.text("path")?.unwrap_or(".".into()));
        Ok(Self::new(
            None,
            INDEX_TOOL.into(),
            JsonObject::from_iter([("query".into(), query.into()), ("path".into(), path.into())]),
        ))
    }

    pub fn target(&self) -> String {
        self.server.as_ref().map_or(self.tool.clone(), |server| format!("{server}.{}", self.tool))
    }

    /// `None` until [`Self::find`] has finished.
    pub fn access(&self) -> Option<Access> {
        Some(if self.found.get()?.as_ref().is_ok_and(|(_, tool)| !downstream::only_reads(tool)) {
            Access::Barrier
        } else {
            Access::Read
        })
    }

    /// The first time, the work of finding the tool. It also gives its failure, in case the call never runs.
    pub fn find(&self, scope: &Scope) -> Option<impl Future<Output = Result<()>> + use<>> {
        self.is_being_found.set(()).ok()?;
        let (server, tool, found, servers, deadline) =
            (self.server.clone(), self.tool.clone(), self.found.clone(), scope.servers.clone(), scope.deadline.clone());
        Some(async move {
            let outcome = match server.map(|server| servers.find(&server)) {
                Some(Ok(server)) => server.tool(&tool, &deadline).await.map(|tool| (server, tool)),
                Some(Err(failure)) => Err(failure),
                None => find_index(&servers, &deadline).await,
            };
            found.get_or_init(|| outcome).as_ref().map(drop).map_err(Clone::clone)
        })
    }

    pub async fn run(self, scope: Scope) -> Result<Value> {
        let (server, tool) =
            self.found.get().cloned().unwrap_or_else(|| Err(Code::Internal.because("the tool was not looked up")))?;
        let name = format!("{}.{}", server.name, tool.name);
        let forbidden = [
            (scope.files.workspace.read_only, "under --read-only"),
            (scope.dry_run, "under --dry-run"),
            (scope.checkpoint.is_some(), "inside a checkpoint"),
        ];
        if let Some((_, place)) = forbidden.iter().find(|(applies, _)| *applies && !downstream::only_reads(&tool)) {
            fail!(Denied, "{name} is not marked read-only, so it cannot be called {place}");
        }
        if let (None, Some(path)) = (&self.server, self.arguments.get("path").and_then(|path| path.as_str())) {
            scope.files.resolve_inside(path)?;
        }
        let result =
            server.connection(&scope.deadline).await?.call(&tool.name, self.arguments, &scope.deadline).await?;
        let value = value_of(result, &name)?;
        if self.server.is_some() { Ok(value) } else { blocking(move || view_of_hits(&value, &name, &scope)).await }
    }
}

async fn find_index(servers: &Servers, deadline: &Deadline) -> Result<(Arc<Server>, Tool)> {
    let mut failure = Code::Unavailable.because(format!(
        "indexed:true needs a server in mcpServers with a tool named {INDEX_TOOL}. read({{query}}) works without one"
    ));
    for server in servers.all().filter(|server| server.allows(INDEX_TOOL)) {
        match server.tool(INDEX_TOOL, deadline).await {
            Ok(tool) => return Ok((server.clone(), tool)),
            Err(other) if deadline.is_due() => return Err(other),
            Err(other) if other.code != Code::NotFound => failure = failure.and(format!("\n{other}")),
            Err(_) => {}
        }
    }
    Err(failure)
}

fn value_of(result: CallToolResult, name: &str) -> Result<Value> {
    let block = |block: ContentBlock| match block {
        ContentBlock::Text(text) => Value::Text(text.text),
        ContentBlock::Image(image) => Value::image(&image.mime_type, image.data),
        ContentBlock::Resource(ref embedded)
            if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
        {
            text.into()
        }
        other => Value::Json(serde_json::to_string(&other).unwrap_or("null".into())),
    };
    let (mut blocks, structured): (Vec<_>, _) = (
        result.content.into_iter().map(block).collect(),
        result.structured_content.filter(|content| !content.is_null()).map(|content| content.to_string()),
    );
    if result.is_error == Some(true) {
        let said = Some(blocks.iter().filter_map(Value::as_text).collect::<Vec<_>>().join("\n"))
            .filter(|said| !said.trim().is_empty());
        fail!(ToolFailed, "{name}: {}", said.or(structured).as_deref().unwrap_or("it failed without saying why"));
    }
    Ok(match (structured, &blocks[..]) {
        (Some(json), _) => Value::Json(json),
        (None, []) => "".into(),
        (None, [Value::Text(_)]) => blocks.remove(0),
        (None, _) => Value::List(blocks),
    })
}

/// An index may be stale or wrong, so only its places are used, and only those that exist in the workspace.
fn view_of_hits(answer: &Value, name: &str, scope: &Scope) -> Result<Value> {
    let json = if let Value::Json(json) | Value::Text(json) = answer { json.as_str() } else { "" };
    let Hits { hits } = serde_json::from_str(json)
        .map_err(|error| Code::ToolFailed.because(format!("{name} must answer {{hits:[{{path, line}}]}}: {error}")))?;
    let span = hits.iter().take(100).find_map(|hit| {
        let document =
            scope.files.resolve_inside(&hit.path).and_then(|path| Document::load(&scope.files, &path)).ok()?;
        (1..=document.line_count()).contains(&hit.line).then(|| document.around(hit.line))
    });
    if span.is_none() && !hits.is_empty() {
        scope.notes.add(format!("note: none of the places that {name} gave is in the workspace"));
    }
    Ok(find::answer(
        (if span.is_some() { Status::Found } else { Status::NotFound }, span.into_iter().collect()),
        &scope.files,
        &scope.notes,
    ))
}
