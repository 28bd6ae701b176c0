//! The entry points of the `supernova` executable. They are for `src/main.rs` alone, and are not
//! part of the API.

use std::{env, io, process::ExitCode};

use tracing::level_filters::LevelFilter;

pub use crate::worker::Allocator;
use crate::{
    base::log::{self, OrLog},
    ipc::role::{Forked, Role},
};

/// Switches huge pages off, because clearing one takes longer than a short run gains by it.
/// This must be called before anything is allocated.
pub extern "C" fn before_main() {
    crate::os::use_huge_pages(false);
}

/// Runs this process as the host, or as the helper that its arguments name.
pub fn main() -> ExitCode {
    crate::os::prepare_process();
    // SAFETY: the process has only just started.
    unsafe { crate::search::install_parser_allocator() };
    if let Some(role) = Role::of_this_process() {
        return exit_code(run_helper(role));
    }
    // A bad log setting is reported by `cli`, once that has parsed the arguments.
    let log = log::requested().ok().flatten();
    let log_level = log.map_or(LevelFilter::OFF, |log| log.level);
    // `run` forks its first worker right away, so that the worker gets ready while the host
    // does. A server starts only once, and does not need that head start.
    let is_one_shot = env::args_os()
        .nth(1)
        .is_some_and(|command| command == "run");
    let forked = match is_one_shot.then(|| Role::fork(log)) {
        Some(Ok(Forked::Helper { zone, host })) => {
            let served = Role::Template
                .assume(log_level)
                .and_then(|[socket, _]| crate::worker::run_alone(socket, zone, host));
            return exit_code(served);
        }
        Some(Ok(Forked::Host(worker))) => Ok(Some(worker)),
        Some(Err(error)) => Err(error),
        None => Ok(None),
    };
    if let Some(log) = log {
        log::start("supernova", log.level, || &log.file);
    }
    // If the fork failed, a worker is started in the usual way when it is needed.
    let worker = forked.or_log("fork the first worker").flatten();
    crate::cli::main(worker)
}

/// Serves the host as a helper process. After the role, the arguments are the log level and,
/// for a template, the time zone.
fn run_helper(role: Role) -> io::Result<()> {
    let log_level = env::args().nth(2).and_then(|level| level.parse().ok());
    let [host, second] = role.assume(log_level.unwrap_or(LevelFilter::OFF))?;
    match role {
        Role::Template => {
            drop(second);
            crate::worker::run_template(host, env::args_os().nth(3))
        }
        Role::Reaper => crate::shell::run_reaper(host, second),
    }
}

fn exit_code(served: io::Result<()>) -> ExitCode {
    match served {
        Ok(()) => ExitCode::SUCCESS,
        // The host ends its helpers by closing their sockets, so this is no fault.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => ExitCode::FAILURE,
        Err(error) => {
            tracing::warn!(%error, "cannot go on serving the host");
            ExitCode::FAILURE
        }
    }
}
