//! All that runs sealed: the template process, and the workers that it forks. Only this folder names Boa.

mod builtins;
mod calls;
mod console;
mod crash_report;
mod error_places;
mod errors;
mod event_loop;
mod habit_notes;
mod heap;
mod hooks;
mod images;
mod prelude;
mod program;
mod replies;
mod rewrite_support;
mod session;
mod snapshot;
mod template;
mod timers;

pub use self::{
    heap::Allocator,
    template::{run_alone, run_template},
};
