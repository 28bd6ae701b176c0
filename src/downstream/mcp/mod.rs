//! Other MCP servers, whose tools a program can call.

mod connection;
pub mod servers;
pub mod settings;
pub mod signature;
mod transport;
