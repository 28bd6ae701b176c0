//! This module shows changes as a diff that `git apply` accepts. It serves `supernova diff`, dry
//! runs, and previews of checkpoints.
//!
//! `requests` finds the changes of past requests, and `changes` reads the contents on both sides of
//! each. `writer` lays out each file's entry, whose body is either `hunks` of text or a `binary`
//! patch.

mod binary;
mod changes;
mod hunks;
mod requests;
mod writer;

pub use self::{
    changes::{Diff, of_changes, of_overlay},
    writer::OnQuote,
};
