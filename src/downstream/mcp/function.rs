//! Defines [`Function`], an embedder's own function that programs call like a server's tool.

use std::{fmt::Display, pin::Pin, sync::Arc};

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::tool_call::{Arguments, ToolResult};
use crate::base::error::{Code, Result};

/// Takes the arguments and returns the result, both as JSON text.
type Handler = dyn Fn(&str) -> Pin<Box<dyn Future<Output = Result<String>> + Send>> + Send + Sync;

/// An async function of yours, which programs call as `tools.GROUP.NAME(args)`.
///
/// A call runs alone among the calls of its program, unless the function is [read-only]. What it
/// changes is not tracked, so it is refused inside a checkpoint and in a read-only request. If the
/// request ends first, the function's future is dropped.
///
/// [read-only]: Self::read_only
#[derive(Clone)]
#[must_use]
pub struct Function {
    group: String,
    pub(super) tool: Tool,
    handler: Arc<Handler>,
}

impl Function {
    /// Defines `tools.group.name`. A model reads its `description` and the JSON Schema of its one
    /// argument in `help://tools`.
    ///
    /// An argument that does not fit the type `A` throws `invalid_argument` in the program, and an
    /// error from `handler` throws `tool_failed`.
    pub fn new<A, R, E, F>(
        group: &str,
        name: &str,
        description: &str,
        schema: Value,
        handler: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
        E: Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let qualified_name = format!("{group}.{name}");
        let page = format!("help://tools/{group}/{name}");
        let handler: Arc<Handler> = Arc::new(move |arguments| {
            let name = qualified_name.clone();
            let mut input = serde_json::Deserializer::from_str(arguments);
            let running = match serde_path_to_error::deserialize(&mut input) {
                Ok(arguments) => Ok(handler(arguments)),
                Err(error) => {
                    // The position is in JSON text that the program has never seen.
                    let error = error.to_string();
                    let (problem, _) = error.rsplit_once(" at line ").unwrap_or((&error, ""));
                    Err(Code::InvalidArgument
                        .because(format!("{name}: {problem}. See read(\"{page}\")")))
                }
            };
            Box::pin(async move {
                let failed =
                    |error: &dyn Display| Code::ToolFailed.because(format!("{name}: {error}"));
                let result = running?.await.map_err(|error| failed(&error))?;
                serde_json::to_string(&result).map_err(|error| failed(&error))
            })
        });
        let mut tool = Tool::new(name.to_owned(), description.to_owned(), as_object(schema));
        // An empty schema says that the result may be any value.
        tool.output_schema = Some(Arc::default());
        Self {
            group: group.into(),
            tool,
            handler,
        }
    }

    /// Shows a model what the function returns, as a JSON Schema.
    pub fn returns(mut self, schema: Value) -> Self {
        self.tool.output_schema = Some(as_object(schema).into());
        self
    }

    /// Promises that the function changes nothing, so that its calls may overlap other reads.
    pub fn read_only(mut self) -> Self {
        self.tool.annotations = Some(ToolAnnotations::new().read_only(true));
        self
    }

    pub(crate) fn group(&self) -> &str {
        &self.group
    }

    pub(crate) fn qualified_name(&self) -> String {
        format!("{}.{}", self.group, self.tool.name)
    }

    /// Calls the function, and returns its result as a server would.
    pub(super) async fn call(&self, arguments: Arguments) -> Result<ToolResult> {
        Ok(ToolResult {
            structured: Some((self.handler)(&arguments.0).await?),
            ..ToolResult::default()
        })
    }
}

/// Returns `schema` in the form of an object. The other two schemas are `true` and `false`.
fn as_object(schema: Value) -> JsonObject {
    match schema {
        Value::Object(object) => object,
        _ => JsonObject::new(),
    }
}
