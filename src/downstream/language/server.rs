//! Starts one language server, makes the handshake, and remembers what the server can do.

use std::{fmt::Display, path::Path, sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    known::{KnownServer, Program},
    mirror::{Mirror, uri},
    rpc::Rpc,
};
use crate::{
    base::error::{Code, Result},
    downstream::{
        child::{ChildHandle, StderrTail},
        on_demand::Running,
    },
    shell::{Launch, Reaper},
};

/// How long a server gets to answer `initialize`.
const START_LIMIT: Duration = Duration::from_secs(120);

/// A running language server. Dropping it ends the process.
pub struct Server {
    pub rpc: Rpc,
    /// What supernova knows about this program and its limits.
    pub known: &'static KnownServer,
    /// What the server said that it can do, in its answer to `initialize`.
    capabilities: Value,
    /// What the server has been told about the files. A call holds this lock until it is done,
    /// because each call sees the files through its own overlays.
    pub mirror: Arc<tokio::sync::Mutex<Mirror>>,
}

impl Running for Server {
    fn child(&self) -> &ChildHandle {
        &self.rpc.child
    }
}

impl Server {
    /// Starts `program` under `reaper`, and waits until it has answered `initialize`.
    pub async fn start(
        program: &Program,
        reaper: Reaper,
        launch: Launch,
        stderr: StderrTail,
    ) -> Result<Self> {
        let name = program.name();
        let params = initialize_params(&launch.cwd, program.known);
        let unavailable = |why: &dyn Display| {
            Code::Unavailable.because(format!(
                "the language server {name} did not start: {why}{}",
                stderr.quote()
            ))
        };
        let folders = params["workspaceFolders"].clone();
        let rpc = Rpc::start(name.clone(), folders, reaper, launch, stderr.clone())
            .await
            .map_err(|failure| unavailable(&failure))?;
        let initializing = rpc.request("initialize", &params).reply();
        let Ok(reply) = tokio::time::timeout(START_LIMIT, initializing).await else {
            let why = format!("it gave no answer in {} s", START_LIMIT.as_secs());
            return Err(unavailable(&why));
        };
        let capabilities = match reply {
            Ok(Ok(answer)) => answer["capabilities"].clone(),
            Ok(Err(error)) => return Err(unavailable(&format!("it answered: {}", error.message))),
            Err(_lost) => return Err(unavailable(&rpc.child.exit_reason().await)),
        };
        rpc.notify("initialized", json!({}));
        // pyright does nothing until it has been sent some settings.
        rpc.notify("workspace/didChangeConfiguration", json!({"settings": {}}));
        Ok(Self {
            rpc,
            known: program.known,
            capabilities,
            mirror: Arc::new(Mirror::new(program.known.kept_open).into()),
        })
    }

    /// Whether the server supports `method`. It may have said so in its capabilities, at the JSON
    /// pointer `capability`, or it may have registered the method since.
    pub fn offers(&self, capability: &str, method: &str) -> bool {
        let is_stated = self
            .capabilities
            .pointer(capability)
            .is_some_and(|value| !value.is_null() && *value != false);
        is_stated || self.rpc.status().borrow().registered.contains(method)
    }
}

/// Returns the parameters of `initialize`, which name the workspace and say what we support.
fn initialize_params(root: &Path, known: &KnownServer) -> Value {
    let root_name = root.file_name().unwrap_or_default().to_string_lossy();
    json!({
        "processId": null,
        "clientInfo": {"name": "supernova", "version": env!("CARGO_PKG_VERSION")},
        "rootUri": uri(root),
        "workspaceFolders": [{"uri": uri(root), "name": root_name}],
        "initializationOptions": (known.options)(),
        "capabilities": {
            "general": {"positionEncodings": ["utf-16"]},
            "window": {"workDoneProgress": true},
            "experimental": {"serverStatusNotification": true},
            "workspace": {
                "workspaceFolders": true,
                "didChangeWatchedFiles": {
                    "dynamicRegistration": true,
                    "relativePatternSupport": true,
                },
                "workspaceEdit": {"documentChanges": true},
                "fileOperations": {"willRename": true},
            },
            "textDocument": {
                "definition": {"linkSupport": true},
                "declaration": {"linkSupport": true},
                "implementation": {"linkSupport": true},
                "diagnostic": {},
                "publishDiagnostics": {"versionSupport": true},
            },
        },
    })
}
