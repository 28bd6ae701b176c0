mod confine;
mod files;
mod listener;
mod memory;
mod process;
mod streams;

pub use self::{confine::*, files::*, listener::*, memory::*, process::*, streams::*};
