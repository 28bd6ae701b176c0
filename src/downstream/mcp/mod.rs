//! A client for other MCP servers, whose tools a program can call.
//!
//! `settings` reads a server's entry in the config, and `env_file` the variables that it may name.
//! `servers` finds servers and tools by name, and applies each entry's list of allowed tools.
//! `connection` talks to one running server with the rmcp library, over the lines that `transport`
//! reads and writes. `tool_call` keeps what a call sends and gets as text. `function` is a tool
//! that an embedder supplies in place of a server. `signature` describes a tool to a model. The
//! callers are the `tools` command and the forms of `read` that list tools.

mod connection;
mod env_file;
pub mod function;
pub mod servers;
pub mod settings;
pub mod signature;
pub mod tool_call;
mod transport;
