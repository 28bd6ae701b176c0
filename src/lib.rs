//! A sandbox in which a coding agent sends one JavaScript program instead of a dozen tool calls.
//!
//! Build a [`Sandbox`], run a request, and read its [`Report`]. Programs run in worker processes of the
//! `supernova` executable, so that must be installed too.
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

mod api;
mod channel;
mod cli;
mod commands;
mod config;
mod downstream;
mod error;
mod guest;
mod helper;
mod json;
mod mcp;
mod noise;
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

pub use crate::{
    api::{Builder, Error, Sandbox},
    report::Report,
};

/// Not part of the API: for `src/main.rs` alone.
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
