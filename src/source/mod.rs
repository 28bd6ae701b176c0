//! Understanding source files. Nothing here knows of the guest.

mod check;
mod languages;

pub use self::check::{Syntax, Verdict};
