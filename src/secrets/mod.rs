//! `--mask-secrets`: which values are secrets, and hiding them in all that leaves supernova.
//!
//! Programs and commands get the real values. Only what is printed, sent or stored as a summary is masked.

mod dotenv;
mod key_blocks;
mod known;
mod learning;
mod mask;
mod masking;
mod names;

pub use self::{known::Secrets, masking::Masking};
