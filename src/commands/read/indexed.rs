//! `read({query, indexed:true})` asks another MCP server's code index where a query leads, and
//! returns a view of that place.

use serde::Deserialize;
use serde_json::json;

use super::symbol;
use crate::{
    base::{
        blocking::blocking,
        deadline::Deadline,
        error::{Code, Result},
        note::Note,
        value::Value,
    },
    commands::{
        call::{Call, Plan, Task, work},
        form::{Form, Trigger},
        options::Options,
        scope::Scope,
        tools::ServedTool,
    },
    downstream::{Arguments, Servers},
    search::{Document, Status},
};

/// The form that `indexed:true` selects.
pub const FORM: Form = Form {
    name: "indexed",
    trigger: Trigger::Switch,
    options: &["query", "path", "indexed"],
    parse,
    listing: None,
};

/// The name of the tool that a server must offer to be used as an index.
const INDEX_TOOL: &str = "isearch";
/// How many of the index's hits are tried before giving up.
const MAX_HITS: usize = 100;

/// The JSON that the index tool returns.
#[derive(Deserialize)]
struct Answer {
    hits: Vec<Hit>,
}

/// A place that the index suggests. Lines count from 1.
#[derive(Deserialize)]
struct Hit {
    path: String,
    line: usize,
}

fn parse(options: &mut Options) -> Result<Call> {
    options.flag("indexed")?;
    let query = options.required_text("query")?;
    let path = options.text("path")?.unwrap_or(".".into());
    // How the call is scheduled depends on what the server says of its tool, so finding the tool is
    // a step of its own.
    let find = async move |scope: Scope| {
        let index = find_index(&scope.servers, &scope.deadline).await?;
        let (access, effect) = index.access_and_effect();
        Ok(Task::new(
            access,
            effect,
            work(|scope| ask(index, query, path, scope)),
        ))
    };
    Ok(Call::planned(INDEX_TOOL, Plan::NeedsTool(work(find))))
}

/// Returns the index tool of the first server that has one. If none does, the error includes the
/// failures of any servers that could not be asked.
async fn find_index(servers: &Servers, deadline: &Deadline) -> Result<ServedTool> {
    let mut failure = Code::Unavailable.because(format!(
        "indexed:true needs a server in mcpServers with a tool named {INDEX_TOOL}. \
         read({{query}}) works without one"
    ));
    for server in servers.all().filter(|server| server.allows(INDEX_TOOL)) {
        match server.tool(INDEX_TOOL, deadline).await {
            Ok(tool) => {
                return Ok(ServedTool {
                    server: server.clone(),
                    tool,
                });
            }
            Err(other) if deadline.is_due() => return Err(other),
            // This server works, but has no such tool.
            Err(other) if other.code == Code::NotFound => {}
            Err(other) => failure = failure.and(format!("\n{other}")),
        }
    }
    Err(failure)
}

/// Sends the query to the index, and turns its answer into a view.
async fn ask(index: ServedTool, query: String, path: String, scope: Scope) -> Result<Value> {
    let arguments = Arguments::new(json!({"query": query, "path": path}).to_string());
    // The path is checked first, so that the server is never asked about one outside the workspace.
    let files = scope.transaction.files.clone();
    blocking(move || files.resolve_inside(&path)).await?;
    let answer = index.call(arguments, &scope).await?;
    blocking(move || view_of_hits(&answer, &index.name(), &scope)).await
}

/// Returns a view of the first usable hit in the `answer` of the tool called `name`.
///
/// An index may be stale or wrong. So only the locations are taken from it, and the text is read
/// from the workspace. A location that does not exist there is skipped.
fn view_of_hits(answer: &Value, name: &str, scope: &Scope) -> Result<Value> {
    let files = &scope.transaction.files;
    let notes = &scope.notes;
    let json = match answer {
        Value::Json(json) | Value::Text(json) => json.as_str(),
        // Any other answer fails to parse below, which gives the same error.
        _ => "",
    };
    let Answer { hits } = serde_json::from_str(json).map_err(|error| {
        Code::ToolFailed.because(format!(
            "{name} must answer {{hits:[{{path, line}}]}}: {error}"
        ))
    })?;
    for hit in hits.iter().take(MAX_HITS) {
        let Ok(document) = files
            .resolve_inside(&hit.path)
            .and_then(|path| Document::load(files, &path))
        else {
            continue;
        };
        if (1..=document.line_count()).contains(&hit.line) {
            let span = document.around(hit.line);
            return symbol::answer(Status::Found, &[span], files, notes);
        }
    }
    if !hits.is_empty() {
        notes.add(Note::info(format!(
            "none of the places that {name} gave is in the workspace"
        )));
    }
    symbol::answer(Status::NotFound, &[], files, notes)
}
