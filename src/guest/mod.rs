//! The guest: each program runs in its own worker process, forked from a template that has the engine
//! ready. This is the host's side; `worker` is what runs in those processes.

mod conversation;
mod pool;
pub mod wire;

pub use self::{
    conversation::{Guest, Heard, Reply},
    pool::Guests,
};
