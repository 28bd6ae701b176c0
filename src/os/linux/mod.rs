mod confine;
mod files;
mod memory;
mod process;
mod streams;

pub use self::{confine::*, files::*, memory::*, process::*, streams::*};
