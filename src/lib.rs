//! A sandbox in which a coding agent sends one JavaScript program instead of a dozen tool calls.
//!
//! Build a [`Sandbox`], run a request, and read its [`Report`]. Programs run in worker processes of the
//! `supernova` executable, so that must be installed too.
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

mod api;
mod base;
mod cli;
mod commands;
mod config;
mod downstream;
mod edit_text;
mod guest;
mod ipc;
mod mcp;
mod os;
mod refactor;
mod regexp;
mod report;
mod request;
mod search;
mod secrets;
mod setup;
mod shell;
mod worker;
mod workspace;

pub use crate::{
    api::{Builder, Error, Sandbox},
    report::Report,
};

/// Not part of the API: for `src/main.rs` alone.
#[doc(hidden)]
pub mod executable {
    use std::{ffi::OsString, process::ExitCode};

    use crate::ipc::role::{Forked, Role};
    pub use crate::worker::Allocator;

    pub fn main() -> ExitCode {
        crate::os::prepare_process();
        if let Some(role) = Role::of_this_process() {
            return serve(role, std::env::args_os().nth(2));
        }
        // A server starts once, so only `run` needs the head start.
        let is_one_shot = std::env::args_os().nth(1).is_some_and(|command| command == "run");
        match is_one_shot.then(Role::fork) {
            Some(Ok(Forked::Helper { zone })) => serve(Role::Template, zone),
            Some(Ok(Forked::Host(template))) => crate::cli::main(Some(template)),
            Some(Err(_)) | None => crate::cli::main(None),
        }
    }

    fn serve(role: Role, zone: Option<OsString>) -> ExitCode {
        let served = role.assume().and_then(|[host, second]| match role {
            Role::Template => {
                drop(second);
                crate::worker::run_template(host, zone)
            }
            Role::Reaper => crate::shell::run_reaper(host, second),
        });
        served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }
}
