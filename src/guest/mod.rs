//! The guest: each program runs in its own worker process, forked from a template that has the engine
//! ready. This is the host's side; `worker` is what runs in those processes.

mod pool;
pub mod wire;

pub use self::pool::{Guest, Guests};
