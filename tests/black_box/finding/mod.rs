//! Finding code: glob, grep, declarations and questions.

mod declarations;
mod questions;
mod search;
