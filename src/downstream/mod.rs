//! The servers that supernova starts and sends requests to.
//!
//! There are two kinds. `mcp` runs other MCP servers, whose tools a program calls through `tools`.
//! `language` runs language servers, which `refactor` asks about names, imports and problems.
//! `request/services.rs` holds one set of each kind, which all requests share.
//!
//! Both kinds build on `child`, which runs a server's process and its pipes, and on `on_demand`,
//! which starts a server when it is first needed. Nothing here knows about JavaScript.

mod child;
pub mod language;
mod mcp;
mod on_demand;

pub use rmcp::model::Tool;

pub use self::mcp::{
    function::Function,
    servers::{Server, Servers, only_reads},
    settings::ServerEntry,
    signature::signature,
    tool_call::{Arguments, ToolResult},
};
