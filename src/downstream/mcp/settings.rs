//! How a server is started, and where.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

/// An entry of a client's `.mcp.json`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerEntry {
    #[serde(rename = "type")]
    _transport: Option<Transport>,
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub allow: Option<Vec<String>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Transport {
    Stdio,
}

#[derive(Clone)]
pub struct Site {
    pub executable: PathBuf,
    pub root: PathBuf,
}
