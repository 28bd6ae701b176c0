//! The code that runs in the sealed processes: the template, and the workers that it forks. A
//! worker runs one program, and does all its I/O by sending calls to the host, whose side is in
//! `crate::guest`. This is the only folder that uses Boa, the JavaScript engine.
//!
//! The executable enters here through [`run_template`] or [`run_alone`], both in `template`, which
//! builds the engine's context and seals each worker, and `warm_up` readies one that has to wait.
//! `event_loop` then runs the program: `program` checks and rewrites its source, and
//! `rewrite_support` has the helper functions that the rewritten source calls. `session` holds the
//! socket and the state of the run, and `hooks` connects that state to the engine. `heap` limits
//! memory, and `crash_report` tells the host why a worker died.
//!
//! The other files provide what a program can see. `calls` defines the commands, `snapshot` copies
//! values out of the engine, `replies` converts values into it, and `results` builds those of shell
//! commands. `console`, `timers` and `prelude` define the remaining globals, and `builtins`
//! replaces those of Boa's built-ins that are slow or wrong. `errors`, `error_places` and `images`
//! prepare what the report says about the run.

mod builtins;
mod calls;
mod console;
mod crash_report;
mod error_places;
mod errors;
mod event_loop;
mod heap;
mod hooks;
mod images;
mod prelude;
mod program;
mod replies;
mod results;
mod rewrite_support;
mod session;
mod snapshot;
mod template;
mod timers;
mod warm_up;

pub use self::{
    heap::Allocator,
    template::{run_alone, run_template},
};
