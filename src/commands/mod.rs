//! The commands. Each has forms, and a form is one definition: see [`form::Form`].

mod bash;
mod call;
mod change;
mod form;
mod meaning;
mod notes;
mod open_checkpoint;
mod options;
mod place;
mod read;
mod scope;
mod tools;
mod undo;
mod verb;
mod view_origins;

pub use self::{
    call::{Access, Call, Effect, Plan, Task},
    open_checkpoint::Checkpoint,
    read::help::{MANUAL, REFERENCE, description},
    scope::Scope,
    verb::{Verb, listings, literal},
};
