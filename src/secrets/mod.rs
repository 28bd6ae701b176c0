//! Finds out which values are secrets, and hides them in everything that leaves supernova.
//!
//! Programs and commands get the real values. Only what is printed, sent to a client or stored as a
//! summary is masked, with a `marker` such as `[hidden API_TOKEN]`.
//!
//! A secret is recognised in two ways. `rules/` knows one by its look, in any text. `known`
//! collects the values of secret `variables`, from the environment and the workspace's `dotenv`
//! files, into a `secret_set` that finds them again. `mask` combines the two for one text,
//! which `wide` makes readable if it was UTF-16.
//!
//! `masking` is what the rest of supernova calls. It masks the output of one request, adds the
//! secrets that `learning` spots in that request's calls and in their `quoted_files`, and uses
//! `revealing` to turn a marker in an edit back into its value. `cleared` spares it searching one
//! text twice.

mod cleared;
mod dotenv;
mod known;
mod learning;
mod marker;
mod mask;
mod masking;
mod outcomes;
mod quoted_files;
mod revealing;
mod rules;
mod secret_set;
mod variables;
mod wide;

pub use self::{known::Secrets, marker::holds_marker, masking::Masking, revealing::Revealer};
