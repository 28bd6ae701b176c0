//! `help://`

use crate::error::{Result, fail};

/// The MCP tool's description.
pub const REFERENCE: &str = include_str!("../../REFERENCE.md");
pub const MANUAL: &str = include_str!("../../docs/commands.md");

pub fn page(name: &str) -> Result<&'static str> {
    if !name.is_empty() {
        fail!(NotFound, "there is no help://{name}. The manual is help://");
    }
    Ok(MANUAL)
}
