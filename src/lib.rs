//! The supernova executable's code. This library has no stable API: use the command or its MCP server.

mod channel;
mod cli;
mod commands;
mod config;
mod downstream;
mod error;
mod guest;
mod helper;
mod mcp;
mod os;
mod program;
mod report;
mod request;
mod sandbox;
mod schedule;
mod shell;
mod source;
mod stop;
mod sync;
mod text;
mod value;
mod workspace;

/// For `src/main.rs` alone.
#[doc(hidden)]
pub mod executable {
    use std::process::ExitCode;

    pub use crate::guest::Allocator;
    use crate::helper::Role;

    pub fn main() -> ExitCode {
        let Some(role) = Role::of_this_process() else { return crate::cli::main() };
        let served = role.assume().and_then(|host| match role {
            Role::Template => crate::guest::run_template(host),
            Role::Reaper => crate::shell::run_reaper(host),
        });
        served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }
}
