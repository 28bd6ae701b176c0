//! The servers that supernova starts and asks. Nothing here knows of JavaScript.

mod child;
pub mod language;
mod mcp;
mod on_demand;

pub use rmcp::model::Tool;

pub use self::mcp::{
    servers::{Server, Servers, only_reads},
    settings::ServerEntry,
    signature::signature,
};
