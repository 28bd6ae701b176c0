//! Other MCP servers, whose tools a program can call. Nothing here knows of JavaScript.

mod connection;
mod servers;
mod settings;
mod signature;
mod transport;

pub use rmcp::model::Tool;

pub use self::{
    servers::{Server, Servers, only_reads},
    settings::ServerEntry,
    signature::signature,
};
