//! JavaScript's regular expressions without the engine, on a backtracker that can be stopped. The host needs it
//! for `grep` and `edit`, and the worker for the patterns that regress gets wrong.

mod compile;
mod flags;
mod over_text;
mod run;
mod sieve;
mod steps;
mod template;

pub use self::{
    compile::{compile, has_nested_repeats},
    flags::{Flags, regress},
    over_text::Regexp,
    run::search,
    steps::Compiled,
    template::{Part, expand},
};
